use std::collections::BTreeMap;

use faultline_program::DType;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Backend, Bytes, Counter, FORMAT, JUDGE};

/// Versions by package name.
pub type Packages = BTreeMap<String, String>;

#[derive(Debug, Display, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    #[default]
    Quick,
    /// The reports' own sizes.
    Full,
}

/// The first line of a file: what ran, and where.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    pub format: u32,
    pub id: String,
    /// RFC 3339.
    #[schemars(with = "String")]
    pub started: Timestamp,
    /// Its place in time among its machine's runs, where one that was there before it has a later date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ordered: Option<Timestamp>,
    pub machine: String,
    /// faultline's version.
    #[serde(default)]
    pub version: String,
    /// The revision of the rules that gave its verdicts.
    #[serde(default = "first_judge")]
    pub judge: u32,
    #[serde(default)]
    pub profile: Profile,
    #[serde(default)]
    pub seed: u64,
    /// `K/N`, if the run was one shard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    #[serde(default)]
    pub fingerprint: Fingerprint,
    /// The scenarios that came from the user's files, by name. Null in a run that did not record this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<BTreeMap<String, Source>>,
    /// The title of the user's own project, for a run of its checks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// That project's commit, if it is in a git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The working tree had changes that the commit lacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dirty: bool,
}

/// The file of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Source {
    /// A hash of its path in the project, which tells two files of one name apart.
    pub file: String,
    /// A hash of the modules beside its scripts that they use, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helpers: Option<String>,
}

fn first_judge() -> u32 {
    1
}

impl Run {
    pub fn new(id: String, started: Timestamp, machine: String) -> Self {
        let version = env!("CARGO_PKG_VERSION").into();
        Self {
            format: FORMAT,
            id,
            started,
            ordered: None,
            machine,
            version,
            judge: JUDGE,
            profile: Profile::Quick,
            seed: 0,
            shard: None,
            fingerprint: Fingerprint::default(),
            sources: None,
            project: None,
            revision: None,
            dirty: false,
        }
    }
}

/// All that may change a result, besides the program.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Fingerprint {
    pub os: String,
    pub cpu: String,
    pub cores: Option<u32>,
    pub memory_bytes: Option<Bytes>,
    pub devices: Vec<Device>,
    /// Those that are set, of the environment variables known to change results.
    pub env: BTreeMap<String, String>,
}

/// A backend that started, as its worker describes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Device {
    pub backend: Backend,
    pub name: String,
    #[serde(default)]
    pub driver: Option<String>,
    #[serde(default)]
    pub packages: Packages,
    /// Those that it has of f32, f16 and bf16.
    #[serde(default)]
    pub dtypes: Vec<DType>,
    /// The rest of its dtypes. They stand apart because older readers know only those three.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_dtypes: Vec<DType>,
    /// The memory counters that can be read.
    #[serde(default)]
    pub counters: Vec<Counter>,
    /// Its tensors lie in the process's own memory.
    #[serde(default)]
    pub host_memory: bool,
    /// A GPU in name only: it runs on the CPU.
    #[serde(default)]
    pub software: bool,
    /// The most that one process may allocate on a GPU.
    #[serde(default)]
    pub capacity_bytes: Option<Bytes>,
    /// The framework's allocator can be held to a budget.
    #[serde(default)]
    pub can_cap: bool,
    #[serde(default)]
    pub threads: Option<u32>,
    /// The Python module whose import registers the device with its framework.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plug_in: Option<String>,
}

impl Device {
    pub fn new(backend: Backend, name: String) -> Self {
        Self {
            backend,
            name,
            driver: None,
            packages: Packages::new(),
            dtypes: Vec::new(),
            other_dtypes: Vec::new(),
            counters: Vec::new(),
            host_memory: false,
            software: false,
            capacity_bytes: None,
            can_cap: false,
            threads: None,
            plug_in: None,
        }
    }

    pub fn has_dtype(&self, dtype: DType) -> bool {
        self.dtypes.contains(&dtype) || self.other_dtypes.contains(&dtype)
    }
}
