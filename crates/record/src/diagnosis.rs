use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Backend, Damage};

#[derive(
    Debug, Display, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Blame {
    /// A kernel, a compiler or a driver is wrong.
    BackendFault,
    /// The program overflows, or its custom backward is wrong.
    ProgramFault,
    Clean,
    /// Nothing was checked, or the program was stopped inside an op.
    #[default]
    Inconclusive,
}

#[derive(
    Debug, Display, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    #[default]
    Forward,
    Backward,
    Compiled,
    /// A derivative in forward mode, which only a sweep takes.
    ForwardMode,
}

/// One op at which a program goes wrong.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Fault {
    /// `inconclusive` for an op that ran out of memory, was killed, or overflowed and was not checked.
    pub verdict: Blame,
    pub op: String,
    pub phase: Phase,
    pub module: Option<String>,
    /// A file's name and a line, as in `app.py:12`.
    pub source: Option<String>,
    pub backend: Option<Backend>,
    /// What is wrong, in words.
    pub detail: String,
    pub damage: Option<Damage>,
    /// The shrunk case. Null unless it failed in a new process.
    pub file: Option<String>,
    /// The cheapest cure that worked, with its cost.
    pub workaround: Option<String>,
    /// The lines of Python that apply it.
    pub workaround_code: Option<String>,
    pub notes: Vec<String>,
}

/// One run of the user's own program, with its ops checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The `id` of its run, if it was recorded.
    pub run: String,
    /// The program and its script. Its other arguments are not recorded.
    pub name: String,
    pub verdict: Blame,
    /// The calls that were found right or wrong.
    pub checked: u64,
    /// The others, by the reason.
    pub unchecked: BTreeMap<String, u64>,
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
    /// The release that the program imported.
    pub torch: Option<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
}
