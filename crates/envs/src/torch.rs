//! The environment that holds one release of torch.

use std::path::{Path, PathBuf};

use pep440_rs::Version;

use crate::store::{Lease, digest};
use crate::{EnvError, Envs, Pin, Wheels, uv, wheels};

/// An interpreter with a framework.
#[derive(Debug, Clone)]
pub struct Python {
    pub executable: PathBuf,
    lease: Option<Lease>,
}

impl Python {
    /// The user's own environment, which is never changed. Takes an interpreter, its name on PATH,
    /// or the folder of a virtual environment.
    pub fn own(path: &Path) -> Option<Self> {
        let mut places = vec![path.to_owned(), uv::in_venv(path, "python"), path.join("python.exe")];
        if path.components().count() == 1 {
            let folders: Vec<PathBuf> =
                std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
            places.extend(
                folders
                    .iter()
                    .flat_map(|folder| [folder.join(path), folder.join(path).with_added_extension("exe")]),
            );
        }
        // Not `canonicalize`: following the link would leave the virtual environment.
        let executable = std::path::absolute(places.into_iter().find(|place| place.is_file())?).ok()?;
        Some(Self { executable, lease: None })
    }

    pub(crate) fn managed(lease: Lease) -> Self {
        Self { executable: uv::in_venv(&lease.folder, "python"), lease: Some(lease) }
    }

    /// Whether faultline built it.
    pub fn is_managed(&self) -> bool {
        self.lease.is_some()
    }
}

impl Envs {
    /// `pythons` is a range of versions.
    pub(crate) fn make_venv(&self, folder: &Path, pythons: &str) -> Result<(), EnvError> {
        let make = ["venv", "--no-project", "--allow-existing", "--python", pythons].map(Into::into);
        let made = uv::run(&self.uv(make.into_iter().chain([folder.as_os_str().to_owned()]))?, "");
        made.map(drop).map_err(|why| EnvError::Install { what: format!("Python {pythons}"), why })
    }

    /// Whether a pin chooses torch's environment itself, and is not laid over it.
    pub fn is_base(pin: &Pin) -> bool {
        ["torch", "torch-directml"].contains(&&*pin.package)
    }

    /// The environment for these wheels: at the release that `pins` name, or else the newest.
    pub fn torch(&self, wheels: Wheels, pins: &[Pin]) -> Result<Python, EnvError> {
        let base = pins.iter().filter(|pin| pin.package == "torch" || pin.package == wheels.lead());
        let mut wanted: Vec<String> = base.map(Pin::to_string).collect();
        if !pins.iter().any(|pin| pin.package == wheels.lead()) {
            wanted.push(wheels.lead().into());
        }
        let (source, chosen) = self.resolve(wheels, &wanted)?;
        let torch = if wheels == Wheels::DirectMl {
            Version::new([2, 4])
        } else {
            chosen.version.clone().without_local()
        };
        let mut requirements = vec![chosen.to_string(), wheels::numpy(&torch).into()];
        requirements.extend(
            wanted
                .iter()
                .filter(|wanted| wheels == Wheels::DirectMl && wanted.starts_with("torch=="))
                .cloned(),
        );
        let name = format!(
            "envs/{}-{}-{}",
            chosen.package,
            chosen.version,
            digest(&[&source, &requirements.join(" ")])
        );
        let is_new = !self.root.join(&name).exists();
        let lease = self.lease(&name, |folder| {
            (self.tell)(&format!("installing {chosen}; this is done once, and can take minutes and 5 GB"));
            let failed = |why| EnvError::Install { what: chosen.to_string(), why };
            let exact = [&wanted[..], &[chosen.to_string()]].concat().join("\n");
            self.make_venv(folder, &self.pythons_for(wheels.lead(), &source, &exact).map_err(failed)?)?;
            let install = ["pip", "install", "--only-binary=torch", "-r", "-", "--python"]
                .map(Into::into)
                .into_iter()
                .chain([folder.as_os_str().to_owned()]);
            let install = self.sourced(self.uv(install)?, &source).map_err(failed)?;
            uv::run(&install, &requirements.join("\n")).map_err(failed)?;
            // An index may lack it, and then only compiled cases do not run.
            _ = uv::run(&install, wheels::setuptools(&torch));
            Ok(format!("{chosen} ({source} wheels)"))
        })?;
        if is_new {
            self.keep_under_cap();
        }
        Ok(Python::managed(lease))
    }
}
