//! The scenarios that there are: those built in, and the user's own under `scenarios/` or their project's folder.

use std::path::Path;

use anyhow::bail;
use faultline_runner::Selection;
use faultline_scenario::{Claim, Scenario, Work};

/// The scenarios whose figures a plain run shows.
pub const FIRST: [&str; 5] =
    ["second-model-oom", "attention-1024", "half-precision-ops", "memory-creep", "get-backend"];

fn crates() -> Vec<Scenario> {
    vec![
        faultline_second_model_oom::scenario(),
        faultline_attention_1024::scenario(),
        faultline_half_precision_ops::scenario(),
        faultline_memory_creep::scenario(),
        faultline_get_backend::scenario(),
        faultline_narrow_sums::scenario(),
        faultline_shader_loop_cap::scenario(),
        faultline_shader_loop_cap::long_matmul(),
        faultline_trained_weights::scenario(),
    ]
}

pub fn built_in() -> Vec<Scenario> {
    [crates(), faultline_corpus::scenarios(), faultline_corpus::swept()].concat()
}

/// With `strict`, a file that does not load is an error, and otherwise a warning.
pub fn all(strict: bool) -> anyhow::Result<Vec<Scenario>> {
    with_those_in(&crate::project::scenarios(), built_in(), strict)
}

fn with_those_in(folder: &Path, mut scenarios: Vec<Scenario>, strict: bool) -> anyhow::Result<Vec<Scenario>> {
    let is_alone = crate::project::current()?.is_some_and(|project| !project.builtin);
    if is_alone && !folder.is_dir() {
        say!(
            "warning: there is no folder {}; `scenarios` in the project file names the folder of your checks",
            folder.display()
        );
    }
    for (path, loaded) in faultline_casefile::discover(folder) {
        // A project's check may have the name of a scenario that it does not run.
        if let Some(own) = loaded.as_ref().ok().filter(|_| is_alone) {
            scenarios.retain(|known| known.file.is_some() || known.name != own.name);
        }
        match loaded {
            Ok(own) if own.draft => {}
            Ok(own) if scenarios.iter().all(|known| known.name != own.name) => scenarios.push(own),
            Ok(own) if strict => bail!(
                "{}: there is another scenario `{}`; give this one another `name`",
                path.display(),
                own.name
            ),
            Err(error) if strict => return Err(error.into()),
            Ok(own) => say!("warning: {}: there is another scenario `{}`", path.display(), own.name),
            Err(error) => say!("warning: {error}"),
        }
    }
    Ok(scenarios)
}

/// What the filters and files name; with none, everything.
pub fn select(filters: &[String]) -> anyhow::Result<Vec<Selection>> {
    select_in(&crate::project::scenarios(), filters)
}

fn all_of(folder: &Path, others: Vec<Scenario>) -> anyhow::Result<Vec<Selection>> {
    let all = with_those_in(folder, others, true)?;
    if all.is_empty() {
        bail!("there are no checks in {0}; `faultline new NAME --out {0}` writes one", folder.display());
    }
    Ok(all.into_iter().map(Selection::from).collect())
}

/// The same, with the user's own scenarios in `folder`.
pub fn select_in(folder: &Path, filters: &[String]) -> anyhow::Result<Vec<Selection>> {
    if filters.is_empty() {
        let has_built_in = crate::project::current()?.is_none_or(|project| project.builtin);
        return all_of(folder, if has_built_in { built_in() } else { Vec::new() });
    }
    let is_file = |filter: &String| faultline_casefile::is_case_file(filter.as_ref());
    let scenarios =
        if filters.iter().all(is_file) { Vec::new() } else { with_those_in(folder, built_in(), false)? };
    let (mut found, mut sources) = (Vec::new(), std::collections::HashMap::new());
    for filter in filters {
        let draft = ["toml", "py"]
            .map(|extension| folder.join(format!("{filter}.{extension}")))
            .into_iter()
            .find(|path| path.is_file());
        let matched = match is_file(filter).then(|| faultline_casefile::load(filter.as_ref())) {
            Some(scenario) => vec![Selection::from(scenario?)],
            None => match (Selection::matching(filter, &scenarios), draft) {
                (named, _)
                    if Path::new(filter).is_dir() && (named.is_err() || filter.contains(['/', '\\'])) =>
                {
                    all_of(filter.as_ref(), Vec::new())?
                }
                (_, Some(path))
                    if scenarios
                        .iter()
                        .all(|own| own.name != *filter && own.file.as_ref() != Some(&path)) =>
                {
                    bail!(
                        "{0} is a draft or does not load, so it runs only as a file: name {0}",
                        path.display()
                    )
                }
                (matched, _) => matched?,
            },
        };
        // Two scenarios of one name would be taken for one.
        if let Some(twin) = matched.iter().find(|Selection { scenario, .. }| {
            *sources.entry(scenario.name.clone()).or_insert(scenario.file.clone()) != scenario.file
        }) {
            bail!(
                "two of these are called `{}`; run them one at a time, or give one another `name`",
                twin.scenario.name
            );
        }
        found.extend(matched);
    }
    Ok(Selection::merge(found))
}

