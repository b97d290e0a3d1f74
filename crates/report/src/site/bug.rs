//! All that is known of one scenario, and the answer that this comes to.

use std::collections::BTreeSet;

use faultline_record::{Backend, Expect, Kinship, Outcome, Role};
use serde_json::{Value, json};

use super::releases::{Finding, Releases, is_of_the_bug};
use super::state::{Judged, State, gravest};
use super::trail::Trail;
use super::wording::{distinct, list};
use super::{About, addresses};
use crate::Row;

const NAMED_PLACES: usize = 2;

#[derive(Debug)]
pub struct Bug<'a> {
    pub name: &'a str,
    pub about: &'a About,
    /// It is a project's own check, which passes or fails, and no reported bug.
    pub is_check: bool,
    pub results: Vec<Judged<'a>>,
    pub trail: Trail<'a>,
    pub releases: Releases,
    pub state: State,
    /// Why it has that state, in a sentence or two.
    pub answer: String,
    /// Only stale results stand behind that.
    pub stale: bool,
}

/// Each device once, with its backends.
fn places<'a>(results: impl Iterator<Item = &'a Judged<'a>>) -> String {
    let all = distinct(results.map(|own| (own.device(), own.row.cell.backend)));
    let place = |device: Option<&str>| {
        let backends = all.iter().filter(|own| own.0 == device).map(|own| own.1.to_string());
        let backends = Vec::from_iter(backends).join(", ");
        device.map_or(backends.clone(), |device| format!("{device} ({backends})"))
    };
    list(distinct(all.iter().map(|own| own.0)).into_iter().map(place), NAMED_PLACES)
}

