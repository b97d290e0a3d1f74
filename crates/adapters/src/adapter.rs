//! What an adapter says. The defaults are those of a worker that is linked in and runs portable ops.

use std::fmt::Debug;
use std::io;
use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};

use faultline_envs::{EnvError, Envs, Pin, Python};
use faultline_program::{Op, Program};
use faultline_protocol::{Job, Task};
use faultline_record::{Backend, Device, Hint};
use faultline_worker_runtimes::Language;

use crate::Host;

/// One framework.
pub trait Adapter: Debug + Sync + RefUnwindSafe {
    /// Those that are tried where none is named. There is at least one.
    fn backends(&self) -> Vec<Backend>;

    /// Whether a Python package may bring a device that is not among [`Self::backends`].
    fn takes_plug_ins(&self) -> bool {
        false
    }

    /// Whether it is left out where no backend is named, so that a plain run installs nothing for it.
    fn runs_only_when_named(&self) -> bool {
        false
    }

    /// Why the host cannot have the backend. It is asked first, so that no gigabytes are fetched in vain.
    fn impossible(&self, backend: Backend, host: &Host) -> Option<&'static str>;

    /// `None` where the worker is faultline itself.
    fn python(&self) -> Option<&dyn PythonWorker> {
        None
    }

    /// Whether this package is compiled into faultline, so that no other release of it can be had.
    fn links(&self, _package: &str) -> bool {
        false
    }

    /// The variables that a job's process gets. `None` removes one.
    fn variables(&self, _job: &Job) -> Vec<(&'static str, Option<String>)> {
        Vec::new()
    }

    /// The variables of a case that is judged by the growth of its memory, unless it sets them itself.
    fn growth_variables(&self, _backend: Backend) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether it runs scripts and any of torch's operators, and not the portable ops alone.
    fn runs_torch(&self) -> bool {
        false
    }

    /// Whether it runs ONNX files.
    fn reads_onnx(&self) -> bool {
        false
    }

    /// Whether faultline puts this op together from others of the framework's. A sweep leaves such an op out.
    fn composes(&self, _op: &Op) -> bool {
        false
    }

    /// For a runtime that takes graphs: their language, and the Python with which an exported script opens the device.
    #[doc(hidden)]
    fn graphs(&self, _device: &Device) -> Option<(Language, String)> {
        None
    }

    /// A lowered program as its worker takes it, or what the framework lacks for it.
    fn task(&self, program: &Program, streams: PathBuf) -> Result<Task, String> {
        Ok(Task::Program { program: program.clone(), streams })
    }

    /// The same for many short programs.
    fn batch(&self, programs: &[Program], streams: PathBuf) -> Task {
        Task::Programs { programs: programs.to_vec(), streams }
    }

    /// The line of a worker's standard error which says that the CPU did the device's work.
    fn fallback<'a>(&self, _backend: Backend, _errors: &'a str) -> Option<&'a str> {
        None
    }

    /// The scenario and the workaround for any program whose output says that the framework ran out of memory.
    fn memory_hint(&self, _output: &str) -> Option<Hint> {
        None
    }

    fn promises(&self) -> Promises {
        Promises::ALL
    }

    /// How a program without faultline opens the device; `None` if there can be no such program.
    fn standalone(&self, _device: &Device) -> Option<Standalone> {
        None
    }

    /// The backend that a bug report is about. `said` is its own words, and `all` has what was pasted too.
    fn reported(&self, _said: &str, _all: &str) -> Option<Backend> {
        None
    }
}

/// A worker that is a Python program.
pub trait PythonWorker {
    /// Writes the program under `parent`, and returns what to give to Python.
    fn install(&self, parent: &Path) -> io::Result<PathBuf>;

    /// The environment for a user who brings none.
    fn environment(&self, backend: Backend, envs: &Envs, pins: &[Pin]) -> Result<Python, EnvError>;

    /// Whether a release of this package chooses the environment itself, and is not laid over it.
    fn is_base(&self, _backend: Backend, package: &str) -> bool {
        Envs::is_base(&Pin { package: package.into(), version: faultline_envs::Version::new([0]) })
    }

    /// Whether it serves forks when it is started without a job.
    fn forks(&self) -> bool {
        false
    }

    /// Whether a fork may find no device where a new process finds one.
    fn fork_may_lose(&self, _backend: Backend) -> bool {
        true
    }
}

/// What a framework's results may be held to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Promises {
    /// NaN, infinity and overflow behave as IEEE 754 says.
    pub non_finite: bool,
    /// A maximum, a minimum or a sort carries a NaN through.
    pub comparisons_keep_nan: bool,
    /// The time of a cumulative sum grows with its length, and not with the square.
    pub linear_cumsum: bool,
    /// On a CPU, subnormal numbers are kept.
    pub subnormals: bool,
    /// It has in-place and `out=` forms.
    pub writes: bool,
    /// The mean of no values is NaN.
    pub empty_means: bool,
}

impl Promises {
    pub(crate) const ALL: Self = Self {
        non_finite: true,
        comparisons_keep_nan: true,
        linear_cumsum: true,
        subnormals: true,
        writes: true,
        empty_means: true,
    };
}

/// The language of an exported program, and how it opens its device.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standalone {
    /// `set_up` follows the import of torch, and `device` is an expression.
    Torch { set_up: String, device: String },
    /// `device` is an expression, and `feature` the Cargo feature that it needs, or empty.
    Candle { device: &'static str, feature: &'static str },
}
