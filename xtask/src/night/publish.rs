//! From the runners' files to a commit.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{OUTGOING, capture, tell_github};
use crate::Outcome;
use crate::build::succeeds;

/// A step summary holds 1 MiB.
const SUMMARY_BYTES: usize = 1_000_000;

/// Of a file that a case left. The inputs of a saved op can be far larger, and stay in the artifact.
const LARGEST_ATTACHMENT: u64 = 4 << 20;

/// Copies the runners' files into `results`. Nothing that is there is replaced.
pub fn merge() -> Outcome {
    copy(OUTGOING.as_ref(), "results".as_ref()).map(|runs| eprintln!("merged {runs} runs"))
}

/// Returns the count of runs.
fn copy(from: &Path, to: &Path) -> Outcome<usize> {
    let mut runs = 0;
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let (Ok(facts), target) = (entry.metadata(), to.join(entry.file_name())) else { continue };
        let is_run = target.extension().is_some_and(|extension| extension == "jsonl");
        if facts.is_dir() {
            runs += copy(&entry.path(), &target)?;
        } else if facts.is_file() && !target.exists() && (is_run || facts.len() <= LARGEST_ATTACHMENT) {
            let copied = fs::create_dir_all(to).and_then(|()| fs::copy(entry.path(), &target));
            copied.map_err(|cause| format!("cannot write {}: {cause}", target.display()))?;
            runs += usize::from(is_run);
        }
    }
    Ok(runs)
}

pub fn summary() -> Outcome {
    let faultline = crate::build::faultline()?;
    let markdown = |command| {
        capture(Command::new(&faultline).args([command, "--format", "markdown"])).map(|(_, text)| text)
    };
    let mut text = format!("## News\n\n{}\n## Matrix\n\n{}", markdown("check")?, markdown("report")?);
    if text.len() > SUMMARY_BYTES {
        text.truncate(text.floor_char_boundary(SUMMARY_BYTES));
        text += "\n\nThe site has the rest.";
    }
    tell_github("GITHUB_STEP_SUMMARY", &text)
}

pub fn commit() -> Outcome {
    let author = [
        "-c",
        "user.name=github-actions[bot]",
        "-c",
        "user.email=41898282+github-actions[bot]@users.noreply.github.com",
    ];
    let git = |args: &[&str]| succeeds(Command::new("git").args(author).args(args));
    if git(&["add", "results"]) && git(&["diff", "--cached", "--quiet"]) {
        return Ok(());
    }
    // The branch may have moved during the night. New files conflict with nothing.
    let pushed = git(&["commit", "--quiet", "--message", "Record the night's results"])
        && (0..3).any(|_| git(&["pull", "--quiet", "--rebase"]) && git(&["push", "--quiet"]));
    if pushed { Ok(()) } else { Err("cannot push the results; let this workflow write to the branch".into()) }
}