pub fn select_one(filter: &str) -> anyhow::Result<Selection> {
    only_one(select(&[filter.into()])?, filter)
}

pub fn only_one(selections: Vec<Selection>, filter: &str) -> anyhow::Result<Selection> {
    match <[Selection; 1]>::try_from(selections) {
        Ok([one]) => Ok(one),
        Err(several) => bail!(
            "`{filter}` names several; choose one of: {}",
            several.iter().map(|one| &*one.scenario.name).collect::<Vec<_>>().join(", ")
        ),
    }
}

/// What makes one of its cases of steps take as long as dozens of others.
fn slow_need(scenario: &Scenario) -> Option<&'static str> {
    const LARGE: u64 = 128 << 20;
    scenario.all_claims().iter().flat_map(Claim::cases).find_map(|(_, case)| match &case.work {
        _ if case.compile.is_some() => Some("a compiler"),
        Work::Program(program) if !program.is_portable() && program.check().ok()?.tensors >= LARGE => {
            Some("a large reference")
        }
        _ => None,
    })
}

/// A plain run downloads no model, and spares the corpus's slow imports and slow cases, and a CPU its GPU bugs.
pub fn spare_installs(selections: &mut [Selection], pinned: &[String]) {
    let (corpus, trained) = (faultline_corpus::scenarios(), faultline_trained_weights::scenario().name);
    let usual: Vec<String> = crates().into_iter().flat_map(|scenario| scenario.packages).collect();
    for Selection { scenario, held_back, held_back_off_gpus, .. } in selections {
        let reported = scenario.original.backends();
        let is_a_gpus = !reported.is_empty() && reported.iter().all(|own| own.device() != "cpu");
        let is_in_corpus = corpus.iter().any(|known| known.name == scenario.name);
        if is_a_gpus && scenario.seen.is_none() && is_in_corpus {
            *held_back_off_gpus =
                Some(format!("it is known on GPUs alone, so {}", faultline_record::HELD_BACK));
        }
        let extra =
            scenario.packages.iter().find(|package| !usual.contains(package) && !pinned.contains(package));
        let needs = match extra.map(String::as_str).or_else(|| slow_need(scenario)) {
            _ if scenario.name == trained => "pretrained models",
            Some(need) if is_in_corpus => need,
            _ => continue,
        };
        *held_back = Some(format!("it needs {needs}, so {}", faultline_record::HELD_BACK));
    }
}

#[cfg(test)]
mod tests {
    use faultline_record::{Kinship, Profile};
    use faultline_scenario::Setting;

    use super::*;

    #[test]
    fn every_program_is_valid_in_every_setting() {
        for scenario in built_in() {
            for (&dtype, profile) in
                scenario.dtypes.iter().flat_map(|dtype| [(dtype, Profile::Quick), (dtype, Profile::Full)])
            {
                for claim in scenario.claims(Setting::new(Some(dtype), profile, Kinship::Analogue)) {
                    for (_, case) in claim.cases() {
                        let Work::Program(program) = &case.work else { continue };
                        let checked =
                            program.with_input_checks().check().and_then(|_| program.lower()?.check());
                        assert!(
                            checked.is_ok(),
                            "{}/{}/{} {dtype}: {checked:?}",
                            scenario.name,
                            claim.name,
                            case.name
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn every_expectation_names_claims_and_cases_that_exist() {
        for scenario in built_in() {
            let claims = scenario.all_claims();
            for known in &scenario.expectations {
                assert!(
                    known.claims.iter().all(|start| claims.iter().any(|claim| claim.name.starts_with(start))),
                    "{known:?}"
                );
                assert!(
                    known.cases.iter().all(|name| claims
                        .iter()
                        .flat_map(|claim| claim.cases())
                        .any(|(_, case)| case.name == *name)),
                    "{known:?}"
                );
            }
        }
    }
}
