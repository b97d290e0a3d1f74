//! What has changed over the history: verdicts, and steps in it/s and peak memory.

mod accepted;
pub(crate) mod cause;
mod claims;
mod found;
mod metric;
mod series;
mod standing;
pub mod step;
mod verdicts;

use std::fmt;

use faultline_record::{Backend, Bytes, Precision, Profile, Verdict, rate};
use jiff::Timestamp;
use serde::Serialize;

pub use accepted::Accepted;
pub use metric::Metric;
pub use series::Series;

use crate::history::{History, Place, Recorded};
use crate::words::plural;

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
    /// The same work on the same stack has another verdict from another revision of the judge.
    #[strum(to_string = "judged differently")]
    JudgedDifferently,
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
    pub(crate) profile: Profile,
    /// Which of several files of the scenario's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    /// A failure that nothing expects stands behind it, or a pass where a failure is expected.
    pub(crate) news: bool,
    /// What each case with that news did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) outcomes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) not_checked: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) marginal: bool,
    /// Its run ended before the verdict.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) interrupted: bool,
    /// Its run's place in time.
    #[serde(skip)]
    placed: Timestamp,
    /// What release 0.1.0 called it.
    #[serde(skip)]
    former_ids: Vec<String>,
    /// For news, each id and time that accepts it.
    #[serde(skip)]
    accepted_by: Vec<(String, Timestamp)>,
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
            profile: run.profile,
            source: run.origin_label(&place.scenario).map(String::from),
            news: false,
            outcomes: Vec::new(),
            not_checked: false,
            marginal: false,
            interrupted: false,
            placed: run.placed,
            former_ids: Vec::new(),
            accepted_by: Vec::new(),
        }
    }

    /// A gain in speed or memory is listed, and closes no gate. Nor does a new judge's verdict, unless it is news.
    pub fn alerts(&self) -> bool {
        let is_mild = matches!(self.change, Kind::Faster | Kind::Smaller | Kind::JudgedDifferently);
        !self.accepted && !self.busy && (self.news || !is_mild)
    }

    pub fn subject(&self) -> String {
        let names =
            [&self.scenario, &self.claim].into_iter().chain(&self.case).filter(|name| !name.is_empty());
        format!(
            "{}{} on {} {}, {}",
            names.cloned().collect::<Vec<_>>().join("/"),
            crate::words::labels(
                self.source.as_deref(),
                Some(self.profile).filter(|&own| own == Profile::Full)
            ),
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
        let after = crate::words::qualified(self.after, self.not_checked, self.marginal);
        let outcomes = self.outcomes.join(", and ");
        let Some(before) = self.before else {
            let what = if outcomes.is_empty() { after } else { outcomes };
            let cut = if self.interrupted { "; that run was interrupted" } else { "" };
            return format!("{what} in run {}, which nothing expects{cut}", self.run);
        };
        let differences = if self.differences.is_empty() {
            "the fingerprint did not change".into()
        } else {
            self.differences.join("; ")
        };
        let news =
            if outcomes.is_empty() { outcomes } else { format!("; {outcomes}, which nothing expects") };
        format!("from {before} to {after}{ratio}, since run {}, where {differences}{news}", self.run)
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
    /// The places in the results that could not be read. Any of them may hold a failure.
    pub unread: usize,
}

impl Findings {
    pub fn of(history: &History, accepted: &Accepted) -> Self {
        let (mut trails, mut standing) = (verdicts::Trails::default(), standing::Standing::default());
        for seen in history.runs.iter().flat_map(claims::Seen::all) {
            trails.add(&seen);
            standing.add(&seen);
        }
        let (changes, unread) = (standing.changes(trails.changes()), history.problems.len());
        let mut findings = Self { changes, runs: history.runs.len(), unread, ..Self::default() };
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

    /// The changes with this id. An id of release 0.1.0 names those that it stood for there, which
    /// are the first that it fits.
    pub fn named(&self, id: &str) -> Vec<&Change> {
        let own: Vec<&Change> = self.changes.iter().filter(|change| change.id == id).collect();
        if !own.is_empty() {
            return own;
        }
        let former = || self.changes.iter().filter(|change| change.former_ids.iter().any(|own| own == id));
        let first = former().map(|change| change.started).min();
        former().filter(|change| Some(change.started) == first).collect()
    }

    pub fn alerts(&self) -> usize {
        self.changes.iter().filter(|change| change.alerts()).count()
    }

    pub fn summary(&self) -> String {
        let mut text = format!("{} in {}.", plural(self.alerts(), "alert"), plural(self.runs, "run"));
        if self.unread > 0 {
            text += &format!(
                " {} in the results could not be read, and may hide a failure.",
                plural(self.unread, "place")
            );
        }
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

/// An empty `origin` leaves no trace, so that a series from before files were recorded keeps its id.
fn series_id(parts: &[&dyn fmt::Display], origin: &str) -> String {
    let text = parts.iter().map(|part| format!("{part}\0")).collect::<String>() + origin;
    faultline_program::digest(text.as_bytes())[..10].into()
}
