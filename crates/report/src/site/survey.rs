//! What the pages share, worked out once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rayon::prelude::*;

use super::bug::Bug;
use super::machines::Machine;
use super::news::Story;
use super::state::Judged;
use super::trail::Trail;
use super::{About, Site};
use crate::Row;
use crate::history::Swept;

static UNKNOWN: LazyLock<About> = LazyLock::new(About::default);

pub struct Survey<'a> {
    pub site: &'a Site<'a>,
    /// The title of the project whose own checks these are.
    pub project: Option<&'a str>,
    /// By name.
    pub bugs: Vec<Bug<'a>>,
    /// The silent ones first.
    pub machines: Vec<Machine<'a>>,
    pub sweeps: Vec<Swept<'a>>,
    /// Those that need a look first, and then the newest.
    pub news: Vec<Story<'a>>,
}

impl<'a> Survey<'a> {
    pub fn of(site: &'a Site<'a>) -> Self {
        let project = site.history.project();
        let mut rows: BTreeMap<&str, &[Row]> = site.about.keys().map(|name| (&**name, &[][..])).collect();
        let recorded = site.matrix.rows.chunk_by(|a, b| a.cell.scenario == b.cell.scenario);
        rows.extend(recorded.map(|own| (&*own[0].cell.scenario, own)));
        let mut trails = Trail::all(site.history);
        let parts =
            rows.into_iter().map(|(name, rows)| (name, rows, trails.remove(name).unwrap_or_default()));
        let bug = |(name, rows, trail)| {
            Bug::new(name, site.about.get(name).unwrap_or(&UNKNOWN), rows, trail, project.is_some())
        };
        Self {
            site,
            project,
            bugs: Vec::from_iter(parts).into_par_iter().map(bug).collect(),
            machines: Machine::all(site),
            sweeps: site.history.sweeps(),
            news: Story::all(site.findings),
        }
    }

    pub fn bug(&self, name: &str) -> Option<&Bug<'a>> {
        self.bugs.binary_search_by_key(&name, |bug| bug.name).ok().map(|at| &self.bugs[at])
    }

    pub fn is_check(&self, scenario: &str) -> bool {
        self.bug(scenario).map_or(self.project.is_some(), |bug| bug.is_check)
    }

    pub fn results(&self) -> impl Iterator<Item = &Judged<'a>> {
        self.bugs.iter().flat_map(|bug| &bug.results)
    }

    /// The name of every device that has a result, a checkup or a sweep.
    pub fn devices(&self) -> BTreeSet<&str> {
        let checked = self.site.history.runs.iter().flat_map(|run| &run.checkups).map(|own| &own.device);
        let others = checked.chain(self.sweeps.iter().map(|own| &own.sweep.device));
        self.results().filter_map(Judged::device).chain(others.flatten().map(String::as_str)).collect()
    }
}
