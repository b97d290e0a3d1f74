//! What a run is asked to do.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use faultline_program::DType;
use faultline_record::{Backend, Precision, UnknownName};
use faultline_scenario::Scenario;

fn usual_spelling(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-")
}

/// The scenario of this name, or else those that have it among their words.
pub fn matching_names<'a>(
    filter: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<Vec<&'a str>, UnknownName> {
    let wanted = usual_spelling(filter);
    let exact = names.clone().any(|name| name == wanted);
    // Whole words only, so that a name with a letter missing is still a mistake.
    let named = |name: &&str| {
        if exact { *name == wanted } else { format!("-{name}-").contains(&format!("-{wanted}-")) }
    };
    let found: Vec<&str> = names.clone().filter(named).collect();
    if found.is_empty() { Err(UnknownName::new("scenario", filter, names)) } else { Ok(found) }
}

/// A scenario, with all its claims or some.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    pub scenario: Scenario,
    /// The starts of the claims' names; none for all.
    pub claims: Vec<String>,
    /// Why its cells are recorded as not run, if they are.
    pub held_back: Option<String>,
    /// The same, for its cells on a CPU or a software adapter.
    pub held_back_off_gpus: Option<String>,
}

impl From<Scenario> for Selection {
    fn from(scenario: Scenario) -> Self {
        Self { scenario, claims: Vec::new(), held_back: None, held_back_off_gpus: None }
    }
}

impl Selection {
    pub fn has(&self, claim: &str) -> bool {
        self.claims.is_empty() || self.claims.iter().any(|start| claim.starts_with(start))
    }

    /// The scenarios that a filter names: `NAME`, a part of a name, or `NAME/CLAIM`.
    pub fn matching(filter: &str, scenarios: &[Scenario]) -> Result<Vec<Self>, UnknownName> {
        let (name, claim) = filter.split_once('/').unwrap_or((filter, ""));
        let named = matching_names(name, scenarios.iter().map(|scenario| &*scenario.name))?;
        let claims: Vec<String> =
            [usual_spelling(claim)].into_iter().filter(|claim| !claim.is_empty()).collect();
        let select = |scenario: &Scenario| Self { claims: claims.clone(), ..Self::from(scenario.clone()) };
        let mut found: Vec<Self> =
            scenarios.iter().filter(|scenario| named.contains(&&*scenario.name)).map(select).collect();
        let names = |found: &Self| found.scenario.all_claims().into_iter().map(|claim| claim.name);
        let unknown = UnknownName::new(&format!("claim of {}", named[0]), claim, names(&found[0]));
        found.retain(|found| names(found).any(|name| found.has(&name)));
        if found.is_empty() { Err(unknown) } else { Ok(found) }
    }

    /// Joins the selections of one scenario, and keeps their order.
    pub fn merge(selections: Vec<Self>) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        for next in selections {
            match merged.iter_mut().find(|known| known.scenario.name == next.scenario.name) {
                Some(known) if known.claims.is_empty() || next.claims.is_empty() => known.claims.clear(),
                Some(known) => known.claims.extend(next.claims),
                None => merged.push(next),
            }
        }
        merged
    }
}

/// The `K`th of `N` shares of the cells, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Whether the thing of this name falls to this shard, on every machine and in every release.
    pub fn has(self, name: &str) -> bool {
        let hash =
            u64::from_str_radix(&faultline_program::digest(name.as_bytes()), 16).expect("16 hex digits");
        hash % self.count == self.index - 1
    }

    pub fn has_cell(self, scenario: &str, backend: Backend, dtype: Precision) -> bool {
        self.has(&format!("{scenario} {backend} {dtype}"))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write K/N with K from 1 to N, as in 1/2".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    pub selections: Vec<Selection>,
    /// To try. One that does not start gets cells that are not run.
    pub backends: Vec<Backend>,
    /// Those of `backends` that the user named, and whose absence is a failure.
    pub required: Vec<Backend>,
    /// None for all.
    pub dtypes: Vec<DType>,
    pub shard: Option<Shard>,
    pub results: PathBuf,
    pub machine: String,
    /// The title of the user's own project, its commit, and whether its working tree has changes.
    pub project: Option<String>,
    pub revision: Option<String>,
    pub dirty: bool,
}

impl Request {
    /// Every backend that the host may have, in every dtype.
    pub fn new(selections: Vec<Selection>, results: PathBuf) -> Self {
        Self {
            selections,
            backends: crate::candidates(),
            required: Vec::new(),
            dtypes: Vec::new(),
            shard: None,
            results,
            machine: faultline_meter::machine_name(),
            project: None,
            revision: None,
            dirty: false,
        }
    }

    /// The cells of the run. The backends come last, so that they share a reference while it is kept.
    pub(crate) fn cells(&self) -> Vec<(&Selection, Option<DType>, Backend)> {
        let mut cells = Vec::new();
        for selection in &self.selections {
            let scenario = &selection.scenario;
            let chosen =
                scenario.dtypes.iter().filter(|dtype| self.dtypes.is_empty() || self.dtypes.contains(dtype));
            for dtype in chosen.copied().map(Some).chain(scenario.dtypes.is_empty().then_some(None)) {
                let backends = self.backends.iter().filter(|&&backend| scenario.runs_on.has_backend(backend));
                cells.extend(backends.map(|&backend| (selection, dtype, backend)));
            }
        }
        cells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_deal_out_every_name_once() {
        for name in (0..200).map(|cell| cell.to_string()) {
            assert_eq!((1..=3).filter(|&index| Shard { index, count: 3 }.has(&name)).count(), 1);
        }
        for bad in ["0/2", "3/2", "1/0", "1", "a/b", "-1/2"] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
    }
}
