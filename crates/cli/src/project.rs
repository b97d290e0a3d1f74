//! The user's own project, if the current folder is in one.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use faultline_project::{Project, Repository};
use faultline_runner::Request;

pub fn current() -> anyhow::Result<Option<&'static Project>> {
    static FOUND: OnceLock<Result<Option<Project>, String>> = OnceLock::new();
    FOUND
        .get_or_init(|| Project::find(".".as_ref()))
        .as_ref()
        .map(Option::as_ref)
        .map_err(|why| anyhow::anyhow!("{why}"))
}

/// From the current folder, where that is short.
fn nearby(path: PathBuf) -> PathBuf {
    let here = std::fs::canonicalize(".").unwrap_or_default();
    path.strip_prefix(here)
        .ok()
        .filter(|own| !own.as_os_str().is_empty())
        .map_or(path.clone(), Path::to_owned)
}

/// Where results are kept unless a flag says.
pub fn results() -> PathBuf {
    current().ok().flatten().map_or("results".into(), |project| nearby(project.root.join("results")))
}

/// Where the user's own scenarios are.
pub fn scenarios() -> PathBuf {
    current().ok().flatten().map_or("scenarios".into(), |project| nearby(project.scenarios.clone()))
}

/// Also of a path that is not there yet.
pub fn absolute(path: &Path) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| std::fs::canonicalize(".").unwrap_or_default().join(path))
}

/// Has a run record the project's title and revision.
pub fn sign(request: &mut Request) -> anyhow::Result<()> {
    let Some(project) = current()? else { return Ok(()) };
    request.project = Some(project.title.clone());
    if let Ok(repository) = Repository::around(&project.root) {
        request.revision = repository.resolve("HEAD").ok();
        request.dirty = request.revision.is_some() && repository.has_changes(&absolute(&request.results));
    }
    Ok(())
}
