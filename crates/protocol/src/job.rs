use std::path::PathBuf;

use faultline_program::{DType, Program};
use faultline_record::{Backend, Bytes};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// Open the device and describe it.
    Probe,
    /// `streams` is a safetensors file of the seeded inputs.
    Program { program: Program, streams: PathBuf },
    /// A program as the Python source that the torch worker runs.
    Source { source: String, streams: PathBuf },
    /// `dtype` is the cell's.
    Script { path: PathBuf, dtype: Option<DType> },
    /// Many short programs, which are neither timed nor sampled. See [`crate::answers`].
    Programs { programs: Vec<Program>, streams: PathBuf },
    /// The same as Python.
    Sources { sources: Vec<String>, streams: PathBuf },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    pub backend: Backend,
    pub task: Task,
    /// Where the worker writes the tensors that it reads back.
    pub folder: PathBuf,
    /// The wgpu adapter's name; the most capable one if absent.
    pub adapter: Option<String>,
    pub threads: Option<u32>,
    /// How much the framework's allocator may reserve beyond what it holds at the start.
    pub cap: Option<Bytes>,
    /// Python packages that must be installed, and whose versions are reported.
    pub packages: Vec<String>,
    /// Folders to put first on Python's `sys.path`.
    pub paths: Vec<PathBuf>,
    pub seed: u64,
    /// What `--model` names: IDs, and absolute paths.
    #[serde(default)]
    pub models: Vec<String>,
    /// A script's text, decoded as its header was. Without it, the file is read as UTF-8.
    #[serde(default)]
    pub source: Option<String>,
    /// The package whose releases are searched. A script that does not import it shows nothing.
    #[serde(default)]
    pub searched: Option<String>,
    /// Where a script runs, if not in the current folder.
    #[serde(default)]
    pub directory: Option<PathBuf>,
    /// A folder that holds another revision of the code under test. A script that imports from it shows nothing.
    #[serde(default)]
    pub foreign: Option<PathBuf>,
}

impl Job {
    pub fn new(backend: Backend, task: Task, folder: PathBuf) -> Self {
        Self {
            backend,
            task,
            folder,
            adapter: None,
            threads: None,
            cap: None,
            packages: Vec::new(),
            paths: Vec::new(),
            seed: 0,
            models: Vec::new(),
            source: None,
            searched: None,
            directory: None,
            foreign: None,
        }
    }
}
