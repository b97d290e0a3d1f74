//! Every run in a results folder, reduced to what is followed over time.

mod asides;
mod files;
mod find;
mod latest;
mod scan;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use faultline_program::DType;
use faultline_record::{
    Backend, Bytes, Cell, Expect, Finding, Fingerprint, Outcome, Packages, Precision, Problem, Profile, Role,
    Source, Verdict,
};
use jiff::Timestamp;
use rayon::prelude::*;

pub use asides::Swept;

/// A scenario on one device in one dtype.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Place {
    pub scenario: String,
    pub backend: Backend,
    pub device: Option<String>,
    pub dtype: Precision,
}

impl Place {
    pub fn is(&self, cell: &Cell) -> bool {
        (&self.scenario, self.backend, &self.device, self.dtype)
            == (&cell.scenario, cell.backend, &cell.device, cell.dtype)
    }
}

/// What a case line is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Work {
    pub place: Place,
    pub claim: String,
    pub case: String,
    pub role: Role,
    pub program_hash: String,
    /// Those that `--model` gave it.
    pub(crate) models: Vec<String>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CasePoint {
    pub work: Arc<Work>,
    pub packages: Arc<Packages>,
    pub outcome: Outcome,
    pub expected: Option<Expect>,
    pub its_per_sec: Option<f64>,
    pub peak_bytes: Option<Bytes>,
    pub load: Option<f32>,
    /// Of the stage that `its_per_sec` is of.
    pub(crate) yardsticks: Option<f32>,
    pub(crate) has_one_thread: bool,
    /// For news, a hash of the words of its detail. The figures in it differ from run to run.
    pub(crate) news: Option<u32>,
    pub(crate) fell_back: bool,
    /// It was not checked, or its set-up was broken.
    pub(crate) unjudged: bool,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CellPoint {
    pub place: Arc<Place>,
    /// Those that were selected.
    pub claims: Arc<[(String, Verdict)]>,
    /// A filter left some out.
    pub partial: bool,
    /// A plain run left it out, which says nothing of it.
    pub held_back: bool,
    pub news: bool,
    /// The claims that were not checked, and those that were marginal.
    pub(crate) not_checked: Box<[String]>,
    pub(crate) marginal: Box<[String]>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Recorded {
    pub id: String,
    pub started: Timestamp,
    pub machine: String,
    pub version: String,
    pub profile: Profile,
    pub fingerprint: Arc<Fingerprint>,
    pub cases: Vec<CasePoint>,
    pub cells: Vec<CellPoint>,
    /// Without their case files' text.
    pub findings: Vec<Finding>,
    /// The backends whose sweeps ended.
    pub swept: Vec<Backend>,
    /// Without their samples.
    pub watches: Vec<faultline_record::Watch>,
    pub(crate) diagnoses: Vec<faultline_record::Diagnosis>,
    pub(crate) checkups: Vec<faultline_record::Checkup>,
    pub(crate) bisects: Vec<faultline_record::Bisect>,
    pub(crate) benches: Vec<faultline_record::Bench>,
    /// The title of the user's own project, for a run of its checks.
    pub(crate) project: Option<String>,
    /// That project's commit, and whether its working tree had changes.
    pub(crate) revision: Option<(String, bool)>,
    pub seed: u64,
    pub shard: Option<String>,
    pub file: Arc<Path>,
    /// Its lines in that file.
    lines: std::ops::RangeInclusive<usize>,
    pub(crate) judge: u32,
    /// Its place in time. That is its start, unless a clock was wrong.
    pub(crate) placed: Timestamp,
    /// It is dated in the future, so nobody knows which runs came after it.
    pub(crate) future: bool,
    pub(crate) sources: Option<BTreeMap<String, Source>>,
    /// By the scenario's name.
    origins: BTreeMap<String, files::Origin>,
}

impl Recorded {
    fn size(&self) -> usize {
        self.cases.len()
            + self.cells.len()
            + self.findings.len()
            + self.swept.len()
            + self.watches.len()
            + self.diagnoses.len()
            + self.checkups.len()
            + self.bisects.len()
            + self.benches.len()
    }

    /// Whether it is nothing but somebody else's checkup, and so of no machine of the fleet.
    pub(crate) fn is_only_shared(&self) -> bool {
        self.checkups.len() == self.size() && self.checkups.iter().any(|own| own.self_reported)
    }

    /// How many of its cases were not checked, or had a broken set-up.
    pub fn unjudged(&self) -> usize {
        self.cases.iter().filter(|case| case.unjudged).count()
    }

    fn news(&self) -> usize {
        self.cases.iter().filter(|case| case.news.is_some()).count()
    }
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct History {
    /// The oldest first, each once. Those dated in the future come before all, so that they hide none.
    pub runs: Vec<Recorded>,
    pub problems: Vec<Problem>,
}

impl History {
    /// Reads a results file, or every `.jsonl` file under a folder.
    pub fn load(path: &Path) -> Self {
        let (files, problems) = find::results(path);
        let mut history = Self { runs: Vec::new(), problems };
        let mut copies: HashMap<_, Recorded> = HashMap::new();
        for (runs, problems) in files
            .par_iter()
            .map_init(scan::Shared::default, |shared, file| scan::file(file, shared))
            .collect::<Vec<_>>()
        {
            history.problems.extend(problems);
            for run in runs {
                // One copy of a run may have been taken before it ended.
                // A stranger's file may claim any id, and must not take another's place.
                let is_shared = run.checkups.iter().any(|own| own.self_reported);
                let key = (run.machine.clone(), run.id.clone(), is_shared.then(|| run.file.clone()));
                let (kept, dropped) = match copies.remove(&key) {
                    Some(known) if known.size() >= run.size() => (known, Some(run)),
                    known => (run, known),
                };
                history.problems.extend(dropped.filter(|own| own.news() > kept.news()).map(|own| {
                    let other = kept.file.display();
                    let why =
                        format!("run {} is skipped, since {other} has other results under that id", own.id);
                    Problem::new(&own.file, None, why)
                }));
                copies.insert(key, kept);
            }
        }
        history.runs = copies.into_values().collect();
        history.runs.sort_by(|a, b| {
            (!a.future, a.placed, &a.id, &a.machine, &a.file)
                .cmp(&(!b.future, b.placed, &b.id, &b.machine, &b.file))
        });
        files::tell_apart(&mut history.runs);
        history
    }

    /// The runs that are dated in the future.
    pub fn misdated(&self) -> impl Iterator<Item = &Recorded> {
        self.runs.iter().filter(|run| run.future)
    }

    /// The name and dtype of each finding of a sweep.
    pub fn found(&self) -> impl Iterator<Item = (String, DType)> {
        self.runs.iter().flat_map(|run| &run.findings).map(|finding| (finding.name.clone(), finding.dtype))
    }
}
