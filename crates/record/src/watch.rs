use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Counter, MemorySeries, Shape};

/// A known text with which a framework runs out of memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hint {
    pub text: String,
    /// The scenario that tries for such a bug.
    pub scenario: String,
    pub workaround: String,
}

impl Hint {
    pub fn new(text: &str, scenario: &str, workaround: &str) -> Self {
        Self { text: text.into(), scenario: scenario.into(), workaround: workaround.into() }
    }
}

/// A line whose tensors pile up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Pile {
    /// A file's name and a line, as in `app.py:12`.
    pub source: String,
    pub grown_bytes: Bytes,
}

impl Pile {
    pub fn new(source: String, grown_bytes: Bytes) -> Self {
        Self { source, grown_bytes }
    }
}

/// What `watch --inside` saw of the program's tensors.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Inside {
    /// Of all live tensors, between start-up and exit. Null if they were counted too seldom.
    pub grown_bytes: Option<Bytes>,
    /// From the largest.
    pub piles: Vec<Pile>,
    /// The tensors that compiled code keeps to itself are not counted.
    pub has_compiled_code: bool,
    /// Why no tensor was seen.
    pub unseen: Option<String>,
}

/// One run of the user's own program, with all the processes that it started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Watch {
    /// The `id` of its run, if it was recorded.
    #[serde(default)]
    pub run: String,
    /// The program and its script, or what `--name` gave.
    #[serde(default)]
    pub name: String,
    /// A hash of the whole command line, which is not recorded.
    #[serde(default)]
    pub command_hash: String,
    /// Never `retention`. `unknown` is too short a run.
    pub shape: Shape,
    /// The counter that has that shape.
    #[serde(default)]
    pub counter: Option<Counter>,
    /// Of resident memory.
    #[serde(default)]
    pub peak_bytes: Option<Bytes>,
    /// Of what a GPU's driver held, as sampled.
    #[serde(default)]
    pub gpu_peak_bytes: Option<Bytes>,
    /// From the end of start-up to the highest level.
    #[serde(default)]
    pub grown_bytes: Option<Bytes>,
    /// The slope late in the run.
    #[serde(default)]
    pub bytes_per_second: Option<f64>,
    #[serde(default)]
    pub bytes_per_iteration: Option<f64>,
    /// The median of the busiest tqdm bar.
    #[serde(default)]
    pub its_per_sec: Option<f64>,
    /// The time of a late iteration over that of an early one.
    #[serde(default)]
    pub slowdown: Option<f64>,
    #[serde(default)]
    pub seconds: f64,
    #[serde(default)]
    pub exit_code: Option<i32>,
    #[serde(default)]
    pub signal: Option<i32>,
    #[serde(default)]
    pub out_of_memory: Option<Hint>,
    /// The samples marked `iteration` are those that were judged.
    #[serde(default)]
    pub memory: MemorySeries,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inside: Option<Inside>,
}

impl Watch {
    pub fn new(name: &str, seconds: f64) -> Self {
        Self {
            run: String::new(),
            name: name.into(),
            command_hash: String::new(),
            shape: Shape::Unknown,
            counter: None,
            peak_bytes: None,
            gpu_peak_bytes: None,
            grown_bytes: None,
            bytes_per_second: None,
            bytes_per_iteration: None,
            its_per_sec: None,
            slowdown: None,
            seconds: (seconds * 1e3).round() / 1e3,
            exit_code: None,
            signal: None,
            out_of_memory: None,
            memory: MemorySeries::default(),
            inside: None,
        }
    }
}
