//! One program whose result counts toward a grade, and what came of it.

use faultline_oracle::tolerance::MARGIN;
use faultline_oracle::{Comparison, Expected};
use faultline_program::{DType, HostTensor, Program, Step};
use faultline_record::{Case, Damage, Outcome, Pattern};
use faultline_scenario::Scenario;

/// A relative error below this spoils no picture, though the dtype could do better.
const SLIGHT: f64 = 0.01;

#[derive(Debug, Clone)]
pub enum Kind {
    /// An op that most models use.
    Common,
    Rarer,
    /// The standard work. It counts if it is wrong, and no grade waits for it.
    Timed,
    /// The trigger of one claim of a reported bug.
    Known(Box<Scenario>, String),
}

#[derive(Debug, Clone)]
pub struct Check {
    /// As it stands in a sentence.
    pub name: String,
    pub kind: Kind,
    pub dtype: DType,
    pub program: Program,
    pub answer: Answer,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    NoTime,
    NoMemory,
    Right,
    /// With what is wrong, in words.
    Wrong(String),
    /// Past the limit, and not by much.
    Inexact(String),
    /// With the framework's words.
    Crashed(String),
    Failed(String),
    Lacking(String),
    FellBack,
    /// It was ended after so many seconds. The device may hang, or be slow.
    Silent(f64),
    /// It could not be run or judged, for this reason.
    Unjudged(String),
}

impl Check {
    pub fn new(name: &str, kind: Kind, dtype: DType, program: &Program) -> Self {
        // The programs of a batch share one file of inputs.
        let (hash, mut program) = (program.hash(), program.values_only());
        program.edit(|step| {
            if let Step::Input(input) = step {
                input.stream = format!("{hash} {}", input.stream);
            }
        });
        Self { name: name.into(), kind, dtype, program, answer: Answer::NoTime }
    }
}

impl Answer {
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Wrong(_) | Self::Inexact(_) | Self::Crashed(_) | Self::Failed(_))
    }

    fn of_damage(damage: &Damage, error_ratio: Option<f64>) -> Self {
        let rows = format!("{} of {} rows", damage.wrong_rows, damage.rows);
        let off = match damage.worst_error {
            Some(error) if error >= 10.0 => ", off by far more than their size".into(),
            Some(error) if error >= 0.01 => format!(", off by up to {:.0}%", error * 100.0),
            Some(error) if error >= 0.001 => format!(", off by up to {:.1}%", error * 100.0),
            Some(error) => format!(", off by up to {error:.0e} of their size"),
            None => String::new(),
        };
        let is_slight = error_ratio.is_some_and(|ratio| ratio < MARGIN || damage.worst_error < Some(SLIGHT));
        match damage.pattern {
            Pattern::NonFinite => Self::Wrong(format!("gives NaN or infinity in {rows}")),
            Pattern::Malformed => Self::Wrong("gives the wrong shape or dtype".into()),
            Pattern::ChangedInput => Self::Wrong("changes its input".into()),
            _ if is_slight => Self::Inexact(format!("is less exact than it should be in {rows}{off}")),
            _ => Self::Wrong(format!("is wrong in {rows}{off}")),
        }
    }

    /// Of a program that ran to its end, and gave these reads.
    pub fn of_reads(reads: &[(usize, HostTensor)], expected: &[Expected]) -> Self {
        if !reads.iter().map(|(read, _)| *read).eq(0..expected.len()) || reads.is_empty() {
            return Self::Unjudged("its result did not come back".into());
        }
        let all: Vec<Comparison> =
            reads.iter().map(|(read, actual)| expected[*read].compare(actual)).collect();
        let wrong = all.iter().find_map(|own| Some(Self::of_damage(own.damage.as_ref()?, own.error_ratio)));
        let unjudged =
            all.iter().find_map(Comparison::mostly_unchecked).map(|why| Self::Unjudged(why.into()));
        wrong.or(unjudged).unwrap_or(Self::Right)
    }

    /// Of a program that did not. `patience` is how many seconds it was given.
    pub fn of_failure(outcome: Outcome, words: String, patience: f64) -> Self {
        match outcome {
            // Libraries under a framework have words of their own for it.
            _ if outcome == Outcome::Oom
                || ["out of memory", "ALLOC_FAILED"].iter().any(|own| words.contains(own)) =>
            {
                Self::NoMemory
            }
            // The last thing that a shared process printed may be an earlier check's warning.
            Outcome::Crash
                if let Some((signal, last)) = words.split_once(": ")
                    && last.contains("Warning") =>
            {
                Self::Crashed(signal.into())
            }
            Outcome::Unsupported if words.contains("fell back to the CPU") => Self::FellBack,
            Outcome::Unsupported => Self::Lacking(words),
            Outcome::Crash => Self::Crashed(words),
            Outcome::Error => Self::Failed(words),
            Outcome::Timeout => Self::Silent(patience),
            _ => Self::Unjudged(words),
        }
    }

    pub fn of_case(case: &Case, patience: f64) -> Self {
        match &case.damage {
            _ if case.fallback.is_some() => Self::FellBack,
            Some(damage) => Self::of_damage(damage, case.error_ratio),
            None if case.outcome == Outcome::Pass => Self::Right,
            None => Self::of_failure(case.outcome, case.detail.clone(), patience),
        }
    }
}
