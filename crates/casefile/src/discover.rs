//! The case files in a folder.

use std::path::{Path, PathBuf};

use faultline_scenario::{Scenario, Work};
use walkdir::{DirEntry, WalkDir};

use crate::{CaseError, has_extension, load};

/// Of a file: it may lie four folders down.
const DEEPEST: usize = 5;

fn find(folder: &Path) -> Vec<PathBuf> {
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']));
    let is_wanted = |entry: &DirEntry| !is_hidden(entry.path()) && !entry.path().join("Cargo.toml").exists();
    let walk = WalkDir::new(folder).min_depth(1).max_depth(DEEPEST).follow_links(true).into_iter();
    // A link that leads nowhere is kept, so that loading it says so.
    let paths = walk.filter_entry(is_wanted).filter_map(|entry| match entry {
        Ok(entry) => Some(entry.into_path()),
        Err(broken) => broken.path().map(Path::to_owned),
    });
    let is_case = |path: &PathBuf| has_extension(path, "toml") || has_extension(path, "py");
    paths.filter(|path| is_case(path) && !is_hidden(path) && !path.is_dir()).collect()
}

/// Each file under `folder`, loaded. It leaves out crates, names that start with `_` or a dot, and
/// the scripts that a TOML file there runs.
pub fn discover(folder: &Path) -> Vec<(PathBuf, Result<Scenario, CaseError>)> {
    let mut files = find(folder);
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
