//! Which files a scenario is made of, and how results name them without giving away a path.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use faultline_program::{Program, Step, digest};
use faultline_record::Source;
use faultline_scenario::{Scenario, Work};

/// The most files and folders that are taken for one scenario's helpers.
const MOST_HELPERS: usize = 2000;

/// `None` for a scenario that is built in.
pub(crate) fn source(scenario: &Scenario, results: &Path) -> Option<Source> {
    let mut source = Source::default();
    source.file = digest(path_in_project(scenario.file.as_ref()?, results).as_bytes());
    let texts: Vec<String> =
        helpers(&scripts(scenario), |_| true).iter().map(|helper| text(helper)).collect();
    source.helpers = (!texts.is_empty()).then(|| digest(texts.join("\0").as_bytes()));
    Some(source)
}

/// The user's files that a scenario reads: its own, its scripts, their saved tensors and their helpers.
pub fn input_files(scenario: &Scenario) -> Vec<PathBuf> {
    let scripts = scripts(scenario);
    let tensors = scripts.iter().map(|script| script.with_extension("pt"));
    let claims = scenario.all_claims();
    let programs = claims.iter().flat_map(|claim| claim.cases()).filter_map(|(_, case)| match &case.work {
        Work::Program(program) => Some(program),
        _ => None,
    });
    let given = programs.flat_map(Program::flatten).filter_map(|step| match step {
        Step::Input(input) => input.given.as_ref()?.file.clone(),
        _ => None,
    });
    scenario
        .file
        .iter()
        .chain(&scripts)
        .cloned()
        .chain(tensors)
        .chain(given)
        .chain(helpers(&scripts, |_| true))
        .collect()
}

/// The files beside a script that its `import` lines name, or theirs.
pub fn imported_files(script: &Path) -> BTreeSet<PathBuf> {
    helpers(&[script.into()].into(), |line| line.contains("import"))
}

/// The project is the repository that holds both the file and the results, or else the folder that
/// holds the results. So it may move, and the current folder plays no part.
fn path_in_project(file: &Path, results: &Path) -> String {
    let results = results.canonicalize().unwrap_or_else(|_| results.into());
    let repository = results.ancestors().skip(1).find(|up| file.starts_with(up) && up.join(".git").exists());
    let project = repository.or(results.parent()).unwrap_or(&results);
    let shared = project.iter().zip(file).take_while(|(a, b)| a == b).count();
    let up = project.iter().skip(shared).map(|_| "..".into());
    up.chain(file.iter().skip(shared).map(|part| part.to_string_lossy())).collect::<Vec<_>>().join("/")
}

fn scripts(scenario: &Scenario) -> BTreeSet<PathBuf> {
    let claims = scenario.all_claims();
    let path = |work: &Work| if let Work::Script(script) = work { script.path.clone() } else { None };
    claims.iter().flat_map(|claim| claim.cases()).filter_map(|(_, case)| path(&case.work)).collect()
}

fn text(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).replace("\r\n", "\n")
}

/// The modules and packages beside the scripts whose names are words in their `lines`, or in a helper's.
/// That finds a module however it is imported, and a few that are not.
fn helpers(scripts: &BTreeSet<PathBuf>, lines: fn(&&str) -> bool) -> BTreeSet<PathBuf> {
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|own| own.path());
    let mut unnamed: BTreeSet<PathBuf> =
        scripts.iter().filter_map(|script| script.parent()).flat_map(inside).collect();
    unnamed.retain(|path| !scripts.contains(path));
    let (mut found, mut words) = (BTreeSet::new(), HashSet::from(["__init__".to_owned()]));
    let mut named: Vec<PathBuf> = scripts.iter().cloned().collect();
    for _ in 0..MOST_HELPERS {
        let Some(path) = named.pop() else { break };
        if path.is_dir() {
            unnamed.extend(inside(&path));
        } else if path.is_file() {
            let (text, is_break) = (text(&path), |c: char| !c.is_alphanumeric() && c != '_');
            words.extend(text.lines().filter(lines).flat_map(|line| line.split(is_break)).map(String::from));
            found.insert(path);
        }
        let is_named = |path: &PathBuf| {
            path.extension().map_or_else(|| path.is_dir(), |extension| extension == "py")
                && path.file_stem().is_some_and(|stem| words.contains(&*stem.to_string_lossy()))
        };
        named.extend(unnamed.extract_if(.., is_named));
    }
    &found - scripts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_taken_from_the_folder_that_holds_the_results() {
        for (file, results, path) in [
            ("/no/project/a/bug.toml", "/no/project/results", "a/bug.toml"),
            ("/no/moved/a/bug.toml", "/no/moved/outgoing", "a/bug.toml"),
            ("/no/other/a/bug.toml", "/no/project/results", "../other/a/bug.toml"),
        ] {
            assert_eq!(path_in_project(file.as_ref(), results.as_ref()), path);
        }
    }
}
