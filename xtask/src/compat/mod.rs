//! Proves that what worked with the last release still works. `docs/install.md` describes it.
//!
//! `xtask/released/` holds the release's commit, and the facts that `compat freeze` gathered from it.
//! The same facts are gathered from the working tree, and none may be missing.

mod api;
mod callers;
mod commands;
mod facts;
mod fields;
mod release;
mod stored;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use facts::Facts;
use release::Release;

use crate::Outcome;

/// A tree whose facts are gathered: the working tree, or the release itself.
struct Subject {
    /// The folder of its workspace's manifest.
    workspace: PathBuf,
    faultline: PathBuf,
    /// `examples/opened.rs`, built against its crates.
    opened: PathBuf,
}

/// Its last argument is what the release had, and is empty while that is being frozen.
type Gather = fn(&Subject, &Release, &Facts) -> Outcome<Facts>;

const PARTS: [(&str, Gather); 4] = [
    ("commands", commands::gather),
    ("fields", fields::gather),
    ("stored", stored::gather),
    ("api", api::gather),
];
const CALLERS: &str = "callers";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// Where this program was built, as in `target/debug`.
fn built() -> PathBuf {
    std::env::current_exe().unwrap_or_default().parent().map(Path::to_owned).unwrap_or_default()
}

fn target() -> PathBuf {
    built().parent().map(Path::to_owned).unwrap_or_default()
}

fn frozen(name: &str) -> PathBuf {
    root().join("xtask/released").join(name)
}

fn at(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |cause| format!("{}: {cause}", path.display())
}

fn read(path: &Path) -> Outcome<String> {
    fs::read_to_string(path).map_err(at(path))
}

fn write(path: &Path, text: &str) -> Outcome {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text)).map_err(at(path))
}

/// What a folder holds, in the order of the names. One that is not there holds nothing.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|one| one.path()).collect();
    paths.sort();
    paths
}

fn output(command: &mut Command) -> Outcome<Output> {
    command.output().map_err(|cause| format!("cannot start {}: {cause}", command.get_program().display()))
}

/// The standard output of a command that has to succeed.
fn printed(command: &mut Command) -> Outcome<String> {
    let output = output(command)?;
    if !output.status.success() {
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// cargo in another workspace, with this one's target folder.
fn cargo(workspace: &Path, args: &[&str]) -> Command {
    let mut command = crate::build::cargo(args);
    command.current_dir(workspace).env("CARGO_TARGET_DIR", target());
    command
}

pub fn main(args: &[OsString]) -> Outcome {
    if !cfg!(target_os = "linux") {
        return Err("the release's facts are those of its Linux build; run this on Linux".into());
    }
    let names: Vec<&str> = PARTS.iter().map(|(name, _)| *name).chain([CALLERS]).collect();
    match &args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect::<Vec<_>>()[..] {
        ["freeze", commit] => freeze(commit),
        [] => check(&names),
        chosen if chosen.iter().all(|name| names.contains(name)) => check(chosen),
        _ => Err(format!("write `compat freeze COMMIT`, or `compat` and any of: {}", names.join(", "))),
    }
}

fn check(chosen: &[&str]) -> Outcome {
    let release = Release::unpack(root(), read(&frozen("commit"))?.trim(), &target().join("compat"))?;
    let (faultline, opened) = (crate::build::faultline()?, built().join("examples/opened"));
    let today = Subject { workspace: root().into(), faultline, opened };
    let mut broken = Vec::new();
    let mut tell = |name, start: Instant, outcome: Outcome<String>| match outcome {
        Ok(covered) => println!("{name}: {covered} ({} s)", start.elapsed().as_secs()),
        Err(why) => {
            println!("{name}: BROKEN\n{why}");
            broken.push(name);
        }
    };
    for (name, gather) in PARTS.into_iter().filter(|(name, _)| chosen.contains(name)) {
        let (start, released) = (Instant::now(), Facts::parse(&read(&frozen(&format!("{name}.tsv")))?));
        tell(name, start, gather(&today, &release, &released).and_then(|facts| facts.keep(&released)));
    }
    if chosen.contains(&CALLERS) {
        tell(CALLERS, Instant::now(), callers::check(&release));
    }
    if broken.is_empty() {
        return Ok(());
    }
    Err(format!(
        "this breaks what release {:.7} had: {}. Put that back, and add the new form beside it",
        release.commit,
        broken.join(", ")
    ))
}

/// Makes `commit` the release. `FAULTLINE_PROGRAM` saves building its program.
fn freeze(commit: &str) -> Outcome {
    let release = Release::unpack(root(), commit, &target().join("compat"))?;
    let subject = release.build(std::env::var_os("FAULTLINE_PROGRAM").map(PathBuf::from))?;
    let gathered = PARTS.map(|(_, gather)| gather(&subject, &release, &Facts::default()));
    for ((name, _), facts) in PARTS.iter().zip(gathered.into_iter().collect::<Outcome<Vec<_>>>()?) {
        write(&frozen(&format!("{name}.tsv")), &facts.to_string())?;
    }
    write(&frozen("commit"), &format!("{}\n", release.commit))
}
