//! What one run says of each claim.

use std::collections::HashMap;

use faultline_record::{Profile, Role, Verdict};

use super::{Change, Kind, Level, series_id};
use crate::history::{CasePoint, CellPoint, Place, Recorded};

/// What an alert belongs to. The profile is part of it because the full one does other work under the same names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subject<'a> {
    pub machine: &'a str,
    pub place: &'a Place,
    pub origin: &'a str,
    pub profile: Profile,
    pub claim: &'a str,
}

impl Subject<'_> {
    pub fn id(&self) -> String {
        let Self { machine, place, origin, profile, claim } = self;
        let device = place.device.as_deref().unwrap_or("");
        series_id(&[machine, &place.scenario, &place.backend, &device, &place.dtype, profile, claim], origin)
    }

    /// The id of the news of the whole cell, which an `accepted.txt` of release 0.1.0 may hold.
    pub fn cell_id(&self) -> String {
        let (place, device) = (self.place, self.place.device.as_deref().unwrap_or(""));
        series_id(&[&self.machine, &place.scenario, &place.backend, &device, &place.dtype], "")
    }
}

#[derive(Debug, Clone)]
pub struct Seen<'a> {
    pub run: &'a Recorded,
    pub subject: Subject<'a>,
    /// With the claim's own verdict. `None` if the run was interrupted before it gave one.
    pub verdict: Option<(&'a CellPoint, Verdict)>,
    pub cases: Vec<&'a CasePoint>,
}

impl<'a> Seen<'a> {
    pub fn all(run: &'a Recorded) -> Vec<Self> {
        let subject = |place: &'a Place, claim| {
            let origin = run.origin(&place.scenario);
            Subject { machine: &run.machine, place, origin, profile: run.profile, claim }
        };
        let mut cases: HashMap<(&Place, &str), Vec<&CasePoint>> = HashMap::new();
        for case in &run.cases {
            cases.entry((&case.work.place, &case.work.claim)).or_default().push(case);
        }
        let mut all = Vec::new();
        for cell in run.cells.iter().filter(|cell| !cell.held_back) {
            for (claim, verdict) in cell.claims.iter() {
                let cases = cases.remove(&(&*cell.place, &**claim)).unwrap_or_default();
                all.push(Self {
                    run,
                    subject: subject(&cell.place, claim),
                    verdict: Some((cell, *verdict)),
                    cases,
                });
            }
        }
        for ((place, claim), cases) in cases {
            all.push(Self { run, subject: subject(place, claim), verdict: None, cases });
        }
        all
    }

    pub fn trigger(&self) -> Option<&'a CasePoint> {
        self.cases.iter().copied().find(|case| case.work.role == Role::Trigger)
    }

    /// A claim without a verdict line is inconclusive.
    pub fn level(&self) -> Verdict {
        self.verdict.map_or(Verdict::Inconclusive, |(_, verdict)| verdict)
    }

    /// It ran, and was not checked or had a broken set-up.
    pub fn is_unjudged(&self) -> bool {
        let deciding = || self.cases.iter().filter(|case| case.work.role != Role::Workaround);
        self.verdict.is_some_and(|(cell, verdict)| {
            verdict == Verdict::Inconclusive
                && (cell.not_checked.iter().any(|claim| claim == self.subject.claim)
                    || deciding().any(|case| case.unjudged))
        })
    }

    /// Its verdict says something of the bug.
    pub fn is_judged(&self) -> bool {
        self.verdict.is_some() && self.level() != Verdict::NotRun && !self.is_unjudged()
    }

    /// A change in `subject` that begins with this run.
    pub fn change(&self, id: String, kind: Kind, subject: Subject<'_>) -> Change {
        let mut change =
            Change::new(id, kind, self.run, subject.place, subject.claim, Level::Verdict(self.level()));
        change.not_checked = self.is_unjudged();
        change.marginal =
            self.verdict.is_some_and(|(cell, _)| cell.marginal.iter().any(|claim| claim == subject.claim));
        change
    }
}
