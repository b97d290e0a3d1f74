//! The release's own files, from git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use toml::{Table, Value};

use super::{Subject, at, built, cargo, entries, printed, read, root, write};
use crate::Outcome;

/// The release lies one level below its workspace's manifest. cargo tells packages apart by their
/// paths from there, and would otherwise take the release's for today's in the shared target folder.
const BELOW: &str = "release";

#[derive(Debug)]
pub struct Release {
    pub commit: String,
    /// Holds the release, and whatever the checks write.
    pub workspace: PathBuf,
    pub files: PathBuf,
}

pub fn manifest(folder: &Path) -> Outcome<Table> {
    let path = folder.join("Cargo.toml");
    read(&path)?.parse().map_err(|cause| format!("{}: {cause}", path.display()))
}

impl Release {
    pub fn unpack(repository: &Path, commit: &str, workspace: &Path) -> Outcome<Self> {
        let git = |args: &[&str]| printed(Command::new("git").current_dir(repository).args(args));
        let commit = git(&["rev-parse", "--verify", &format!("{commit}^{{commit}}")]).map_err(|why| {
            format!(
                "this checkout does not have the release {commit}. In a shallow clone run `git fetch --unshallow`, \
                 and in a workflow give actions/checkout `fetch-depth: 0`.\n{why}"
            )
        })?;
        let (commit, files) = (commit.trim().to_owned(), workspace.join(BELOW));
        _ = fs::remove_dir_all(workspace);
        fs::create_dir_all(&files).map_err(at(&files))?;
        let archive = workspace.join("release.tar");
        git(&["archive", "--output", &archive.to_string_lossy(), &commit])?;
        // With the commit's own times, cargo would take what it built of another release for fresh.
        printed(Command::new("tar").arg("--touch").arg("-xf").arg(&archive).current_dir(&files))?;
        Ok(Self { commit, workspace: workspace.into(), files })
    }

    pub fn crates(&self) -> Vec<PathBuf> {
        let all = ["crates", "scenarios"].into_iter().flat_map(|folder| entries(&self.files.join(folder)));
        all.filter(|folder| folder.join("Cargo.toml").exists()).collect()
    }

    /// Makes a workspace of `members`. What they take from the release's workspace by path, they get
    /// from the tree `libraries`, and all else at the versions of its lock file.
    pub fn gather_into_workspace(&self, members: &[PathBuf], libraries: &Path) -> Outcome {
        let (mut own, theirs) = (manifest(&self.files)?, manifest(libraries)?);
        let text = |path: &Path| Value::from(path.to_string_lossy().into_owned());
        own["workspace"]["members"] = Value::Array(members.iter().map(|member| text(member)).collect());
        for (name, dependency) in own["workspace"]["dependencies"].as_table_mut().into_iter().flatten() {
            let same = theirs["workspace"]["dependencies"].get(name);
            if let Some(path) = same.and_then(|same| same.get("path")?.as_str()) {
                *dependency = Table::from_iter([("path".into(), text(&libraries.join(path)))]).into();
            } else if let Some(same) = same {
                *dependency = same.clone();
            } else if dependency.get("path").is_some() {
                return Err(format!("  the crate {name} is gone"));
            }
        }
        own.extend(theirs.get("profile").map(|profile| ("profile".into(), profile.clone())));
        write(&self.workspace.join("Cargo.toml"), &own.to_string())?;
        write(&self.workspace.join("Cargo.lock"), &read(&libraries.join("Cargo.lock"))?)?;
        // cargo would take the nearest workspace, which is the release's own.
        for member in members {
            let mut manifest = manifest(member)?;
            manifest["package"]
                .as_table_mut()
                .map(|package| package.insert("workspace".into(), text(&self.workspace)));
            write(&member.join("Cargo.toml"), &manifest.to_string())?;
        }
        Ok(())
    }

    /// Builds the release as it was.
    pub(super) fn build(&self, faultline: Option<PathBuf>) -> Outcome<Subject> {
        let example = read(&root().join("xtask/examples/opened.rs"))?;
        write(&self.files.join("crates/casefile/examples/released_opened.rs"), &example)?;
        self.gather_into_workspace(&self.crates(), &self.files)?;
        let mut build = cargo(&self.workspace, &["build", "--workspace", "--example", "released_opened"]);
        printed(build.args(faultline.is_none().then_some("--bins")))?;
        Ok(Subject {
            workspace: self.workspace.clone(),
            faultline: faultline.unwrap_or(built().join("faultline")),
            opened: built().join("examples/released_opened"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_without_the_release_is_told_how_to_get_it() {
        let folder = tempfile::tempdir().unwrap();
        duct::cmd!("git", "init", "--quiet", folder.path()).run().unwrap();
        let why = Release::unpack(folder.path(), &"1".repeat(40), &folder.path().join("compat")).unwrap_err();
        assert!(why.contains("git fetch --unshallow") && why.contains("fetch-depth: 0"), "{why}");
    }
}
