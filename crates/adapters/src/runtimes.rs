//! What the runtimes that take whole graphs have in common. Each has a file of its own that fills in a [`Graphs`].

use std::io;
use std::path::{Path, PathBuf};

use faultline_envs::{EnvError, Envs, Pin, Python, Runtime};
use faultline_program::{Op, Program};
use faultline_protocol::{Job, Task};
use faultline_record::{Backend, Device, Hint};
use faultline_worker_runtimes::Language;

use crate::hints::{self, OutOfMemory};
use crate::{Adapter, Host, Promises, PythonWorker};

/// What the worker imports to read ONNX, and to hold bf16.
pub const FOR_ONNX: [&str; 3] = ["onnx", "numpy", "ml-dtypes"];

#[derive(Debug)]
pub struct Graphs {
    /// As `framework:device`.
    pub backends: &'static [&'static str],
    pub takes_plug_ins: bool,
    /// What its fork server imports. None of them may start a thread or open a device.
    pub imports: &'static str,
    pub language: Language,
    pub promises: Promises,
    pub out_of_memory: &'static [OutOfMemory],
    /// Each of these takes the device's name.
    pub impossible: fn(&str, &Host) -> Option<&'static str>,
    pub packages: fn(&str) -> Runtime,
    /// For an exported script: Python that defines `load(dtype, model)` for ONNX, or else `upload` and `download`.
    pub standalone: fn(&str) -> String,
}

impl Adapter for Graphs {
    fn backends(&self) -> Vec<Backend> {
        self.backends.iter().map(|name| name.parse().expect("a well-formed name")).collect()
    }

    fn takes_plug_ins(&self) -> bool {
        self.takes_plug_ins
    }

    fn runs_only_when_named(&self) -> bool {
        true
    }

    fn impossible(&self, backend: Backend, host: &Host) -> Option<&'static str> {
        (self.impossible)(backend.device(), host)
    }

    fn python(&self) -> Option<&dyn PythonWorker> {
        Some(self)
    }

    fn variables(&self, _job: &Job) -> Vec<(&'static str, Option<String>)> {
        vec![("FAULTLINE_IMPORTS", Some(self.imports.into()))]
    }

    fn growth_variables(&self, _backend: Backend) -> &'static [(&'static str, &'static str)] {
        // A cache that cannot fill within a run reads as a leak.
        &[("FAULTLINE_KERNEL_CACHE", "64")]
    }

    fn reads_onnx(&self) -> bool {
        self.language == Language::Onnx
    }

    fn task(&self, program: &Program, streams: PathBuf) -> Result<Task, String> {
        Ok(Task::Source { source: self.language.translate(program, false)?, streams })
    }

    fn batch(&self, programs: &[Program], streams: PathBuf) -> Task {
        let source =
            |program| self.language.translate(program, true).unwrap_or("raise NotImplementedError".into());
        Task::Sources { sources: programs.iter().map(source).collect(), streams }
    }

    fn memory_hint(&self, output: &str) -> Option<Hint> {
        hints::find(self.out_of_memory, output)
    }

    fn promises(&self) -> Promises {
        Promises { writes: false, ..self.promises }
    }

    fn composes(&self, op: &Op) -> bool {
        self.language.composes(op)
    }

    fn graphs(&self, device: &Device) -> Option<(Language, String)> {
        Some((self.language, (self.standalone)(device.backend.device())))
    }
}

impl PythonWorker for Graphs {
    fn install(&self, parent: &Path) -> io::Result<PathBuf> {
        faultline_worker_torch::install(parent)
    }

    fn environment(&self, backend: Backend, envs: &Envs, pins: &[Pin]) -> Result<Python, EnvError> {
        let pin = pins.iter().find(|pin| self.is_base(backend, &pin.package));
        envs.runtime(&(self.packages)(backend.device()), pin.map(|pin| &pin.version))
    }

    fn forks(&self) -> bool {
        true
    }

    fn is_base(&self, backend: Backend, package: &str) -> bool {
        // A build for a GPU has a name of its own, and the versions of the plain one.
        [backend.device(), "cpu"].iter().any(|device| (self.packages)(device).is_own(package))
    }
}