impl<'a> Bug<'a> {
    pub fn new(name: &'a str, about: &'a About, rows: &'a [Row], trail: Trail<'a>, in_project: bool) -> Self {
        let is_check = in_project && !about.is_built_in;
        // A project's checks follow its own code, so a framework's release explains nothing.
        let releases = if is_check { Releases::default() } else { Releases::of(about, rows, &trail) };
        let judged = |row: &'a Row| match State::of(row.cell.verdict, row.is_not_checked(), is_check) {
            State::NotSeen if row.cell.selected().is_none() && releases.has_fix(row) => {
                Judged { row, state: State::Fixed }
            }
            state => Judged { row, state },
        };
        let results = rows.iter().map(judged).collect();
        let mut bug = Self {
            name,
            about,
            is_check,
            results,
            trail,
            releases,
            state: State::NotRun,
            answer: String::new(),
            stale: false,
        };
        (bug.state, bug.answer) = if is_check { bug.by_results() } else { bug.as_a_bug() };
        let mut behind = bug.results.iter().filter(|own| own.state == bug.state).peekable();
        bug.stale = behind.peek().is_some() && behind.all(|own| own.row.stale);
        bug
    }

    pub fn title(&self) -> &str {
        if self.about.summary.is_empty() { self.name } else { self.about.summary.trim_end_matches('.') }
    }

    pub fn having(&self, state: State) -> impl Iterator<Item = &Judged<'a>> + Clone {
        self.results.iter().filter(move |own| own.state == state)
    }

    pub fn on_the_reported_device(&self) -> impl Iterator<Item = &Judged<'a>> {
        self.results
            .iter()
            .filter(|own| own.row.cell.kinship == Kinship::Original && own.state != State::NotRun)
    }

    /// Whether the report names devices, and nothing has ever run it on one.
    pub fn is_untried(&self) -> bool {
        self.about.original.is_some() && !self.about.is_own_finding()
            // It may have been seen to fail on another device than the report's.
            && (!self.about.proven || self.having(State::Confirmed).next().is_some())
            && self.on_the_reported_device().next().is_none()
            && self.releases.newest().next().is_none()
    }

    /// The package and release by which it was measured to be fixed.
    pub fn fix(&self) -> Option<String> {
        let is_back = self.releases.newest().any(|(_, own)| own.finding == Finding::Has);
        let (package, own) =
            self.releases.newest().find(|(_, own)| own.finding == Finding::Fixed && !is_back)?;
        Some(format!("{package} {}", own.first()?))
    }

    /// The same, where only the report says so.
    pub fn said_fix(&self) -> Option<String> {
        self.releases.reported().find_map(|(package, stretches)| {
            Some(format!(
                "{package} {}",
                stretches.last().filter(|own| own.finding == Finding::Clean)?.first()?
            ))
        })
    }

    fn by_results(&self) -> (State, String) {
        let Some(state) = gravest(&self.results).map(|own| own.state).filter(|&own| own != State::NotRun)
        else {
            return (State::NotRun, "No machine here has run it.".into());
        };
        (state, format!("{state} on {}.", places(self.having(state))))
    }

    fn as_a_bug(&self) -> (State, String) {
        let reported = match &*self.about.reported_on {
            "" => String::new(),
            words => format!(": {words}"),
        };
        let untried = format!("Never tried where it was reported{reported}.");
        let said =
            self.said_fix().map(|fix| format!(" It is said to be fixed in {fix}.")).unwrap_or_default();
        let mut standing =
            self.having(State::Confirmed).filter(|own| !self.releases.is_fixed_later(own.row)).peekable();
        if standing.peek().is_some() {
            let gap = if self.is_untried() { format!(" {untried}") } else { String::new() };
            let dtypes = list(standing.clone().filter_map(|own| own.row.cell.dtype.dtype()), 3);
            let dtypes = if dtypes.is_empty() { dtypes } else { format!(" in {dtypes}") };
            return (State::Confirmed, format!("Confirmed{dtypes} on {}.{gap}{said}", places(standing)));
        }
        if let Some(fix) = self.fix() {
            let older = match places(self.having(State::Confirmed)) {
                none if none.is_empty() => none,
                some => format!(" An older release still has it on {some}."),
            };
            let unclear = self.on_the_reported_device().find(|own| own.state == State::Unclear);
            let unclear = unclear.map(|own| format!(" The latest result on {} is unclear.", own.place()));
            return (State::Fixed, format!("Fixed by {fix}.{older}{}", unclear.unwrap_or_default()));
        }
        let here = gravest(self.on_the_reported_device());
        let lately = here.map_or("It has not run here since.".into(), |own| {
            format!(
                "The latest result is \u{201c}{}\u{201d}, on {}, which shows no fix.",
                own.state,
                own.place()
            )
        });
        let failed = self.releases.newest().find(|(_, own)| own.finding == Finding::Has);
        if let Some((package, release)) =
            failed.and_then(|(package, own)| Some((package, own.measured.last()?)))
        {
            let place =
                self.about.reported_backends().first().map(|own| format!(" on {own}")).unwrap_or_default();
            return (
                State::Confirmed,
                format!("Confirmed earlier{place} with {package} {release}. {lately}{said}"),
            );
        }
        match here {
            Some(own) if own.state == State::NotSeen => {
                (own.state, format!("Not seen on {}, which does not show that it is fixed.", own.place()))
            }
            Some(own) => (own.state, format!("{} on {}.", own.state, own.place())),
            None if self.about.proven || self.about.is_own_finding() => {
                (State::Confirmed, format!("Confirmed earlier. {lately}{said}"))
            }
            None if self.is_untried() => (State::NeverTried, untried + &said),
            None => self.by_results(),
        }
    }

    /// The ways in which it is said to fail, and in which it did.
    pub fn symptoms(&self) -> Vec<Outcome> {
        let cases = self.results.iter().filter(|own| own.state.is_bad()).flat_map(|own| &own.row.cases);
        let met =
            cases.filter(|case| case.role == Role::Trigger && case.outcome.failed()).map(|case| case.outcome);
        let mut all = distinct(self.about.symptoms.iter().copied());
        if all.is_empty() {
            all = distinct(met);
        }
        all
    }

    /// Those where it was reported, or shows. For a check, or a bug of every device, those that ran it.
    pub fn backends(&self) -> BTreeSet<Backend> {
        let reported = self.about.reported_backends();
        let telling = self
            .results
            .iter()
            .filter(|own| own.state.is_bad() || (reported.is_empty() && own.state != State::NotRun));
        let whole = self.about.original.iter().flat_map(|stack| stack.backends());
        telling.map(|own| own.row.cell.backend).chain(whole.copied()).collect()
    }

    /// Those in which it fails or is said to. Where nothing narrows them, all that it has.
    pub fn dtypes(&self) -> Vec<String> {
        let failing =
            self.about.expectations.iter().filter(|own| is_of_the_bug(own) && own.expect != Expect::Pass);
        let said =
            failing.flat_map(|own| if own.dtypes.is_empty() { &self.about.dtypes } else { &own.dtypes });
        let of = |own: &Judged<'_>| own.row.cell.dtype.dtype();
        let mut all = Vec::from_iter(
            said.copied().chain(self.results.iter().filter(|own| own.state.is_bad()).filter_map(of)),
        );
        if all.is_empty() {
            all.extend(self.about.dtypes.iter().copied().chain(self.results.iter().filter_map(of)));
        }
        distinct(all.iter().map(ToString::to_string))
    }

    pub fn chip(&self) -> Value {
        json!({"tone": self.state.tone(), "words": self.state.to_string(), "stale": self.stale})
    }

    /// For a list or a table that links to its page.
    pub fn mention(&self) -> Value {
        json!({"name": self.name, "title": self.title(), "link": addresses::scenario(self.name)})
    }
}
