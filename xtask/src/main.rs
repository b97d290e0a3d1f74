//! The project's chores.
//!
//! - `cargo xtask test` runs the tests, and `cargo xtask bench` the benchmarks.
//! - `cargo xtask compat` proves that what worked with the last release still works.
//! - `cargo xtask corpus [NAME|FILE]...` checks exported scripts on their bad and good releases.
//! - `cargo xtask night STEP` is one step of the nightly workflow.
//! - `cargo xtask wheel --out DIR` builds the wheel for `pip`.
//! - Any other command goes to faultline, built with what this host can use.

mod build;
mod compat;
mod corpus;
mod night;
mod wheel;

use std::process::{Command, ExitCode};

/// Why a chore failed, and what to do about it.
type Outcome<T = ()> = Result<T, String>;

/// Becomes the command where that is possible, so that signals reach it.
fn hand_over(command: &mut Command) -> Outcome<ExitCode> {
    #[cfg(unix)]
    let ended: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    let ended = command.status();
    let status =
        ended.map_err(|cause| format!("cannot start {}: {cause}", command.get_program().display()))?;
    Ok(ExitCode::from(status.code().map_or(1, |code| code as u8)))
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let done = match args.first().and_then(|task| task.to_str()) {
        Some("test") => build::workspace().and_then(|built| {
            hand_over(build::cargo(&["test", "--no-fail-fast"]).args(built).args(&args[1..]))
        }),
        // The dev profile is optimised, and using it saves building candle and wgpu again.
        Some("bench") => build::workspace().and_then(|built| {
            let name = args.get(1).map_or("*".as_ref(), |name| name.as_os_str());
            hand_over(
                build::cargo(&["bench", "--profile", "dev"])
                    .args(built)
                    .arg("--bench")
                    .arg(name)
                    .arg("--")
                    .args(args.iter().skip(2)),
            )
        }),
        Some("compat") => compat::main(&args[1..]).map(|()| ExitCode::SUCCESS),
        Some("corpus") => corpus::check(&args[1..]).map(|()| ExitCode::SUCCESS),
        Some("wheel") => wheel::build(&args[1..]).map(|()| ExitCode::SUCCESS),
        Some("night") => night::step(args.get(1).and_then(|step| step.to_str()).unwrap_or_default())
            .map(|()| ExitCode::SUCCESS),
        _ => build::faultline().and_then(|faultline| hand_over(Command::new(faultline).args(&args))),
    };
    done.unwrap_or_else(|why| {
        eprintln!("error: {why}");
        ExitCode::from(3)
    })
}
