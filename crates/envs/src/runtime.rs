//! The environment that holds one release of a runtime other than torch.

use jiff::{SignedDuration, Timestamp};

use crate::store::digest;
use crate::{EnvError, Envs, Pin, Python, Version, uv, wheels};

/// It sends telemetry as OpenVINO is imported, and OpenVINO works without it.
const NEVER: &str = "openvino-telemetry";
/// Old releases set no upper limit on NumPy, and do not import beside a much later one.
const COMPANIONS_WITHIN: SignedDuration = SignedDuration::from_hours(90 * 24);

/// What a runtime is installed as.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Runtime {
    /// The packages that share its version, the first of which is asked for the newest. Each may have extras.
    pub own: Vec<&'static str>,
    /// What the worker needs beside them.
    pub beside: Vec<&'static str>,
}

fn name(requirement: &str) -> &str {
    requirement.split('[').next().unwrap_or(requirement)
}

impl Runtime {
    pub fn lead(&self) -> &'static str {
        name(self.own[0])
    }

    /// Whether a release of this package chooses the environment.
    pub fn is_own(&self, package: &str) -> bool {
        self.own.iter().any(|own| name(own) == package)
    }
}

impl Envs {
    /// At `version`, or else the newest.
    #[doc(hidden)]
    pub fn runtime(&self, runtime: &Runtime, version: Option<&Version>) -> Result<Python, EnvError> {
        let lead = runtime.lead();
        let failed = |why| EnvError::Install { what: lead.into(), why };
        let chosen = match version {
            Some(version) => Pin { package: lead.into(), version: version.clone() },
            None => {
                let ask = || self.newest_of(lead).map(|pin| pin.to_string()).map_err(failed);
                self.remembered(&["newest", lead], |_| true, ask)?.parse().map_err(failed)?
            }
        };
        let own = runtime.own.iter().map(|own| format!("{own}=={}", chosen.version));
        let requirements = Vec::from_iter(own.chain(runtime.beside.iter().map(|&own| own.into()))).join("\n");
        let name = format!("envs/{lead}-{}-{}", chosen.version, digest(&[&requirements]));
        let is_new = !self.root.join(&name).exists();
        let lease = self.lease(&name, |folder| {
            (self.tell)(&format!("installing {chosen}; this is done once"));
            let failed = |why| EnvError::Install { what: chosen.to_string(), why };
            self.make_venv(
                folder,
                &self.pythons_for(lead, wheels::DEFAULT, &chosen.to_string()).map_err(failed)?,
            )?;
            let pip = |args: &[&str]| {
                let args = ["pip"].iter().chain(args).map(Into::into);
                self.uv(args.chain(["--python".into(), folder.as_os_str().to_owned()]))
            };
            let install = ["install", "--only-binary=:all:", "-r", "-"];
            let of_its_day = self.day_after(&chosen).map(|day| pip(&[&install[..], &[&day]].concat()));
            if of_its_day.transpose()?.is_none_or(|install| uv::run(&install, &requirements).is_err()) {
                uv::run(&pip(&install)?, &requirements).map_err(failed)?;
            }
            uv::run(&pip(&["uninstall", NEVER])?, "").map_err(failed)?;
            Ok(chosen.to_string())
        })?;
        if is_new {
            self.keep_under_cap();
        }
        Ok(Python::managed(lease))
    }

    /// uv's flag for the packages of an old release's own time.
    fn day_after(&self, pin: &Pin) -> Option<String> {
        let releases = self.releases(&pin.package).ok()?;
        let uploaded = releases.into_iter().find(|release| release.version == pin.version)?.uploaded?;
        let day = uploaded.checked_add(COMPANIONS_WITHIN).ok().filter(|day| *day < Timestamp::now())?;
        Some(format!("--exclude-newer={day}"))
    }
}
