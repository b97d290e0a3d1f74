//! What has changed over the history: verdicts, and steps in it/s and peak memory.

mod accepted;
mod cause;
mod found;
mod series;
pub mod step;
mod verdicts;

use std::fmt;

use faultline_record::{Backend, Bytes, Precision, Verdict, rate};
use jiff::Timestamp;
use serde::Serialize;

pub use accepted::Accepted;
pub use series::{Metric, Series};

use crate::history::{History, Place, Recorded};

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    Broke,
    /// News that no earlier run explains.
    Unexpected,
    /// From one way of failing to another.
    Changed,
    /// It ran before, and no longer does.
    Stopped,
    Slower,
    Larger,
    Fixed,
    Faster,
    Smaller,
    /// A sweep has a new finding.
    Found,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Level {
    Verdict(Verdict),
    Rate(f64),
    Peak(Bytes),
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Verdict(verdict) => verdict.fmt(f),
            Self::Rate(its) => write!(f, "{} it/s", rate(*its)),
            Self::Peak(bytes) => bytes.fmt(f),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename = "change")]
#[non_exhaustive]
pub struct Change {
    /// Names its series. It is what `check --accept` takes.
    pub id: String,
    pub change: Kind,
    pub machine: String,
    pub scenario: String,
    pub claim: String,
    /// For a step.
    pub case: Option<String>,
    pub backend: Backend,
    pub device: Option<String>,
    pub dtype: Precision,
    pub before: Option<Level>,
    pub after: Level,
    /// `after` over `before`, for a step.
    pub ratio: Option<f64>,
    /// The first run with the change.
    pub run: String,
    pub started: Timestamp,
    /// How that run's fingerprint differs from that of the run before it.
    pub differences: Vec<String>,
    /// A drop in it/s that came with a rise in the machine's load.
    pub busy: bool,
    pub accepted: bool,
    /// The case file of a sweep's finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Change {
    fn new(id: String, change: Kind, run: &Recorded, place: &Place, claim: &str, after: Level) -> Self {
        Self {
            id,
            change,
            machine: run.machine.clone(),
            scenario: place.scenario.clone(),
            claim: claim.into(),
            case: None,
            backend: place.backend,
            device: place.device.clone(),
            dtype: place.dtype,
            before: None,
            after,
            ratio: None,
            run: run.id.clone(),
            started: run.started,
            differences: Vec::new(),
            busy: false,
            accepted: false,
            file: None,
        }
    }

    /// A gain in speed or memory is listed, and closes no gate.
    pub fn alerts(&self) -> bool {
        !self.accepted && !self.busy && !matches!(self.change, Kind::Faster | Kind::Smaller)
    }

    pub fn subject(&self) -> String {
        let names =
            [&self.scenario, &self.claim].into_iter().chain(&self.case).filter(|name| !name.is_empty());
        format!(
            "{} on {} {}, {}",
            names.cloned().collect::<Vec<_>>().join("/"),
            self.machine,
            self.backend,
            self.dtype
        )
    }

    /// What changed, since when, and what else changed then.
    pub fn story(&self) -> String {
        let size = |ratio: f64| match ratio {
            ..0.5 => format!(" (1/{:.1} of it)", 1.0 / ratio),
            2.0.. => format!(" ({ratio:.1} times as much)"),
            _ => format!(" ({:+.0}%)", (ratio - 1.0) * 100.0),
        };
        let ratio = self.ratio.map(size).unwrap_or_default();
        if let Some(file) = &self.file {
            return format!("{}; its case file is {file}", self.differences.join(": "));
        }
        let Some(before) = self.before else {
            return format!("{} in run {}, which nothing expects", self.after, self.run);
        };
        let differences = if self.differences.is_empty() {
            "the fingerprint did not change".into()
        } else {
            self.differences.join("; ")
        };
        format!("from {before} to {}{ratio}, since run {}, where {differences}", self.after, self.run)
    }
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Findings {
    /// The gravest first.
    pub changes: Vec<Change>,
    pub runs: usize,
    /// The series of it/s and of peak memory that are long enough to show a step, and those that are not.
    pub watched: usize,
    pub too_short: usize,
}

impl Findings {
    pub fn of(history: &History, accepted: &Accepted) -> Self {
        let mut findings =
            Self { changes: verdicts::changes(history), runs: history.runs.len(), ..Self::default() };
        findings.changes.extend(found::changes(history));
        let mut told = std::collections::HashSet::new();
        for series in Series::all(history) {
            *(if series.points.len() < step::FEWEST_RUNS {
                &mut findings.too_short
            } else {
                &mut findings.watched
            }) += 1;
            // Cells share their f32 control, whose one measurement is in a series of each.
            let hash = &series.points[0].1.work.program_hash;
            let is_new = |change: &Change| {
                told.insert(format!(
                    "{hash} {} {} {:?} {} {:?}",
                    change.machine, change.backend, change.device, change.run, change.ratio
                ))
            };
            findings.changes.extend(series.changes().into_iter().filter(is_new));
        }
        findings.accept(accepted);
        findings
    }

    pub fn accept(&mut self, accepted: &Accepted) {
        self.changes.iter_mut().for_each(|change| change.accepted = accepted.covers(change));
        self.changes.sort_by_cached_key(|change| {
            (change.accepted, !change.alerts(), change.change, change.subject(), change.started)
        });
    }

    pub fn alerts(&self) -> usize {
        self.changes.iter().filter(|change| change.alerts()).count()
    }

    pub fn summary(&self) -> String {
        let plural =
            |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let mut text = format!("{} in {}.", plural(self.alerts(), "alert"), plural(self.runs, "run"));
        if self.too_short + self.watched == 0 {
            text += " No case has an it/s or a peak to follow.";
        } else if self.too_short > 0 {
            let (short, all, needed) = (self.too_short, self.too_short + self.watched, step::FEWEST_RUNS);
            text += &format!(
                " There is too little history to find steps in {short} of {all} series of it/s and memory: each needs {needed} runs."
            );
        }
        match self.changes.iter().filter(|change| change.accepted).count() {
            0 => text,
            accepted => format!("{text} {} accepted.", plural(accepted, "change")),
        }
    }
}

fn series_id(parts: &[&dyn fmt::Display]) -> String {
    faultline_program::digest(parts.iter().map(|part| format!("{part}\0")).collect::<String>().as_bytes())
        [..10]
        .into()
}
