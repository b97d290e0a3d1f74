use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Backend, Bytes, Counter, Outcome, Packages, Precision};

/// One piece of work, timed in turns on several stacks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Bench {
    /// The `id` of its run.
    pub run: String,
    pub workload: String,
    /// The work and its sizes, in words.
    pub about: String,
    /// What every stack was asked to use on the CPU.
    pub threads: u32,
    pub cells: Vec<BenchCell>,
}

/// One stack in one dtype.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BenchCell {
    pub backend: Backend,
    #[serde(default)]
    pub device: Option<String>,
    #[serde(default)]
    pub packages: Packages,
    /// The release that tells it from another cell of the same backend, as `PKG==VER`.
    #[serde(default)]
    pub release: Option<String>,
    pub dtype: Precision,
    /// The dtype that the runtime says it computed in, where that is another.
    #[serde(default)]
    pub computed_in: Option<Precision>,
    pub outcome: Outcome,
    #[serde(default)]
    pub detail: String,
    #[serde(default)]
    pub program_hash: String,
    /// Null unless the output was right in every round.
    #[serde(default)]
    pub its_per_sec: Option<f64>,
    /// The 95% interval of `its_per_sec`, over the rounds.
    #[serde(default)]
    pub interval: Option<[f64; 2]>,
    /// The it/s of each round. Every round is a new process.
    #[serde(default)]
    pub rounds: Vec<f64>,
    #[serde(default)]
    pub peak_bytes: Option<Bytes>,
    #[serde(default)]
    pub peak_source: Option<Counter>,
    /// From the start of the process to the end of the first pass: imports, loading and compiling included.
    #[serde(default)]
    pub first_result_seconds: Option<f64>,
    /// The root mean square of the error, over that of the reference.
    #[serde(default)]
    pub error: Option<f64>,
    /// Its interval lies above that of every other cell of its dtype that has a rate.
    #[serde(default)]
    pub fastest: bool,
}

impl BenchCell {
    /// A cell that has not run.
    pub fn new(backend: Backend, dtype: Precision) -> Self {
        Self {
            backend,
            device: None,
            packages: Packages::new(),
            release: None,
            dtype,
            computed_in: None,
            outcome: Outcome::Skipped,
            detail: String::new(),
            program_hash: String::new(),
            its_per_sec: None,
            interval: None,
            rounds: Vec::new(),
            peak_bytes: None,
            peak_source: None,
            first_result_seconds: None,
            error: None,
            fastest: false,
        }
    }
}
