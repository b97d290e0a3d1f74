//! What one side of a comparison names.

use std::borrow::Cow;
use std::path::Path;

use faultline_record::{Backend, Packages, UnknownName};

use crate::history::{History, Recorded};

/// Some runs, and which of their cells.
#[derive(Debug, Clone)]
pub struct Side<'a> {
    pub name: String,
    pub(super) history: Cow<'a, History>,
    run: Option<String>,
    machine: Option<String>,
    pub(super) backend: Option<Backend>,
    packages: Vec<(String, String)>,
}

impl<'a> Side<'a> {
    /// A results file or folder; or, joined by commas, any of: a run's id or its start, `latest`,
    /// `previous`, a machine, a backend, and `PACKAGE==VERSION`.
    pub fn parse(name: &str, history: &'a History) -> Result<Self, UnknownName> {
        let mut side = Self {
            name: name.into(),
            history: Cow::Borrowed(history),
            run: None,
            machine: None,
            backend: None,
            packages: Vec::new(),
        };
        let is_machine = |name: &str| history.runs.iter().any(|run| run.machine == name);
        if Path::new(name).exists() && !is_machine(name) {
            return Ok(Self { history: Cow::Owned(History::load(name.as_ref())), ..side });
        }
        let mut age = None;
        for term in name.split(',').map(str::trim) {
            let mut runs = history.runs.iter().filter(|run| {
                run.id == term || (term.len() >= 6 && (run.id.starts_with(term) || run.id.ends_with(term)))
            });
            match (term, term.split_once("=="), term.to_lowercase().parse::<Backend>(), runs.next_back()) {
                _ if is_machine(term) => side.machine = Some(term.into()),
                ("latest" | "previous", ..) => age = Some(usize::from(term == "previous")),
                (_, Some((package, version)), ..) => side
                    .packages
                    .push((package.trim().to_lowercase().replace('_', "-"), version.trim().into())),
                (_, _, Ok(backend), _) => side.backend = Some(backend),
                (.., Some(run)) if run.id == term || runs.next().is_none() => side.run = Some(run.id.clone()),
                _ => {
                    return Err(UnknownName::new(
                        "file, run, machine, backend or version",
                        term,
                        names(history),
                    ));
                }
            }
        }
        if let Some(age) = age {
            let id = side.runs().nth(age).map(|run| run.id.clone());
            side.run = Some(id.unwrap_or_default());
        }
        if side.runs().next().is_none() {
            Err(UnknownName::new("result for", name, names(history).iter().filter(|other| *other != name)))
        } else {
            Ok(side)
        }
    }

    pub fn problems(&self) -> &[faultline_record::Problem] {
        if let Cow::Owned(own) = &self.history { &own.problems } else { &[] }
    }

    /// The newest first.
    pub(super) fn runs(&self) -> impl Iterator<Item = &Recorded> {
        let named = |run: &&Recorded| {
            self.run.as_ref().is_none_or(|id| run.id == *id)
                && self.machine.as_ref().is_none_or(|machine| run.machine == *machine)
        };
        let has_some = |run: &&Recorded| {
            let blank =
                self.packages.is_empty() && run.cells.iter().any(|cell| self.has(cell.place.backend, None));
            blank || run.cases.iter().any(|case| self.has(case.work.place.backend, Some(&case.packages)))
        };
        self.history.runs.iter().rev().filter(named).filter(has_some)
    }

    pub(super) fn has(&self, backend: Backend, packages: Option<&Packages>) -> bool {
        let installed = |(package, version): &(String, String)| {
            packages
                .and_then(|packages| packages.get(package))
                .is_some_and(|own| own == version || own.split('+').next() == Some(version))
        };
        self.backend.is_none_or(|own| own == backend) && self.packages.iter().all(installed)
    }
}

fn names(history: &History) -> std::collections::BTreeSet<String> {
    let recent = history.runs.iter().rev().take(200);
    let of_run = |run: &Recorded| {
        let versions = run
            .cases
            .iter()
            .flat_map(|case| case.packages.iter())
            .map(|(package, version)| format!("{package}=={version}"));
        versions
            .chain(run.cells.iter().map(|cell| cell.place.backend.to_string()))
            .chain([run.id.clone(), run.machine.clone()])
            .collect::<Vec<_>>()
    };
    recent.flat_map(of_run).chain(["latest".into(), "previous".into()]).collect()
}
