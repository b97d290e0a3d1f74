//! The result format: JSON Lines, one file for each run. `docs/results.md` describes it.

mod backend;
mod bench;
mod bisect;
mod bytes;
mod case;
mod cell;
mod checkup;
mod coverage;
mod damage;
mod diagnosis;
mod gate;
mod gist;
mod memory;
mod precision;
mod rate;
mod reader;
mod run;
mod scrub;
mod suggest;
mod sweep;
mod watch;
mod writer;

pub use backend::{Backend, Framework, Interned};
pub use bench::{Bench, BenchCell};
pub use bisect::{Bisect, Span, Transition, Turn};
pub use bytes::Bytes;
#[doc(hidden)]
pub use case::Spots;
pub use case::{Attachment, Case, Expect, Outcome, Repeats, Role, Timing, Workaround};
pub use cell::{Cell, ClaimVerdict, HELD_BACK, Kinship, NOT_SELECTED, Verdict};
pub use checkup::{Checkup, Figure, Grade, Graded, Returned, SHARED};
pub use coverage::Coverage;
pub use damage::{Band, Damage, HeatMap, Pattern, WrongValue};
pub use diagnosis::{Blame, Diagnosis, Fault, Phase};
pub use gate::{Aspect, Compared, Gate, GateVerdict, Standing};
pub use gist::{on_one_line, without_figures};
pub use memory::{Counter, Counters, Growth, MemorySeries, Shape};
pub use precision::Precision;
pub use rate::rate;
pub use reader::{Problem, decoded, newest_date, plain_file, read_lines};
pub use run::{Device, Fingerprint, Packages, Profile, Run, Source};
pub use scrub::Scrubber;
pub use suggest::{UnknownName, dtype_named};
pub use sweep::{Covered, Finding, Severity, Sweep};
pub use watch::{Hint, Inside, Pile, Watch};
pub use writer::{WriteError, Writer};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of the format. Fields may be added under it; none is removed or changes meaning.
pub const FORMAT: u32 = 1;

/// The revision of the rules that turn what a worker did into a verdict. It rises whenever the same
/// work, with the same output, may get another verdict.
pub const JUDGE: u32 = 2;

/// One line of a results file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Line {
    Run(Box<Run>),
    Case(Box<Case>),
    Verdict(Box<Cell>),
    Bisect(Box<Bisect>),
    Finding(Box<Finding>),
    Sweep(Box<Sweep>),
    Watch(Box<Watch>),
    Diagnosis(Box<Diagnosis>),
    Checkup(Box<Checkup>),
    Bench(Box<Bench>),
    Gate(Box<Gate>),
}

/// The JSON Schema of a line.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Line).into()
}

impl Line {
    /// `None` for a kind of line that this release does not know.
    pub fn parse(text: &[u8]) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Kind {
            kind: String,
        }
        let is_unknown = |Kind { kind }| {
            ![
                "run",
                "case",
                "verdict",
                "bisect",
                "finding",
                "sweep",
                "watch",
                "diagnosis",
                "checkup",
                "bench",
                "gate",
            ]
            .contains(&&*kind)
        };
        serde_json::from_slice(text).map(Some).or_else(|error| {
            if serde_json::from_slice(text).is_ok_and(is_unknown) { Ok(None) } else { Err(error) }
        })
    }

    /// Names the run that the line belongs to.
    pub fn set_run(&mut self, id: &str) {
        match self {
            Self::Run(run) => run.id = id.into(),
            Self::Case(case) => case.run = id.into(),
            Self::Verdict(cell) => cell.run = id.into(),
            Self::Bisect(found) => found.run = id.into(),
            Self::Finding(found) => found.run = id.into(),
            Self::Sweep(sweep) => sweep.run = id.into(),
            Self::Watch(watch) => watch.run = id.into(),
            Self::Diagnosis(diagnosis) => diagnosis.run = id.into(),
            Self::Checkup(checkup) => checkup.run = id.into(),
            Self::Bench(bench) => bench.run = id.into(),
            Self::Gate(gate) => gate.run = id.into(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a line has only string keys")
    }
}
