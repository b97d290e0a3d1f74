//! Tells apart the scenarios that share a name and come from different files.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::Role;

use super::Recorded;

const BUILT_IN: &str = "built in";

#[derive(Debug, Clone)]
pub struct Origin {
    series: String,
    label: Option<String>,
}

impl Recorded {
    /// What keeps the scenario's series from those of other files of its name. It is empty for one
    /// that is built in, and for the file that carries on a history which names no files.
    pub(crate) fn origin(&self, scenario: &str) -> &str {
        self.origins.get(scenario).map_or("", |origin| &origin.series)
    }

    /// The same for a reader, if the machine has run several files of that name.
    pub(crate) fn origin_label(&self, scenario: &str) -> Option<&str> {
        self.origins.get(scenario)?.label.as_deref()
    }

    pub(crate) fn helpers(&self, scenario: &str) -> Option<&String> {
        self.sources.as_ref()?.get(scenario)?.helpers.as_ref()
    }
}

/// One run of a scenario.
struct Use<'a> {
    run: usize,
    /// `None` in a run that recorded no files.
    file: Option<&'a str>,
    triggers: BTreeSet<&'a str>,
}

pub fn tell_apart(runs: &mut [Recorded]) {
    let names: BTreeSet<&String> =
        runs.iter().flat_map(|run| &run.sources).flat_map(BTreeMap::keys).collect();
    let mut uses: BTreeMap<(&str, &str), Vec<Use<'_>>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        let mut own: BTreeMap<&String, BTreeSet<&str>> = BTreeMap::new();
        for cell in run.cells.iter().filter(|cell| names.contains(&cell.place.scenario)) {
            own.entry(&cell.place.scenario).or_default();
        }
        for work in
            run.cases.iter().map(|case| &case.work).filter(|work| names.contains(&work.place.scenario))
        {
            let hash = (work.role == Role::Trigger).then_some(&*work.program_hash);
            own.entry(&work.place.scenario).or_default().extend(hash);
        }
        for (name, triggers) in own {
            let file = run.sources.as_ref().map(|all| all.get(name).map_or(BUILT_IN, |source| &source.file));
            uses.entry((&run.machine, name)).or_default().push(Use { run: index, file, triggers });
        }
    }
    let mut found = Vec::new();
    for ((_, name), uses) in &uses {
        found.extend(origins(uses).into_iter().map(|(run, origin)| (run, (*name).to_owned(), origin)));
    }
    for (run, name, origin) in found {
        runs[run].origins.insert(name, origin);
    }
}

/// A run that recorded no files goes to the file with the most of its triggers. Where none has any,
/// it was edited since, and goes with the newest such run, or else to the file that ran first.
fn origins(uses: &[Use<'_>]) -> Vec<(usize, Origin)> {
    let mut files: Vec<(&str, BTreeSet<&str>)> = Vec::new();
    for (file, own) in uses.iter().filter_map(|own| Some((own.file?, own))) {
        match files.iter_mut().find(|(known, _)| *known == file) {
            Some((_, triggers)) => triggers.extend(&own.triggers),
            None => files.push((file, own.triggers.clone())),
        }
    }
    let likeliest = |own: &Use<'_>| {
        let shares = files.iter().rev().map(|(file, all)| (*file, all.intersection(&own.triggers).count()));
        shares.filter(|(_, shared)| *shared > 0).max_by_key(|(_, shared)| *shared).map(|(file, _)| file)
    };
    let unnamed = || uses.iter().filter(|own| own.file.is_none());
    let heir = match files.first().filter(|_| unnamed().next().is_some()) {
        Some((first, _)) => unnamed().rev().find_map(likeliest).unwrap_or(first),
        None => BUILT_IN,
    };
    let origin = |own: &Use<'_>| {
        let file = own.file.or_else(|| likeliest(own)).unwrap_or(heir);
        let label = if file == BUILT_IN { file.into() } else { format!("file {file:.6}") };
        let series = if file == heir { String::new() } else { file.into() };
        (own.run, Origin { series, label: (files.len() > 1).then_some(label) })
    };
    uses.iter().map(origin).collect()
}
