//! `new --run`: a draft on the report's release and on the newest.

use std::io::IsTerminal;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Context;
use faultline_draft::{Draft, Trial};
use faultline_record::{Line, Verdict};

use crate::status::Status;

/// The cells of `faultline run` that tell whether the bug is there. Its own messages say why the others do not.
fn trials(draft: &Draft, path: &Path, stack: &[String]) -> anyhow::Result<Vec<Trial>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["run", "--format=json"]).args(stack.iter().map(|pin| format!("--with={pin}")));
    let printed = command.arg("--").arg(path).stderr(Stdio::inherit()).output()?.stdout;
    let (mut found, mut packages, mut covered) = (Vec::new(), Default::default(), String::new());
    for line in printed.split(|&byte| byte == b'\n').filter_map(|line| Line::parse(line).ok()?) {
        match line {
            Line::Case(case) => (packages, covered) = (case.packages, case.detail),
            Line::Verdict(cell) if matches!(cell.verdict, Verdict::Reproduced | Verdict::NotReproduced) => {
                let trial = Trial::new(cell.backend, packages.clone(), cell.verdict == Verdict::Reproduced);
                let outcome = if trial.reproduced {
                    format!("fails: {}", cell.reason)
                } else {
                    format!("passes: {covered}")
                };
                crate::print(&format!(
                    "{} with {}: {outcome}\n",
                    cell.backend,
                    draft.pins(&trial).join(", ")
                ));
                found.push(trial);
            }
            Line::Verdict(cell) if cell.reason.ends_with("exited with 77") => {
                say!("{} cannot tell: the draft needs an `assert` in place of its last line", cell.backend);
            }
            Line::Verdict(cell) => say!("{} cannot tell: {}", cell.backend, cell.reason),
            _ => {}
        }
    }
    Ok(found)
}

pub fn run(draft: &Draft, path: &Path) -> anyhow::Result<Status> {
    if draft.extension != "py" {
        say!(
            "error: the report has no code to run. Write its steps in {}, and then: faultline run {0}",
            path.display()
        );
        return Ok(Status::CannotRun);
    }
    say!("\nThis is a stranger's code. It will run with your rights, and can read and change your files:\n");
    draft.text.lines().skip_while(|&line| line != "# ///").skip(1).for_each(|line| say!("    {line}"));
    if std::io::stdin().is_terminal() {
        say!("\nRun it? [y/N]");
        if !std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .is_some_and(|answer| answer.trim().to_lowercase().starts_with('y'))
        {
            say!("Nothing was run.");
            return Ok(Status::AsExpected);
        }
    }
    let mut all = Vec::new();
    for stack in draft.reported_stacks().into_iter().chain([Vec::new()]) {
        say!("\nWith {}:", if stack.is_empty() { "the newest releases".into() } else { stack.join(", ") });
        all.extend(trials(draft, path, &stack)?);
    }
    let Some(text) = draft.with_trials(&all) else {
        say!(
            "\n{}, so nothing shows yet that the draft can find the bug. It may need the report's device, another `symptom`, or an `assert` on the value that is wrong.",
            if all.is_empty() { "No run gave an answer" } else { "No run failed" }
        );
        return Ok(Status::of(all.is_empty(), false));
    };
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    say!(
        "\n{} now says where it fails. If that failure is the report's, delete `draft = true` to keep it.",
        path.display()
    );
    Ok(Status::AsExpected)
}
