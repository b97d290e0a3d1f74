//! Giving a target its Python packages.

use std::collections::BTreeMap;

use faultline_envs::{Envs, Pin};
use faultline_protocol::{Job, Task};

use crate::limits::Limits;
use crate::observed::Ending;
use crate::{RunError, Runner, Target};

/// Imports the first top-level module of the package that `PACKAGE` names.
const IMPORT: &str = include_str!("import_package.py");

impl Runner {
    /// Gives a target the pinned packages, and the newest of `more` that suits its torch.
    pub(crate) fn lay_over(
        &mut self,
        target: &mut Target,
        more: &[String],
    ) -> Result<Result<(), String>, RunError> {
        let Some(python) = target.python.clone() else { return Ok(Ok(())) };
        let backend = target.device.backend;
        // What is pinned for torch's sake could bring all of torch into another runtime's environment.
        let is_laid = |pin: &&Pin| match target.adapter.runs_torch() {
            true => !Envs::is_base(pin),
            false if python.is_managed() && faultline_adapters::is_base(backend, &pin.package) => false,
            false => more.contains(&pin.package) || self.envs.installed(&python, &pin.package).is_some(),
        };
        let pins: Vec<Pin> = self.options.pins.iter().filter(is_laid).cloned().collect();
        // The package whose releases are searched may be the one that brings the device.
        let searched = self.searched_overlay().filter(|package| {
            faultline_adapters::is_plug_in(target.device.backend) && !more.contains(package)
        });
        let unpinned =
            more.iter().chain(&searched).filter(|&package| pins.iter().all(|pin| pin.package != *package));
        target.packages =
            pins.iter().map(|pin| pin.package.clone()).chain(unpinned.clone().cloned()).collect();
        // The user's own environment is tried as it is, apart from what --with names.
        let wanted: Vec<String> = pins
            .iter()
            .map(ToString::to_string)
            .chain(unpinned.filter(|_| python.is_managed()).cloned())
            .chain(
                target
                    .own
                    .requirements
                    .iter()
                    .filter(|own| !python.is_managed() || !more.contains(own))
                    .cloned(),
            )
            .collect();
        if wanted.is_empty() {
            return Ok(Ok(()));
        }
        let lay = if target.newest_packages { Envs::overlay } else { Envs::fitting_overlay };
        match lay(&self.envs, &python, &wanted) {
            Ok(overlay) => target.overlays = overlay.into_iter().collect(),
            Err(error) => return Ok(Err(error.to_string())),
        }
        for pin in &pins {
            if !self.imports(target, &pin.package)?
                && let Ok(older) = self.with_companions(target, pin, false)
            {
                self.progress.note(&format!(
                    "{pin} does not import beside today's packages, and gets those of its own day"
                ));
                *target = Target { chosen: target.chosen, ..older };
                // What the user has pinned comes before any companion.
                let own = pins
                    .iter()
                    .filter(|other| *other != pin)
                    .filter_map(|other| self.envs.release(&python, other).ok());
                target.overlays.splice(0..0, own);
            }
        }
        Ok(Ok(()))
    }

    fn imports(&mut self, target: &Target, package: &str) -> Result<bool, RunError> {
        let folder = self.folder()?;
        let path = folder.path().join("import_package.py");
        std::fs::write(&path, IMPORT.replace("PACKAGE", package)).map_err(self.scratch_error())?;
        let job = Job::new(target.device.backend, Task::Script { path, dtype: None }, folder.path().into());
        Ok(self.attempt(target, job, &BTreeMap::new(), true, Limits::new(&self.options, None, None))?.ending
            == Ending::Finished)
    }

    /// The same target with a scenario's Python packages, or why it cannot have them.
    pub fn with_packages(
        &mut self,
        target: &Target,
        packages: &[String],
    ) -> Result<Result<Target, String>, RunError> {
        let mut target = target.clone();
        if target.python.is_none() || packages.iter().all(|package| target.packages.contains(package)) {
            return Ok(Ok(target));
        }
        let key = format!("{target:?} {packages:?}");
        if let Some(known) = self.equipped.get(&key) {
            return Ok(known.clone());
        }
        // What was laid over it for a search of releases stays on top.
        let chosen: Vec<_> = target.overlays.drain(..target.chosen).collect();
        let laid = self.lay_over(&mut target, packages)?;
        target.overlays.splice(0..0, chosen);
        let probed = match laid {
            Ok(()) => self.probe(target)?.0,
            Err(why) => Err(why),
        };
        let probed = probed.map_err(|why| self.scrubber.clean(&why));
        Ok(self.equipped.entry(key).or_insert(probed).clone())
    }

    /// Installs these releases on another thread, so that [`Self::with_release`] finds them ready.
    pub fn prefetch(&self, target: &Target, pins: Vec<Pin>) {
        let (cache, python) = (self.options.cache.clone(), target.python.clone());
        std::thread::spawn(move || {
            let envs = Envs::new(cache, |_| {});
            python.iter().for_each(|python| pins.iter().for_each(|pin| _ = envs.release(python, pin)));
        });
    }

    /// The same target with one release laid over all that it has.
    pub fn with_release(&self, target: &Target, pin: &Pin) -> Result<Target, String> {
        let python = target.python.as_ref().ok_or("this backend has no Python packages")?;
        let mut target = target.clone();
        target.overlays.insert(
            0,
            self.envs.release(python, pin).map_err(|error| self.scrubber.clean(&error.to_string()))?,
        );
        target.chosen += 1;
        target.device.packages.insert(pin.package.clone(), pin.version.to_string());
        Ok(target)
    }

    /// The same target with the dependencies that `pin` had on its own day. `compiled` includes NumPy.
    pub fn with_companions(&self, target: &Target, pin: &Pin, compiled: bool) -> Result<Target, String> {
        let python = target.python.as_ref().ok_or("this backend has no Python packages")?;
        let releases = self.envs.releases(&pin.package).map_err(|error| error.to_string())?;
        let uploaded = releases
            .iter()
            .find(|release| release.version == pin.version)
            .and_then(|release| release.uploaded);
        let companions =
            self.envs.companions(python, pin, uploaded.ok_or("the index gives no dates")?, compiled);
        let mut target = target.clone();
        target.overlays.insert(0, companions.map_err(|error| self.scrubber.clean(&error.to_string()))?);
        target.chosen += 1;
        Ok(target)
    }
}
