use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::Backend;

#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Turn {
    Broke,
    Fixed,
}

/// Two releases, of which one has the bug and the other does not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Transition {
    pub before: String,
    pub after: String,
    pub change: Turn,
    /// The releases between the two. None of them could be judged.
    #[serde(default)]
    pub between: Vec<String>,
    /// Each as its name and dtype.
    #[serde(default)]
    pub claims: Vec<String>,
    /// How the failure reads.
    #[serde(default)]
    pub signature: String,
}

impl Transition {
    pub fn new(before: String, after: String, change: Turn) -> Self {
        Self { before, after, change, between: Vec::new(), claims: Vec::new(), signature: String::new() }
    }
}

/// Releases that were tried, one after another, with the same result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Span {
    pub versions: Vec<String>,
    /// Null where they could not be judged.
    pub fails: Option<bool>,
    /// The first one's failure, or why it could not be judged.
    #[serde(default)]
    pub detail: String,
}

impl Span {
    pub fn new(versions: Vec<String>, fails: Option<bool>, detail: String) -> Self {
        Self { versions, fails, detail }
    }
}

/// A search of a package's releases, or of a project's commits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Bisect {
    /// The `id` of its run, if it was recorded.
    #[serde(default)]
    pub run: String,
    pub scenario: String,
    pub backend: Backend,
    pub package: String,
    /// The oldest first.
    pub transitions: Vec<Transition>,
    /// The versions that were tried and could not be judged.
    #[serde(default)]
    pub unjudged: Vec<String>,
    /// Every release that was tried.
    #[serde(default)]
    pub spans: Vec<Span>,
    /// Some release both failed and passed.
    #[serde(default)]
    pub intermittent: bool,
    /// In a search of commits, whose `package` is `git`: the subject of each that was tried, by its hash.
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub commits: std::collections::BTreeMap<String, String>,
}

impl Bisect {
    pub fn new(scenario: &str, backend: Backend, package: &str) -> Self {
        Self {
            run: String::new(),
            scenario: scenario.into(),
            backend,
            package: package.into(),
            transitions: Vec::new(),
            unjudged: Vec::new(),
            spans: Vec::new(),
            intermittent: false,
            commits: Default::default(),
        }
    }
}
