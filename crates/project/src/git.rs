//! Reads a git repository. Nothing here writes to it: not to its index, its references or its objects.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// What a hook or a wrapper may have set, and what would lead a command back to the user's repository.
const INHERITED: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

#[derive(Debug, Clone)]
pub struct Repository {
    /// Of its working tree.
    pub top: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub hash: String,
    pub subject: String,
}

/// Its output, or else its complaint.
fn git(
    folder: &Path,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    input: &str,
) -> Result<String, String> {
    let settings =
        ["--no-optional-locks", "-c", "core.hooksPath=", "-c", "core.fsmonitor=false"].map(Into::into);
    let command =
        duct::cmd("git", settings.into_iter().chain(args.into_iter().map(|own| own.as_ref().to_owned())));
    let command = INHERITED.iter().fold(command, |command, name| command.env_remove(name));
    let done = command.dir(folder).stdin_bytes(input).stdout_capture().stderr_capture().unchecked().run();
    let done = done.map_err(|cause| format!("cannot run git ({cause}); install it"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if done.status.success() { Ok(text(&done.stdout)) } else { Err(text(&done.stderr)) }
}

impl Repository {
    /// The one that holds `folder`.
    pub fn around(folder: &Path) -> Result<Self, String> {
        let top = git(folder, ["rev-parse", "--show-toplevel"], "")?;
        fs::canonicalize(top).map(|top| Self { top }).map_err(|cause| cause.to_string())
    }

    fn ask(&self, args: &[&str]) -> Result<String, String> {
        git(&self.top, args, "")
    }

    fn how_to_fetch(&self, name: &str) -> String {
        let branch = name.strip_prefix("origin/").unwrap_or(name);
        match self.ask(&["rev-parse", "--is-shallow-repository"]).as_deref() {
            Ok("true") if name.contains(['~', '^']) => {
                "This clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`".into()
            }
            Ok("true") => format!(
                "This clone is shallow: run `git fetch --depth=1 origin {branch}` and name FETCH_HEAD, or give actions/checkout `fetch-depth: 0`"
            ),
            _ => "Check its spelling, or run `git fetch`; a remote branch is called origin/NAME".into(),
        }
    }

    /// The full hash of a commit.
    pub fn resolve(&self, name: &str) -> Result<String, String> {
        self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
            .map_err(|_| format!("this repository has no commit `{name}`. {}", self.how_to_fetch(name)))
    }

    /// `first`, and the commits that lead from it to `last` along first parents.
    pub fn between(&self, first: &str, last: &str) -> Result<Vec<Commit>, String> {
        let (from, to) = (self.resolve(first)?, self.resolve(last)?);
        if from == to || self.ask(&["merge-base", "--is-ancestor", &from, &to]).is_err() {
            let is_shallow =
                self.ask(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|own| own == "true");
            let remedy = if is_shallow {
                "this clone is shallow, so run `git fetch --unshallow`"
            } else {
                "write OLDER..NEWER"
            };
            return Err(format!("`{first}` does not come before `{last}`; {remedy}"));
        }
        let log =
            |more: &[&str]| self.ask(&[&["log", "--no-show-signature", "--format=%H %s"], more].concat());
        let lines = log(&["-1", &from])?
            + "\n"
            + &log(&["--reverse", "--first-parent", "--ancestry-path", &format!("{from}..{to}")])?;
        let commit = |line: &str| {
            let (hash, subject) = line.split_once(' ').unwrap_or((line, ""));
            Commit { hash: hash.into(), subject: subject.into() }
        };
        Ok(lines.lines().map(commit).collect())
    }

    /// Whether the working tree differs from its commit, anywhere but under `apart`.
    pub fn has_changes(&self, apart: &Path) -> bool {
        let apart = apart.strip_prefix(&self.top).ok().filter(|own| !own.as_os_str().is_empty());
        let apart = apart.map(|own| format!(":(exclude,literal){}", own.display()));
        let args = ["status", "--porcelain", "--", ".", ":(exclude,glob)**/__pycache__/**"];
        git(&self.top, args.into_iter().chain(apart.as_deref()), "").is_ok_and(|changes| !changes.is_empty())
    }

    /// Under `folder`, what git tracks or would offer to, each from `folder`. A submodule is one entry.
    pub(crate) fn files(folder: &Path) -> Result<Vec<PathBuf>, String> {
        let listed = git(folder, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], "")?;
        Ok(listed.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Makes the empty folder `into` a repository that borrows this one's objects and has its tags, from which a build
    /// may take its version. It is at `commit`, and has no files yet.
    pub fn lend(&self, commit: &str, into: &Path) -> Result<(), String> {
        let own = |name: &str| self.ask(&["rev-parse", "--git-path", name]).map(|path| self.top.join(path));
        let format = format!("--object-format={}", self.ask(&["rev-parse", "--show-object-format"])?);
        git(into, ["init", "--quiet", "--template=", &format], "")?;
        let (objects, failed) = (own("objects")?, |cause: std::io::Error| cause.to_string());
        fs::write(into.join(".git/objects/info/alternates"), objects.as_os_str().as_encoded_bytes())
            .map_err(failed)?;
        if let Ok(shallow) = fs::read(own("shallow")?) {
            fs::write(into.join(".git/shallow"), shallow).map_err(failed)?;
        }
        git(into, ["config", "lfs.storage", &own("lfs")?.to_string_lossy()], "")?;
        let tags = self.ask(&["for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags"])?;
        git(
            into,
            ["update-ref", "--stdin"],
            &String::from_iter(tags.lines().map(|line| format!("{line}\n"))),
        )?;
        git(into, ["update-ref", "--no-deref", "HEAD", commit], "")?;
        git(into, ["read-tree", "HEAD"], "").map(drop)
    }

    /// The same with the commit's files, and those of the submodules that the user has fetched.
    pub fn check_out(&self, commit: &str, into: &Path) -> Result<(), String> {
        self.lend(commit, into)?;
        git(into, ["checkout-index", "--all"], "")?;
        for entry in self.ask(&["ls-tree", "-rz", commit])?.split_terminator('\0') {
            if let Some((hash, path)) =
                entry.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t'))
                && self.top.join(path).join(".git").exists()
            {
                Self { top: self.top.join(path) }
                    .check_out(hash, &into.join(path))
                    .map_err(|why| format!("its submodule {path}: {why}"))?;
            }
        }
        Ok(())
    }
}
