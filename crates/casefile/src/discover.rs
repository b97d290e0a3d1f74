//! The case files in a folder.

use std::path::{Path, PathBuf};

use faultline_scenario::{Scenario, Work};

use crate::{CaseError, has_extension, load};

const DEEPEST: usize = 4;

fn find(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    for path in std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_'])) {
            continue;
        }
        if path.is_dir() && depth < DEEPEST && !path.join("Cargo.toml").exists() {
            find(&path, depth + 1, files);
        } else if has_extension(&path, "toml") || has_extension(&path, "py") {
            files.push(path);
        }
    }
}

/// Each file under `folder`, loaded. It leaves out crates, names that start with `_` or a dot, and
/// the scripts that a TOML file there runs.
pub fn discover(folder: &Path) -> Vec<(PathBuf, Result<Scenario, CaseError>)> {
    let mut files = Vec::new();
    find(folder, 0, &mut files);
    files.sort();
    let mut loaded: Vec<_> = files.into_iter().map(|path| (path.clone(), load(&path))).collect();
    let claims = loaded
        .iter()
        .filter(|(path, _)| has_extension(path, "toml"))
        .flat_map(|(_, scenario)| scenario.iter().flat_map(Scenario::all_claims));
    let scripts = |claim: faultline_scenario::Claim| {
        let paths = claim.cases().filter_map(|(_, case)| {
            if let Work::Script(script) = &case.work {
                script.path.as_ref()?.canonicalize().ok()
            } else {
                None
            }
        });
        paths.collect::<Vec<_>>()
    };
    let parts: Vec<PathBuf> = claims.flat_map(scripts).collect();
    loaded.retain(|(path, _)| !path.canonicalize().is_ok_and(|path| parts.contains(&path)));
    loaded
}
