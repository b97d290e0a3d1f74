use std::collections::BTreeMap;

use faultline_program::DType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Backend, Bytes, Counter, Packages};

/// The folder under `results` that holds other people's checkups.
pub const SHARED: &str = "shared";

#[derive(
    Debug, Display, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Grade {
    /// Every check that counts ran, and was right.
    Ok,
    /// A less common op is wrong, an op is a little too inexact, or the device lacks one.
    Caution,
    /// An op that most models use is wrong or fails, on ordinary values.
    Broken,
    /// No fault was seen, and some checks did not run.
    #[default]
    NotChecked,
}

/// How far one dtype can be trusted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Graded {
    pub grade: Grade,
    /// The gravest first.
    pub reasons: Vec<String>,
    /// How many checks were right, wrong, and neither.
    pub right: u32,
    pub wrong: u32,
    pub unchecked: u32,
}

/// The speed of one piece of standard work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Figure {
    /// `attention`, `matmul` or `unet-step`.
    pub work: String,
    /// A GPU gets larger work than a CPU. Only figures of one size can be compared.
    pub size: String,
    pub dtype: DType,
    /// Null unless the output was right, as the peak is.
    pub its_per_sec: Option<f64>,
    pub peak_bytes: Option<Bytes>,
    pub peak_source: Option<Counter>,
    /// The machine's load was above its count of cores, so the rate may be far too low.
    pub overloaded: bool,
    /// Why there is no figure: `wrong`, `failed`, `lacking`, `no time` or `not checked`.
    pub missing: Option<String>,
}

/// The memory that was held, above that at the start, as tensors were made and dropped.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Returned {
    pub loaded_bytes: Bytes,
    pub freed_bytes: Bytes,
    /// Once the cache was emptied too.
    pub emptied_bytes: Bytes,
}

impl Returned {
    /// An allocator may keep a few blocks for the next tensors.
    fn is_back(&self, held: Bytes) -> bool {
        held <= self.loaded_bytes.times(0.25)
    }

    pub fn when_freed(&self) -> bool {
        self.is_back(self.freed_bytes)
    }

    pub fn when_emptied(&self) -> bool {
        self.is_back(self.emptied_bytes)
    }
}

/// What `checkup` found on one backend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkup {
    /// The `id` of its run, if it was recorded.
    #[serde(default)]
    pub run: String,
    pub backend: Backend,
    /// Null if the backend did not start.
    pub device: Option<String>,
    #[serde(default)]
    pub driver: Option<String>,
    #[serde(default)]
    pub packages: Packages,
    /// A GPU in name only: it runs on the CPU.
    #[serde(default)]
    pub software: bool,
    #[serde(default)]
    pub capacity_bytes: Option<Bytes>,
    pub seconds: f64,
    pub dtypes: BTreeMap<DType, Graded>,
    #[serde(default)]
    pub figures: Vec<Figure>,
    /// Null if that was not measured.
    #[serde(default)]
    pub memory: Option<Returned>,
    /// What is plainly wrong with the set-up.
    #[serde(default)]
    pub problems: Vec<String>,
    /// The framework's own words on what failed. They are never shared.
    #[serde(default)]
    pub messages: Vec<String>,
    /// What to do. It is never shared.
    #[serde(default)]
    pub advice: Vec<String>,
    /// It comes from somebody else's machine, and nobody has confirmed it.
    #[serde(default)]
    pub self_reported: bool,
}

impl Checkup {
    /// Of a backend that has not started.
    pub fn new(backend: Backend) -> Self {
        Self {
            run: String::new(),
            backend,
            device: None,
            driver: None,
            packages: Packages::new(),
            software: false,
            capacity_bytes: None,
            seconds: 0.0,
            dtypes: BTreeMap::new(),
            figures: Vec::new(),
            memory: None,
            problems: Vec::new(),
            messages: Vec::new(),
            advice: Vec::new(),
            self_reported: false,
        }
    }
}
