//! `cargo xtask test` runs the tests. `cargo xtask COMMAND...` builds faultline with what this host
//! can use, and hands the command to it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn cargo(args: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).args(args);
    // What `cargo run` sets for this program. Build scripts watch some of it, and would run again.
    let own = |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.starts_with(start));
    env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(own))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}

/// candle's GPU feature, where the host has what it takes to build it.
fn gpu_feature() -> Option<&'static str> {
    let has = |tool, flag| succeeds(Command::new(tool).arg(flag).stdout(Stdio::null()).stderr(Stdio::null()));
    if cfg!(target_os = "macos") {
        return Some("faultline/metal");
    }
    (has("nvcc", "--version") && has("nvidia-smi", "-L")).then_some("faultline/cuda")
}

/// Where the build leaves faultline: beside this program.
fn program() -> PathBuf {
    env::current_exe().unwrap_or_default().with_file_name(format!("faultline{}", env::consts::EXE_SUFFIX))
}

/// Builds faultline, and returns the arguments with which that worked.
fn build() -> Option<Vec<&'static str>> {
    let plain = vec!["--workspace", "--exclude", "xtask"];
    if let Some(feature) = gpu_feature() {
        let with_gpu = [&plain[..], &["--features", feature]].concat();
        if succeeds(cargo(&["build"]).args(&with_gpu)) {
            return Some(with_gpu);
        }
        eprintln!("the feature {feature} does not build here; going on without it");
    }
    succeeds(cargo(&["build"]).args(&plain)).then_some(plain)
}

/// Becomes the command where that is possible, so that signals reach it.
fn hand_over(command: &mut Command) -> ExitCode {
    #[cfg(unix)]
    let ended: std::io::Result<std::process::ExitStatus> =
        Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    let ended = command.status();
    match ended {
        Ok(status) => ExitCode::from(status.code().map_or(1, |code| code as u8)),
        Err(cause) => {
            eprintln!("error: cannot start {}: {cause}", command.get_program().display());
            ExitCode::from(3)
        }
    }
}

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let Some(selection) = build() else { return ExitCode::from(3) };
    match args.first().and_then(|task| task.to_str()) {
        Some("test") => hand_over(cargo(&["test", "--no-fail-fast"]).args(selection).args(&args[1..])),
        _ => hand_over(Command::new(program()).args(args)),
    }
}
