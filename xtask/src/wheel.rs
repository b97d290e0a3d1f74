//! Builds the wheel `faultline-ml`, with tools from the user's own package index.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Outcome;
use crate::build::succeeds;

/// zig links against this old a C library, whatever the host has.
const MANYLINUX: &str = "manylinux_2_17";

/// The folder of the programs in a virtual environment that has maturin.
fn tools(root: &Path) -> Outcome<PathBuf> {
    let home = root.join("target/tools/wheel");
    let programs = home.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let maturin = if cfg!(target_os = "linux") { "maturin[zig]>=1.9,<2" } else { "maturin>=1.9,<2" };
    let python = if cfg!(windows) { "python" } else { "python3" };
    let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", maturin];
    let works = succeeds(Command::new(python).args(["-m", "venv"]).arg(&home))
        && succeeds(Command::new(programs.join("python")).args(install));
    if works {
        Ok(programs)
    } else {
        Err(format!("cannot install maturin; this needs `{python}` with venv, and pip's index"))
    }
}

pub fn build(args: &[OsString]) -> Outcome {
    let out = match args {
        [flag, folder] if flag == "--out" => folder.into(),
        [one] if let Some(folder) = one.to_str().and_then(|own| own.strip_prefix("--out=")) => {
            PathBuf::from(folder)
        }
        _ => return Err("write: cargo xtask wheel --out DIR".into()),
    };
    let out = std::fs::create_dir_all(&out)
        .and_then(|()| std::path::absolute(&out))
        .map_err(|cause| format!("cannot make {}: {cause}", out.display()))?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let programs = tools(&root)?;
    // maturin finds zig through the first Python on the path.
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs.clone()].into_iter().chain(env::split_paths(&path)));
    let mut maturin = crate::build::in_checkout(programs.join("maturin").as_os_str());
    maturin.env("PATH", path.map_err(|cause| cause.to_string())?);
    maturin.args(["build", "--release", "--locked", "--out"]).arg(out);
    if cfg!(target_os = "linux") {
        maturin.args(["--zig", "--compatibility", MANYLINUX]);
    } else if cfg!(target_os = "macos") {
        maturin.args(["--features", "metal"]);
    }
    if succeeds(&mut maturin) { Ok(()) } else { Err("the wheel does not build".into()) }
}
