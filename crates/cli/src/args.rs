//! The flags that mean the same in every command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use faultline_adapters::Named;
use faultline_envs::Pin;
use faultline_program::DType;
use faultline_project::{Project, Wanted};
pub use faultline_record::dtype_named as dtype;
use faultline_record::{Backend, Bytes};
use faultline_runner::{Options, Progress, Runner};

#[derive(Debug, clap::Args)]
pub struct Backends {
    /// A backend such as torch:cpu, torch:DEVICE for a plug-in's device, or a framework for all of its backends [default: those of torch, candle and wgpu]
    #[arg(long = "backend", value_name = "B", value_delimiter = ',', value_parser = faultline_adapters::named)]
    backends: Vec<Named>,
}

impl Backends {
    pub fn is_empty(&self) -> bool {
        self.backends.is_empty()
    }

    /// Those that were named one by one.
    pub fn required(&self) -> Vec<Backend> {
        let single = self.backends.iter().filter(|named| named.framework.is_none());
        single.flat_map(|named| &named.backends).copied().collect()
    }

    /// Those that were named, and of a whole framework or of everything, those among `usual`. A framework that runs
    /// only when it is named brings those of its backends that the host may have.
    pub fn chosen(&self, usual: &[Backend]) -> Vec<Backend> {
        let wanted = |backend: &Backend| {
            self.backends.is_empty() || self.backends.iter().any(|named| named.backends.contains(backend))
        };
        let on_request = self.backends.iter().flat_map(|named| named.backends.clone()).filter(|&own| {
            faultline_adapters::runs_only_when_named(own) && faultline_runner::impossible(own).is_none()
        });
        let chosen: BTreeSet<Backend> =
            usual.iter().copied().filter(wanted).chain(on_request).chain(self.required()).collect();
        chosen.into_iter().collect()
    }
}

#[derive(Debug, clap::Args)]
pub struct DTypes {
    /// f32, f16 or bf16, or another that a case file names, such as f64 or i64 [default: all]
    #[arg(long = "dtype", value_name = "D", value_delimiter = ',', value_parser = dtype)]
    pub named: Vec<DType>,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds =
        text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // Far enough for anyone, and near enough to be added to any clock.
    let longest = Duration::from_secs(u32::MAX.into());
    seconds
        .filter(|seconds| !seconds.is_zero())
        .map(|seconds| seconds.min(longest))
        .ok_or("write a number of seconds above 0".into())
}

pub fn threads() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=256)
}

/// Where a run is recorded.
#[derive(Debug, clap::Args)]
pub struct Recording {
    /// Where results are kept
    #[arg(long, value_name = "DIR", default_value_os_t = crate::project::results())]
    pub results: PathBuf,
    /// This machine's name in the results [default: its system and a hash of its host name]
    #[arg(long, value_name = "NAME", value_parser = machine)]
    pub machine: Option<String>,
}

/// It becomes a folder's name.
pub fn machine(name: &str) -> Result<String, String> {
    let plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if plain {
        Ok(name.into())
    } else {
        Err("use up to 64 letters, digits, dots, hyphens and underscores".into())
    }
}

/// A folder as its absolute path, or an ID as it is.
pub fn model(text: &str) -> Result<String, String> {
    let (path, word) = (Path::new(text), |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    });
    match text.split_once('/') {
        _ if path.join("model_index.json").is_file() => std::path::absolute(path)
            .map(|path| path.to_string_lossy().into())
            .map_err(|cause| cause.to_string()),
        _ if path.exists() => {
            Err("that is no diffusers pipeline: name the folder that has model_index.json".into())
        }
        Some((owner, name)) if word(owner) && word(name) => Ok(text.into()),
        _ => Err("there is no such folder, and an ID reads OWNER/NAME".into()),
    }
}

pub fn is_onnx(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("onnx"))
}

/// For `--out`.
pub fn make_folder(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make {}; choose another folder with --out", folder.display()))
}

