//! Which releases to run a draft on, and what its runs add to it.

use std::collections::BTreeMap;

use faultline_record::Backend;

use crate::write::{HEADER_END, list};
use crate::{Draft, pattern};

/// A run of a draft that told whether the bug is there.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    pub backend: Backend,
    /// The versions that really ran.
    pub packages: BTreeMap<String, String>,
    pub reproduced: bool,
}

impl Trial {
    pub fn new(backend: Backend, packages: BTreeMap<String, String>, reproduced: bool) -> Self {
        Self { backend, packages, reproduced }
    }
}

impl Draft {
    /// The report's stack, as requirements. A nightly or a source build cannot be installed, so that gives two: the
    /// release before it, and the one that followed.
    pub fn reported_stacks(&self) -> Vec<Vec<String>> {
        let stack = |back: u32| {
            let requirement = |(package, version): (&String, &String)| {
                let found = pattern(r"^(\d+)\.(\d+)(\.\d+)?(\.?(dev|a|b|rc))?").captures(version)?;
                let minor = found[2].parse::<u32>().ok()?.saturating_sub(if found.get(4).is_some() {
                    back
                } else {
                    0
                });
                Some(format!(
                    "{package}=={}.{minor}{}",
                    &found[1],
                    found.get(3).map_or(".0", |own| own.as_str())
                ))
            };
            Vec::from_iter(self.versions.iter().filter_map(requirement))
        };
        let mut stacks = vec![stack(1), stack(0)];
        stacks.dedup();
        stacks.retain(|own| !own.is_empty());
        stacks
    }

    /// The versions of a trial that say anything of this draft, as requirements.
    pub fn pins(&self, trial: &Trial) -> Vec<String> {
        let matters = |package: &str| {
            self.versions.contains_key(package) || package == trial.backend.framework().to_string()
        };
        let public = |version: &str| version.split('+').next().unwrap_or_default().to_owned();
        trial
            .packages
            .iter()
            .filter(|(package, _)| matters(package))
            .map(|(package, version)| format!("{package}=={}", public(version)))
            .collect()
    }

    /// Its text with `seen` and an expectation for each failure, or nothing if there was none. The trials go from old to new.
    pub fn with_trials(&self, trials: &[Trial]) -> Option<String> {
        let bad = trials.iter().rposition(|own| own.reproduced)?;
        let good = trials[bad..].iter().find(|own| {
            !own.reproduced && own.backend == trials[bad].backend && self.pins(own) != self.pins(&trials[bad])
        });
        let good = good.map(|own| format!(", good = {}", list(self.pins(own)))).unwrap_or_default();
        let mut added = format!("# seen = {{ bad = {}{good} }}\n", list(self.pins(&trials[bad])));
        for trial in trials.iter().filter(|own| own.reproduced) {
            let table = format!(
                "#\n# [[expect]]\n# outcome = \"fail\"\n# backend = \"{}\"\n# with = {}\n",
                trial.backend,
                list(self.pins(trial))
            );
            added.extend(Some(&*table).filter(|table| !added.contains(table)));
        }
        let end = self.text.find(&format!("\n{HEADER_END}"))? + 1;
        Some([&self.text[..end], &added, &self.text[end..]].concat())
    }
}
