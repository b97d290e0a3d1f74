//! Building faultline with what this host can use.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Outcome;

pub fn cargo(args: &[&str]) -> Command {
    let mut command = in_checkout(&env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(args);
    command
}

/// For cargo, or a program that runs it.
pub fn in_checkout(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    // What `cargo run` sets for this program. Build scripts watch some of it, and would run again.
    let own = |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.starts_with(start));
    env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(own))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command
}

pub fn succeeds(command: &mut Command) -> bool {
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

/// Builds the workspace, and returns the arguments with which that worked.
pub fn workspace() -> Outcome<Vec<&'static str>> {
    // Windows cannot replace this program while it runs.
    let plain = if cfg!(windows) { vec!["--workspace", "--exclude", "xtask"] } else { vec!["--workspace"] };
    // Asking for the examples also turns on the features that the tests' own dependencies do.
    // Without it, the tests would build candle and wgpu a second time.
    let builds = |args: &[&str]| succeeds(cargo(&["build", "--bins", "--examples"]).args(args));
    if let Some(feature) = gpu_feature() {
        let with_gpu = [&plain[..], &["--features", feature]].concat();
        if builds(&with_gpu) {
            return Ok(with_gpu);
        }
        eprintln!("the feature {feature} does not build here; going on without it");
    }
    if builds(&plain) { Ok(plain) } else { Err("faultline does not build".into()) }
}

/// `FAULTLINE_PROGRAM`, or a new build.
pub fn faultline() -> Outcome<PathBuf> {
    if let Some(program) = env::var_os("FAULTLINE_PROGRAM") {
        return Ok(program.into());
    }
    workspace()?;
    Ok(env::current_exe().unwrap_or_default().with_file_name(format!("faultline{}", env::consts::EXE_SUFFIX)))
}
