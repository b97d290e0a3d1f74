//! From the runners' files to a commit.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{OUTGOING, capture, tell_github};
use crate::Outcome;
use crate::build::succeeds;

/// A step summary holds 1 MiB.
const SUMMARY_BYTES: usize = 1_000_000;

/// Copies each `<machine>/<run>.jsonl` into `results`. Nothing that is there is replaced.
pub fn merge() -> Outcome {
    let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut copied = 0;
    for machine in list(OUTGOING.as_ref()) {
        let folder = Path::new("results").join(machine.file_name());
        for file in list(&machine.path())
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"))
        {
            let copy = folder.join(file.file_name());
            if !copy.exists() {
                fs::create_dir_all(&folder)
                    .and_then(|()| fs::copy(file.path(), &copy))
                    .map_err(|cause| format!("cannot write {}: {cause}", copy.display()))?;
                copied += 1;
            }
        }
    }
    eprintln!("merged {copied} runs");
    Ok(())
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