/// What the workers run in.
#[derive(Debug, Clone, clap::Args)]
pub struct Stack {
    /// Use this release of a Python package, such as torch==2.0.1; or install the project in this folder
    #[arg(long = "with", value_name = "PKG==VER|PATH")]
    wanted: Vec<Wanted>,
    /// Where its checks run, and what they may have imported.
    #[arg(skip)]
    project: Option<&'static Project>,
    /// Use this Python, or virtual environment, for torch and the other Python runtimes. It is never changed
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// The wgpu adapters with this in their name, or `all` [default: hardware, and software only if there is none]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// The most memory that a worker may take, such as 6GiB [default: three quarters of what is free]
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<Bytes>,
    /// The longest that one step may take [default: 120; 1800 in the full profile, and 20 in a sweep]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Stack {
    /// All pins. One of each package stays, so that the stack can be opened.
    pub fn take_rival_pins(&mut self) -> Vec<Pin> {
        let (all, mut packages) = (self.pins(), BTreeSet::new());
        self.wanted
            .retain(|own| !matches!(own, Wanted::Release(pin) if !packages.insert(pin.package.clone())));
        all
    }

    pub fn pins(&self) -> Vec<Pin> {
        self.wanted
            .iter()
            .filter_map(|own| if let Wanted::Release(pin) = own { Some(pin.clone()) } else { None })
            .collect()
    }

    /// The folders to install, which it then no longer has.
    pub fn take_folders(&mut self) -> Vec<PathBuf> {
        let taken = self.wanted.extract_if(.., |own| matches!(own, Wanted::Folder(_)));
        taken.filter_map(|own| if let Wanted::Folder(folder) = own { Some(folder) } else { None }).collect()
    }

    /// Adds what the project installs, where no flag says otherwise.
    pub fn add_the_projects(&mut self) -> anyhow::Result<()> {
        self.add_the_projects_but(None)
    }

    /// The same without a release of the package `searched`.
    pub fn add_the_projects_but(&mut self, searched: Option<&str>) -> anyhow::Result<()> {
        let pins = self.pins();
        self.project = crate::project::current()?;
        let is_open = |own: &&Wanted| match own {
            Wanted::Release(pin) => {
                pins.iter().all(|other| other.package != pin.package)
                    && searched != Some(&pin.package)
                    && !(self.python.is_some() && faultline_envs::Envs::is_base(pin))
            }
            folder => !self.wanted.contains(folder),
        };
        let more = Vec::from_iter(self.project.iter().flat_map(|own| &own.install).filter(is_open).cloned());
        self.wanted.extend(more);
        Ok(())
    }

    pub fn is_unset(&self) -> bool {
        self.wanted.is_empty()
            && self.python.is_none()
            && self.adapter.is_none()
            && self.max_memory.is_none()
            && self.timeout.is_none()
    }

    pub fn open(
        mut self,
        progress: Rc<dyn Progress>,
        adjust: impl FnOnce(&mut Options),
    ) -> anyhow::Result<Runner> {
        faultline_process::clean_up_on_interrupt();
        let mut options = Options::new(std::env::current_exe()?);
        let folders = self.take_folders();
        (options.pins, options.python, options.adapter) = (self.pins(), self.python, self.adapter);
        if let Some(project) = self.project {
            (options.code.directory, options.preload) = (Some(project.root.clone()), project.preload.clone());
        }
        (options.max_memory, options.timeout) = (self.max_memory, self.timeout);
        adjust(&mut options);
        let (mut runner, results) =
            (Runner::open(options, progress)?, crate::project::absolute(&crate::project::results()));
        for folder in folders {
            // It goes with the runner's own scratch folder.
            let copy = runner.folder()?.keep();
            faultline_project::copy_to_build(&folder, &results, &copy)
                .map_err(runner.scratch_error())
                .map(|copy| runner.options.code.folders.push((copy, folder)))?;
        }
        Ok(runner)
    }
}

pub fn warn_of_idle_pins(runner: &Runner, mut ran: impl Iterator<Item = Backend>) {
    if !runner.options.pins.is_empty() && !ran.any(faultline_adapters::has_packages) {
        say!("warning: --with had no effect, since no backend with Python packages ran");
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Plain {
    Table,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Readable {
    Table,
    #[value(alias = "md")]
    Markdown,
    Json,
}
