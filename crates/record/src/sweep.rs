use std::collections::BTreeMap;

use faultline_program::DType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Backend, Outcome, Packages, Phase};

/// The gravest comes first.
#[derive(
    Debug, strum::Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// An ordinary call is silently wrong.
    High,
    /// An ordinary call crashes, is off by less than 1%, or is wrong only with `out=`.
    Medium,
    /// It takes extreme values, an empty tensor, or an `out=` that is an input too.
    Low,
}

/// A fault that a sweep found, in one dtype. The dtypes that one case shows it in share a `file`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The `id` of its run.
    #[serde(default)]
    pub run: String,
    /// The framework, the op, the symptom and what the fault depends on. Every sweep names it alike.
    #[serde(default)]
    pub name: String,
    /// PyTorch's name for it.
    pub op: String,
    pub backend: Backend,
    #[serde(default)]
    pub device: Option<String>,
    pub dtype: DType,
    pub outcome: Outcome,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub detail: String,
    /// The shrunk case, as a path from where the sweep ran.
    pub file: String,
    /// That file's text.
    #[serde(default)]
    pub source: String,
    /// No scenario expects it, and no earlier sweep of this machine found it.
    #[serde(default)]
    pub news: bool,
    #[serde(default)]
    pub phase: Phase,
    /// Null in the results of release 0.1.0.
    #[serde(default)]
    pub severity: Option<Severity>,
    /// Models are made of such ops.
    #[serde(default)]
    pub common_op: bool,
    /// The shrunk case for a reader: a line for each input and each call.
    #[serde(default)]
    pub steps: Vec<String>,
    /// One wrong value beside the true one, in words.
    #[serde(default)]
    pub example: Option<String>,
    /// The `file` of an earlier finding of this sweep that probably has the same cause.
    #[serde(default)]
    pub same_cause_as: Option<String>,
}

impl Finding {
    pub fn new(op: &str, backend: Backend, dtype: DType, outcome: Outcome) -> Self {
        let none = String::new;
        Self {
            run: none(),
            name: none(),
            op: op.into(),
            backend,
            device: None,
            dtype,
            outcome,
            summary: none(),
            detail: none(),
            file: none(),
            source: none(),
            news: false,
            phase: Phase::Forward,
            severity: None,
            common_op: false,
            steps: Vec::new(),
            example: None,
            same_cause_as: None,
        }
    }
}

/// The programs that a sweep tried of one op in one dtype and phase.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Covered {
    /// PyTorch's name for it.
    pub op: String,
    pub dtype: DType,
    pub phase: Phase,
    /// Those that were judged. The next three counts are among them.
    pub checked: u64,
    /// Those that failed as a finding does.
    pub failed: u64,
    /// Those that failed and are part of no finding: they passed alone, or the time ran out.
    pub unconfirmed: u64,
    /// Those past the usual tolerance by so little that rounding or underflow may explain it.
    pub doubtful: u64,
    /// Those that the framework lacks, or refused with an error.
    pub refused: u64,
    /// Those that ran, and that the judge could not have found wrong.
    pub not_checked: u64,
}

impl Covered {
    /// Whether any program says something of its op, which a failure that was not confirmed does not.
    pub fn is_checked(&self) -> bool {
        self.checked > self.unconfirmed
    }

    /// Adds another shard's counts.
    pub fn add(&mut self, more: &Self) {
        let counts = [
            (&mut self.checked, more.checked),
            (&mut self.failed, more.failed),
            (&mut self.unconfirmed, more.unconfirmed),
            (&mut self.doubtful, more.doubtful),
            (&mut self.refused, more.refused),
            (&mut self.not_checked, more.not_checked),
        ];
        for (count, more) in counts {
            *count = count.saturating_add(more);
        }
    }
}

/// What a sweep covered on one device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sweep {
    /// The `id` of its run, which has the seed.
    #[serde(default)]
    pub run: String,
    pub backend: Backend,
    #[serde(default)]
    pub device: Option<String>,
    #[serde(default)]
    pub packages: Packages,
    pub seconds: f64,
    /// It got through the programs that cover every pair of factors.
    #[serde(default)]
    pub pairs_covered: bool,
    pub covered: Vec<Covered>,
    /// The ops of PyTorch's own tests of which no program ran, each with the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub untried: BTreeMap<String, String>,
    /// The release of torch whose tests gave the calls, where those of the swept one do not load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drawn_on: Option<String>,
}

impl Sweep {
    pub fn new(device: &crate::Device) -> Self {
        Self {
            run: String::new(),
            backend: device.backend,
            device: Some(device.name.clone()),
            packages: device.packages.clone(),
            seconds: 0.0,
            pairs_covered: false,
            covered: Vec::new(),
            untried: BTreeMap::new(),
            drawn_on: None,
        }
    }

    /// Adds the counts of more programs.
    pub fn add(&mut self, more: Vec<Covered>) {
        self.covered.extend(more);
        self.covered.sort_by(|a, b| (&a.op, a.dtype, a.phase).cmp(&(&b.op, b.dtype, b.phase)));
        self.covered.dedup_by(|next, kept| {
            let is_same = (&next.op, next.dtype, next.phase) == (&kept.op, kept.dtype, kept.phase);
            is_same.then(|| kept.add(next)).is_some()
        });
        self.untried.retain(|op, _| self.covered.binary_search_by(|cell| cell.op.cmp(op)).is_err());
    }

    pub fn total(&self, count: impl Fn(&Covered) -> u64) -> u64 {
        self.covered.iter().map(count).fold(0, u64::saturating_add)
    }
}
