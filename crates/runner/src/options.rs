use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use faultline_envs::Pin;
use faultline_record::{Bytes, Line, Profile};

/// How cases are run, whichever they are.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The `faultline` program, which is also the candle and the wgpu worker.
    pub executable: PathBuf,
    pub cache: PathBuf,
    pub pins: Vec<Pin>,
    /// The user's own environment.
    pub python: Option<PathBuf>,
    pub profile: Profile,
    pub seed: u64,
    /// Part of the name of the wgpu adapters to use.
    pub adapter: Option<String>,
    /// The most that a worker may hold.
    pub max_memory: Option<Bytes>,
    /// The longest that one step may take.
    pub timeout: Option<Duration>,
    /// When any worker is ended, however well it is doing.
    pub deadline: Option<Instant>,
    /// Every script may start from a process that has imported torch.
    pub warm: bool,
    /// Pretrained models for the pipelines: IDs, and absolute paths.
    pub models: Vec<String>,
    /// The package whose releases are searched. A script has to import it.
    pub searched: Option<String>,
    /// Of a case that does not choose its own.
    pub threads: Option<u32>,
    /// Every worker starts from scratch, so that its start can be timed.
    pub cold: bool,
    /// The user's own code.
    #[doc(hidden)]
    pub code: crate::Code,
    /// Modules that may have been imported before any script starts, as torch may then.
    pub preload: Vec<String>,
}

impl Options {
    pub fn new(executable: PathBuf) -> Self {
        Self {
            executable,
            cache: faultline_envs::cache_folder(),
            pins: Vec::new(),
            python: None,
            profile: Profile::Quick,
            seed: fresh_seed(),
            adapter: None,
            max_memory: None,
            timeout: None,
            deadline: None,
            warm: false,
            models: Vec::new(),
            searched: None,
            threads: None,
            cold: false,
            code: Default::default(),
            preload: Vec::new(),
        }
    }
}

/// Short enough to type, and to survive a JSON reader that has only doubles.
pub fn fresh_seed() -> u64 {
    RandomState::new().hash_one(std::process::id()) >> 32
}

/// Told of a run as it goes.
pub trait Progress {
    /// Something that takes a while, or that the user should know.
    fn note(&self, _text: &str) {}

    fn cell(&self, _done: usize, _of: usize, _name: &str) {}

    fn case(&self, _name: &str) {}

    /// A line that has just been recorded.
    fn line(&self, _line: &Line) {}
}

#[derive(Debug)]
pub struct Silent;

impl Progress for Silent {}
