//! A few packages laid over an environment, without changing it.

use std::ffi::OsString;
use std::path::Path;

use crate::store::{Lease, digest};
use crate::{EnvError, Envs, Pin, Python, uv};

/// A folder to put first on `sys.path`.
#[derive(Debug, Clone)]
pub struct Overlay {
    lease: Lease,
    /// It hides a package of the environment, so it has to be in place before torch is imported.
    pub shadows: bool,
}

impl Overlay {
    pub fn folder(&self) -> &Path {
        &self.lease.folder
    }
}

/// Prints torch's version without the seconds that importing it takes.
const TORCH_VERSION: &str = "import importlib.metadata as m; print(m.version('torch'))";

impl Envs {
    /// What `python` lacks of `requirements` and their dependencies; `None` if it lacks nothing.
    /// Its torch is never replaced.
    pub fn overlay(&self, python: &Python, requirements: &[String]) -> Result<Option<Overlay>, EnvError> {
        let what = requirements.join(" ");
        let failed = |why| EnvError::Install { what: what.clone(), why };
        let install = |more: &[&str]| {
            let args = ["pip", "install", "-r", "-"].iter().chain(more).map(OsString::from);
            args.chain(["--python".into(), python.executable.clone().into()]).collect::<Vec<_>>()
        };
        let plan = || {
            let torch = uv::run(&duct::cmd!(&python.executable, "-B", "-c", TORCH_VERSION), "")
                .map(|output| output.lines)
                .unwrap_or_default();
            let held = torch.last().map(|version| format!("torch=={version}"));
            let wanted: Vec<String> = requirements.iter().cloned().chain(held).collect();
            Ok(uv::run(&self.uv(install(&["--dry-run"]))?, &wanted.join("\n")).map_err(failed)?.errors)
        };
        let interpreter = python.executable.to_string_lossy();
        // The user's own environment may have changed since the last run.
        let plan = if python.is_managed() {
            self.remembered(&[&interpreter, &what], |_| true, plan)?
        } else {
            plan()?
        };
        let changes = |sign: &str| {
            plan.lines()
                .filter_map(|line| line.trim().strip_prefix(sign)?.parse::<Pin>().ok())
                .map(|pin| pin.to_string())
                .collect::<Vec<_>>()
        };
        let added = changes("+ ").join("\n");
        if added.is_empty() {
            return Ok(None);
        }
        let name = format!("envs/overlay-{}", digest(&[&interpreter, &added]));
        if !self.is_built(&name) {
            (self.tell)(&format!("installing {what}"));
        }
        let lease = self.lease(&name, |folder| {
            let args = install(&["--no-deps", "--compile-bytecode"])
                .into_iter()
                .chain(["--target".into(), folder.into()]);
            uv::run(&self.uv(args)?, &added).map_err(failed)?;
            Ok(added.replace('\n', " "))
        })?;
        Ok(Some(Overlay { lease, shadows: !changes("- ").is_empty() }))
    }
}
