use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use faultline_envs::{EnvError, Envs, Python};
use faultline_oracle::Cache;
use faultline_process::Scratch;
use faultline_record::{Case, Framework, Scrubber};
use tempfile::TempDir;

use crate::launch::{Launch, Server};
use crate::{Options, Progress, RunError, Target};

/// Everything that cases share: environments, fork servers, references and scratch space.
pub struct Runner {
    pub options: Options,
    pub envs: Envs,
    pub(crate) progress: Rc<dyn Progress>,
    pub(crate) scrubber: Scrubber,
    pub(crate) servers: Vec<Server>,
    /// The ways to start Python that end in threads, after which it cannot fork.
    pub(crate) unforkable: Vec<Launch>,
    /// Each target with more packages, by the target and the packages.
    pub(crate) equipped: HashMap<String, Result<Target, String>>,
    /// The folder for what the cases of the current run leave.
    pub(crate) attachments: Option<PathBuf>,
    pub(crate) references: Cache,
    /// Work that has been done in this run, by its target and hash. Cells share their f32 controls.
    pub(crate) done: HashMap<String, Case>,
    /// The program of each framework whose worker is Python's.
    pub(crate) python_workers: HashMap<Framework, PathBuf>,
    scratch: Scratch,
}

impl Runner {
    pub fn open(options: Options, progress: Rc<dyn Progress>) -> Result<Self, RunError> {
        let failed = |cause| RunError::Scratch { path: options.cache.clone(), cause };
        faultline_envs::cache_cap().map_err(RunError::Usage)?;
        let scratch = Scratch::new_in(&options.cache.join("scratch")).map_err(failed)?;
        let mut python_workers = HashMap::new();
        for adapter in faultline_adapters::ALL {
            if let Some(worker) = adapter.python() {
                let program = worker.install(&options.cache.join("workers")).map_err(failed)?;
                python_workers.insert(adapter.backends()[0].framework(), program);
            }
        }
        let listener = progress.clone();
        let envs = Envs::new(options.cache.clone(), move |text| listener.note(text));
        let (scrubber, references) = (Scrubber::of_this_process(), Cache::default());
        let runner = Self {
            options,
            envs,
            progress,
            scrubber,
            servers: Vec::new(),
            unforkable: Vec::new(),
            equipped: HashMap::new(),
            attachments: None,
            references,
            done: HashMap::new(),
            python_workers,
            scratch,
        };
        runner.check_python().and_then(|()| runner.check_pins()).map(|()| runner)
    }

    fn check_python(&self) -> Result<(), RunError> {
        match &self.options.python {
            Some(path) if Python::own(path).is_none() => Err(RunError::Usage(format!(
                "there is no Python at {}; give --python an interpreter, or the folder of a virtual environment",
                path.display()
            ))),
            _ => Ok(()),
        }
    }

    fn check_pins(&self) -> Result<(), RunError> {
        let pins = &self.options.pins;
        for pin in pins {
            let refuse = |why: String| Err(RunError::Usage(format!("--with {pin}: {why}")));
            if let Some(other) =
                pins.iter().find(|other| other.package == pin.package && other.version != pin.version)
            {
                return refuse(format!("{other} is asked for too; run once for each"));
            }
            if faultline_adapters::is_linked(&pin.package) {
                return refuse(format!(
                    "--with takes Python packages. {} is linked in: change its version in Cargo.toml",
                    pin.package
                ));
            }
            if self.options.python.is_some() && Envs::is_base(pin) {
                return refuse(
                    "--python brings its own torch, and is never changed; leave out one of the two".into(),
                );
            }
            self.check_release(pin)?;
        }
        Ok(())
    }

    /// With no index to ask it passes, since the cache may have the release all the same.
    #[doc(hidden)]
    pub fn check_release(&self, pin: &faultline_envs::Pin) -> Result<(), RunError> {
        self.envs.check(pin).err().filter(EnvError::is_usage).map_or(Ok(()), |error| Err(error.into()))
    }

    /// Ends the fork servers, which keep their environments' files open.
    pub fn rest(&mut self) {
        self.servers.clear();
        self.unforkable.clear();
        self.equipped.clear();
    }

    /// Lets work that this run has done be done again.
    #[doc(hidden)]
    pub fn forget(&mut self) {
        self.done.clear();
    }

    /// A new folder, which goes when it is dropped or the run is interrupted.
    pub fn folder(&self) -> Result<TempDir, RunError> {
        tempfile::tempdir_in(self.scratch.path()).map_err(self.scratch_error())
    }

    /// Names the cache folder as the place where something could not be written.
    pub fn scratch_error(&self) -> impl Fn(std::io::Error) -> RunError + use<> {
        let path = self.options.cache.clone();
        move |cause| RunError::Scratch { path: path.clone(), cause }
    }
}
