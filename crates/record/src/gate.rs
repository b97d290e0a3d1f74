use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Backend, Precision};

#[derive(Debug, Display, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum GateVerdict {
    Regressed,
    Passed,
    /// Something is undecided, or nothing could be compared.
    #[default]
    Inconclusive,
}

/// What of a check is compared.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Aspect {
    Verdict,
    Speed,
    Memory,
}

/// The gravest first.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    Regressed,
    /// Inside the noise, or not judged on the head.
    Undecided,
    /// The base cannot run it.
    New,
    Improved,
    /// It fails on both.
    StillFailing,
    /// It runs on neither.
    NotRun,
    /// It passes on both, or its figure is within the limit.
    Unchanged,
}

/// One aspect of one case, on the head beside the base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Compared {
    pub scenario: String,
    pub claim: String,
    pub case: String,
    pub backend: Backend,
    pub dtype: Precision,
    pub what: Aspect,
    pub standing: Standing,
    /// The head's it/s or peak over the base's.
    #[serde(default)]
    pub ratio: Option<f64>,
    /// The 95% interval of `ratio`.
    #[serde(default)]
    pub interval: Option<[f64; 2]>,
    /// How often each revision ran it.
    #[serde(default)]
    pub rounds: u32,
    #[serde(default)]
    pub detail: String,
}

impl Compared {
    pub fn new(case: &crate::Case, what: Aspect, standing: Standing, detail: String) -> Self {
        let (scenario, claim, backend, dtype) =
            (case.scenario.clone(), case.claim.clone(), case.backend, case.dtype);
        let case = case.case.clone();
        Self {
            scenario,
            claim,
            case,
            backend,
            dtype,
            what,
            standing,
            ratio: None,
            interval: None,
            rounds: 0,
            detail,
        }
    }
}

/// A project's checks on two of its revisions, in turns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Gate {
    /// The `id` of its run, if it was recorded.
    pub run: String,
    /// Full hashes.
    pub base: String,
    pub head: String,
    /// The head is a working tree with changes that its commit lacks.
    pub dirty: bool,
    pub verdict: GateVerdict,
    /// What regressed, improved, is new or is undecided; the gravest first.
    pub changes: Vec<Compared>,
    /// All else that was compared.
    pub unchanged: Vec<Compared>,
    /// Why something could not be compared at all.
    pub problems: Vec<String>,
    /// What the head changed about the gate itself: checks that it removed, and limits that it raised.
    pub notes: Vec<String>,
    /// The limits, in percent.
    pub slower: f64,
    pub larger: f64,
    pub seconds: f64,
}
