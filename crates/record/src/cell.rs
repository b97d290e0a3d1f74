use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Backend, Bytes, Precision};

/// The reason of a claim that a filter left out.
pub const NOT_SELECTED: &str = "not selected";

/// In order of precedence: a cell takes the first that any of its claims has.
#[derive(
    Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Reproduced,
    Inconclusive,
    NotReproduced,
    NotRun,
}

#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kinship {
    /// On the device family that the report names.
    Original,
    /// Anywhere else. A clean analogue does not mean that the original is fixed.
    Analogue,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClaimVerdict {
    pub claim: String,
    pub verdict: Verdict,
    #[serde(default)]
    pub reason: String,
    /// The known bug behind the failure, in plain words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
    /// It is `inconclusive` because its trigger ran and nothing of it could be judged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_checked: bool,
    /// Its trigger's error was near the limit, so a fixed set of seeds decided.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub marginal: bool,
}

impl ClaimVerdict {
    pub fn new(claim: &str, verdict: Verdict, reason: String) -> Self {
        Self { claim: claim.into(), verdict, reason, known: None, not_checked: false, marginal: false }
    }
}

/// The verdict on a scenario, for one backend and dtype.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cell {
    /// The `id` of its run.
    #[serde(default)]
    pub run: String,
    pub scenario: String,
    pub backend: Backend,
    #[serde(default)]
    pub device: Option<String>,
    pub dtype: Precision,
    pub verdict: Verdict,
    pub kinship: Kinship,
    /// The trigger is clean, but has never been seen to fire on the report's device family.
    #[serde(default)]
    pub unproven: bool,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub claims: Vec<ClaimVerdict>,
    /// The first claim with the cell's verdict. Its trigger gives the two figures.
    #[serde(default)]
    pub lead_claim: Option<String>,
    #[serde(default)]
    pub its_per_sec: Option<f64>,
    #[serde(default)]
    pub peak_bytes: Option<Bytes>,
    /// One of its cases is news.
    #[serde(default)]
    pub news: bool,
}

impl Cell {
    /// The claims that a filter chose, if it left any out.
    pub fn selected(&self) -> Option<Vec<&str>> {
        let chosen: Vec<&str> = self
            .claims
            .iter()
            .filter(|claim| claim.reason != NOT_SELECTED)
            .map(|claim| &*claim.claim)
            .collect();
        (chosen.len() < self.claims.len()).then_some(chosen)
    }

    /// A cell that has not run.
    pub fn new(scenario: &str, backend: Backend, dtype: Precision) -> Self {
        Self {
            run: String::new(),
            scenario: scenario.into(),
            backend,
            device: None,
            dtype,
            verdict: Verdict::NotRun,
            kinship: Kinship::Analogue,
            unproven: false,
            reason: String::new(),
            claims: Vec::new(),
            lead_claim: None,
            its_per_sec: None,
            peak_bytes: None,
            news: false,
        }
    }
}

/// How the reason ends of a cell that a plain run leaves out. Such a cell says nothing new of itself.
pub const HELD_BACK: &str = "it runs only when it is named, or in the full profile";
