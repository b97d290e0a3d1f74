//! The steps of `.github/workflows/nightly.yml`. They take their input from its variables.

mod fleet;
mod publish;
mod wait;

use std::fs::File;
use std::io::Write;
use std::process::Command;

use crate::Outcome;

/// Where a runner leaves its results, and where the publisher finds everyone's.
const OUTGOING: &str = "target/night";

pub fn step(name: &str) -> Outcome {
    match name {
        "plan" => fleet::plan(),
        "run" => fleet::run(),
        "sweep" => fleet::sweep(),
        "wait" => wait::for_the_runners(),
        "merge" => publish::merge(),
        "summary" => publish::summary(),
        "commit" => publish::commit(),
        _ => Err("the steps of a night are plan, run, sweep, wait, merge, summary and commit".into()),
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// Appends to the file that GitHub names in this variable, or prints outside GitHub.
fn tell_github(file: &str, text: &str) -> Outcome {
    match std::env::var_os(file) {
        Some(path) => File::options()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|mut file| writeln!(file, "{text}"))
            .map_err(|cause| format!("{file}: {cause}")),
        None => {
            println!("{text}");
            Ok(())
        }
    }
}

/// A command's exit status, and its standard output.
fn capture(command: &mut Command) -> Outcome<(i32, String)> {
    let output = command
        .stderr(std::process::Stdio::inherit())
        .output()
        .map_err(|cause| format!("cannot start {}: {cause}", command.get_program().display()))?;
    Ok((output.status.code().unwrap_or(-1), String::from_utf8_lossy(&output.stdout).into()))
}
