//! One pass over the history, for all that a scenario's page tells of the past.

use std::collections::HashMap;

use faultline_record::{Bisect, Expect, Packages, Role, Verdict};

use crate::Row;
use crate::changes::Series;
use crate::history::{CellPoint, History, Place, Recorded};

/// Runs in a row in which a cell had one verdict.
#[derive(Debug)]
pub struct Stretch<'a> {
    pub verdict: Verdict,
    pub first: &'a Recorded,
    pub last: &'a Recorded,
    pub runs: usize,
}

/// What a cell has ever done on some versions.
#[derive(Debug, Default, Clone, Copy)]
pub struct Tried {
    pub failed: bool,
    /// In a run of all its claims.
    pub passed: bool,
    /// A pass says little, since it is known to fail only now and then.
    pub intermittent: bool,
}

/// A machine, the scenario's file there, and a cell.
type Key<'a> = (&'a str, &'a str, &'a Place);

#[derive(Debug, Default)]
pub struct Trail<'a> {
    stretches: HashMap<Key<'a>, Vec<Stretch<'a>>>,
    series: HashMap<Key<'a>, Vec<Series<'a>>>,
    pub tried: HashMap<(&'a Place, &'a Packages), Tried>,
    pub bisects: Vec<(&'a Recorded, &'a Bisect)>,
}

impl<'a> Trail<'a> {
    /// By scenario.
    pub fn all(history: &'a History) -> HashMap<&'a str, Self> {
        let mut all: HashMap<&str, Self> = HashMap::new();
        for run in &history.runs {
            let mut triggers: HashMap<&Place, (&Packages, bool)> = HashMap::new();
            for case in run.cases.iter().filter(|case| case.work.role == Role::Trigger && case.outcome.ran())
            {
                let (packages, intermittent) =
                    triggers.entry(&case.work.place).or_insert((&case.packages, false));
                *intermittent |= case.expected == Some(Expect::Intermittent);
                if case.packages.len() > packages.len() {
                    *packages = &case.packages;
                }
            }
            for cell in run.cells.iter().filter(|cell| !cell.held_back) {
                all.entry(&cell.place.scenario).or_default().add(
                    run,
                    cell,
                    triggers.get(&*cell.place).copied(),
                );
            }
            run.bisects.iter().for_each(|own| all.entry(&own.scenario).or_default().bisects.push((run, own)));
        }
        for series in Series::all(history).into_iter().filter(|series| series.points.len() > 1) {
            let (run, case) = series.points[series.points.len() - 1];
            let place = &case.work.place;
            let key = (&*run.machine, run.origin(&place.scenario), place);
            all.entry(&place.scenario).or_default().series.entry(key).or_default().push(series);
        }
        all
    }

    fn add(&mut self, run: &'a Recorded, cell: &'a CellPoint, ran_on: Option<(&'a Packages, bool)>) {
        let Some(verdict) = cell.claims.iter().map(|(_, verdict)| *verdict).min() else { return };
        let stretches = self.stretches.entry((&run.machine, run.origin(&cell.place.scenario), &cell.place));
        match stretches.or_default() {
            all if all.last().is_none_or(|last| last.verdict != verdict) => {
                all.push(Stretch { verdict, first: run, last: run, runs: 1 })
            }
            all => all.last_mut().into_iter().for_each(|last| (last.last, last.runs) = (run, last.runs + 1)),
        }
        if let Some((packages, intermittent)) = ran_on {
            let tried = self.tried.entry((&cell.place, packages)).or_default();
            tried.failed |= verdict == Verdict::Reproduced;
            tried.passed |= verdict == Verdict::NotReproduced && !cell.partial;
            tried.intermittent |= intermittent;
        }
    }

    fn of<'b, T>(all: &'b HashMap<Key<'a>, Vec<T>>, row: &Row) -> &'b [T] {
        let is_own = |(machine, origin, place): &Key<'_>| {
            *machine == row.run.machine && *origin == row.origin && place.is(&row.cell)
        };
        all.iter().find(|(key, _)| is_own(key)).map_or(&[], |(_, own)| own)
    }

    /// The oldest first.
    pub fn stretches(&self, row: &Row) -> &[Stretch<'a>] {
        Self::of(&self.stretches, row)
    }

    pub fn series(&self, row: &Row) -> &[Series<'a>] {
        Self::of(&self.series, row)
    }
}
