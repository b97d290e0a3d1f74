//! Giving a target the user's own code.

use std::path::PathBuf;

use faultline_envs::Overlay;

use crate::{RunError, Runner, Target};

/// The user's own code at one revision.
#[derive(Debug, Clone, Default)]
#[doc(hidden)]
pub struct Code {
    /// Each copy that is installed, with where it is imported from if it is no package.
    pub folders: Vec<(PathBuf, PathBuf)>,
    /// Where scripts run, if not in the current folder.
    pub directory: Option<PathBuf>,
    /// The user's working tree, if this is another revision than that. Nothing may be imported from it.
    pub foreign: Option<PathBuf>,
}

/// The same, as a worker gets it.
#[derive(Debug, Clone, Default)]
pub struct Installed {
    pub code: Code,
    pub paths: Vec<PathBuf>,
    pub requirements: Vec<String>,
    /// Keeps `paths` from being pruned.
    _built: Vec<Overlay>,
}

impl Runner {
    /// The same target with this code in the place of any that it had; or why that does not install.
    #[doc(hidden)]
    pub fn with_code(&mut self, target: &Target, code: &Code) -> Result<Result<Target, String>, RunError> {
        let mut target = target.clone();
        if let Err(why) = self.install(&mut target, code) {
            return Ok(Err(why));
        }
        Ok(self.lay_over(&mut target, &[])?.map(|()| target).map_err(|why| self.scrubber.clean(&why)))
    }

    pub(crate) fn install(&self, target: &mut Target, code: &Code) -> Result<(), String> {
        let Some(python) = &target.python else { return Ok(()) };
        let mut own = Installed { code: code.clone(), ..Installed::default() };
        for (copy, plain) in &code.folders {
            let local =
                self.envs.local(python, copy).map_err(|error| self.scrubber.clean(&error.to_string()))?;
            own.paths.push(local.built.as_ref().map_or(plain.clone(), |built| built.folder().into()));
            own.requirements.extend(local.requirements);
            own._built.extend(local.built);
        }
        target.own = own;
        Ok(())
    }
}
