//! Finding, fetching and running `uv`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use duct::Expression;
use faultline_process::Output;

use crate::{EnvError, Envs};

/// A torch with its GPU libraries is several gigabytes.
const LONGEST: Duration = Duration::from_secs(3600);

/// A program of a virtual environment.
pub fn in_venv(venv: &Path, program: &str) -> PathBuf {
    if cfg!(windows) {
        venv.join("Scripts").join(format!("{program}.exe"))
    } else {
        venv.join("bin").join(program)
    }
}

/// The output of a command that succeeds, or else the end of its complaint, on one line.
pub fn run(command: &Expression, input: &str) -> Result<Output, String> {
    let output = faultline_process::output(command, input, LONGEST).map_err(|cause| cause.to_string())?;
    if output.exit.code == Some(0) {
        return Ok(output);
    }
    let start =
        ["error:", "ERROR:", "×"].iter().filter_map(|mark| output.errors.find(mark)).min().unwrap_or(0);
    let words =
        output.errors[start..].split_whitespace().filter(|word| word.chars().any(|c| c.is_ascii_graphic()));
    let complaint = words.take(70).collect::<Vec<_>>().join(" ");
    Err(if complaint.is_empty() { output.exit.to_string() } else { complaint.trim_end_matches('.').into() })
}

impl Envs {
    /// `uv` with these arguments. Its downloads are kept in this cache, so that pruning frees them.
    pub(crate) fn uv(
        &self,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Expression, EnvError> {
        let uv = match self.uv.get() {
            Some(uv) => uv,
            None => {
                let found = self.find_uv()?;
                self.uv.get_or_init(|| found)
            }
        };
        std::fs::create_dir_all(&self.root).map_err(crate::error::at(&self.root))?;
        // The folder keeps the settings of whatever project the user stands in out of it.
        let command = duct::cmd(uv, args).dir(&self.root).env("UV_CACHE_DIR", self.root.join("downloads"));
        Ok(command
            .env("NO_COLOR", "1")
            .env("UV_NO_PROGRESS", "1")
            .env_remove("VIRTUAL_ENV")
            .env_remove("UV_PYTHON"))
    }

    pub(crate) fn find_uv(&self) -> Result<PathBuf, EnvError> {
        // An old uv cannot choose torch's wheels.
        let help = run(&duct::cmd!("uv", "pip", "install", "--help"), "");
        if help.is_ok_and(|help| help.lines.iter().any(|line| line.contains("--torch-backend"))) {
            // As a path, duct would look for it in the working folder only.
            if let Some(uv) = which::which("uv").ok().and_then(|uv| std::path::absolute(uv).ok()) {
                return Ok(uv);
            }
        }
        let private = self.lease("tools/uv", |folder| {
            (self.tell)("installing uv into a private environment");
            let make = |python: &str| run(&duct::cmd!(python, "-m", "venv", folder), "");
            make("python3").or_else(|why| {
                make("python")
                    .or_else(|_| make("py"))
                    .map_err(|_| EnvError::NoUv(format!("python3 -m venv: {why}")))
            })?;
            let install = duct::cmd!(
                in_venv(folder, "python"),
                "-m",
                "pip",
                "install",
                "--quiet",
                "--retries",
                "2",
                "uv"
            );
            run(&install, "").map_err(|why| EnvError::Install { what: "uv".into(), why })?;
            Ok(String::new())
        })?;
        Ok(in_venv(&private.folder, "uv"))
    }
}
