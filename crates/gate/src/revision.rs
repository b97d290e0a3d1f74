//! A project at one revision, in a folder of its own, with the head's checks in it.

use std::fs;
use std::path::{Path, PathBuf};

use faultline_project::{Repository, copy_working_tree};
use faultline_runner::{Code, RunError, Runner};
use faultline_scenario::{Scenario, Work};
use tempfile::TempDir;

/// Where things are in the user's own working tree. All paths are absolute.
#[derive(Debug, Clone)]
pub struct Layout {
    pub repository: Repository,
    /// Where checks run.
    pub root: PathBuf,
    /// The folders of the checks.
    pub checks: Vec<PathBuf>,
    /// The folders that are installed.
    pub install: Vec<PathBuf>,
    pub results: PathBuf,
}

#[derive(Debug)]
pub struct Revision {
    pub commit: String,
    pub(crate) code: Code,
    top: PathBuf,
    _folder: TempDir,
}

impl Layout {
    /// A path of the working tree as one under `top`. Any other stays as it is.
    fn moved(&self, path: &Path, top: &Path) -> PathBuf {
        path.strip_prefix(&self.repository.top).map_or(path.into(), |own| top.join(own))
    }

    fn revision(
        &self,
        runner: &Runner,
        commit: String,
        fill: impl FnOnce(&Path) -> Result<(), String>,
    ) -> Result<Revision, RunError> {
        let folder = runner.folder()?;
        let top = folder.path().join(self.repository.top.file_name().unwrap_or("project".as_ref()));
        let copy = |why| RunError::Stopped(format!("cannot make a copy of {commit:.10}: {why}"));
        fs::create_dir(&top).map_err(|cause| cause.to_string()).and_then(|()| fill(&top)).map_err(copy)?;
        let mut folders = Vec::new();
        for (at, own) in self.install.iter().enumerate() {
            let mut moved = self.moved(own, &top);
            if moved == *own {
                moved = folder.path().join(format!(".{at}"));
                copy_working_tree(own, &self.results, &moved).map_err(runner.scratch_error())?;
            }
            folders.push((moved.clone(), moved));
        }
        let directory = self.moved(&self.root, &top);
        fs::create_dir_all(&directory).map_err(runner.scratch_error())?;
        let code = Code { folders, directory: Some(directory), foreign: Some(self.repository.top.clone()) };
        Ok(Revision { commit, code, top, _folder: folder })
    }

    /// With uncommitted work.
    pub fn working_tree(&self, runner: &Runner) -> Result<Revision, RunError> {
        let commit = self.repository.resolve("HEAD").map_err(RunError::Usage)?;
        self.revision(runner, commit.clone(), |top| {
            self.repository.lend(&commit, top)?;
            let mut folders = [&self.repository.top].into_iter().chain(self.own_checks());
            folders
                .try_for_each(|own| copy_working_tree(own, &self.results, &self.moved(own, top)))
                .map_err(|cause| cause.to_string())
        })
    }

    pub fn commit(&self, runner: &Runner, commit: &str) -> Result<Revision, RunError> {
        self.revision(runner, commit.into(), |top| self.repository.check_out(commit, top))
    }

    /// The folders of checks that hold none of the code under test, so that all in them may be the head's.
    fn own_checks(&self) -> impl Iterator<Item = &PathBuf> {
        let holds_code =
            |folder: &Path| self.install.iter().chain([&self.root]).any(|own| own.starts_with(folder));
        self.checks.iter().filter(move |own| own.starts_with(&self.repository.top) && !holds_code(own))
    }

    /// Puts the head's checks, with the files beside them, in the place of the base's own.
    pub fn give_checks(&self, head: &Revision, base: &Revision) -> std::io::Result<()> {
        self.own_checks().try_for_each(|own| {
            let (from, to) = (self.moved(own, &head.top), self.moved(own, &base.top));
            _ = fs::remove_dir_all(&to);
            copy_working_tree(&from, &self.results, &to)
        })
    }

    /// Where a revision has a path of the working tree.
    pub fn in_revision(&self, path: &Path, revision: &Revision) -> PathBuf {
        self.moved(path, &revision.top)
    }

    /// The head's scenario with its scripts in a revision's copy, so that what they find around them is that revision's.
    pub(crate) fn placed(&self, scenario: &Scenario, head: &Revision, revision: &Revision) -> Scenario {
        let (layout, head, top) = (self.clone(), head.top.clone(), revision.top.clone());
        scenario.clone().with_cases(move |case| {
            if let Work::Script(script) = &mut case.work
                && let Some(path) = &mut script.path
            {
                let own = fs::canonicalize(&*path).unwrap_or(path.clone());
                *path =
                    own.strip_prefix(&head).map_or_else(|_| layout.moved(&own, &top), |rest| top.join(rest));
            }
        })
    }
}
