use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{Backend, Bytes, Counter, Coverage, Damage, Growth, MemorySeries, Packages, Precision};

#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Should show the symptom.
    Trigger,
    /// The nearest work that the report calls healthy.
    Control,
    /// The trigger with a cure applied.
    Workaround,
}

/// What one case did.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Pass,
    Wrong,
    NonFinite,
    Oom,
    Creep,
    Slow,
    Crash,
    Timeout,
    Error,
    Unsupported,
    Skipped,
}

impl Outcome {
    pub fn ran(self) -> bool {
        !matches!(self, Self::Unsupported | Self::Skipped)
    }

    /// It ran to its end, and gave values that are not right.
    pub fn is_wrong_result(self) -> bool {
        matches!(self, Self::Wrong | Self::NonFinite)
    }

    pub fn failed(self) -> bool {
        self.ran() && self != Self::Pass
    }
}

/// What is known of a case on a stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    Fail,
    Intermittent,
    Pass,
}

/// One case, on one backend, in one cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Case {
    /// The `id` of its run.
    #[serde(default)]
    pub run: String,
    pub scenario: String,
    pub claim: String,
    pub case: String,
    pub role: Role,
    pub backend: Backend,
    #[serde(default)]
    pub device: Option<String>,
    /// The cell's dtype. A control may compute in f32.
    pub dtype: Precision,
    #[serde(default)]
    pub packages: Packages,
    pub outcome: Outcome,
    #[serde(default)]
    pub detail: String,
    /// The failure's whole text, for matching a signature. It may be private, and is never stored.
    #[serde(skip)]
    pub whole_failure: String,
    /// Of the last timed stage. Null unless the output was right.
    #[serde(default)]
    pub its_per_sec: Option<f64>,
    #[serde(default)]
    pub peak_bytes: Option<Bytes>,
    /// The counter behind `peak_bytes`, `baseline_bytes` and `budget_bytes`.
    #[serde(default)]
    pub peak_source: Option<Counter>,
    /// When the worker was ready, before its first step.
    #[serde(default)]
    pub baseline_bytes: Option<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_bytes: Option<Bytes>,
    #[serde(default)]
    pub seed: u64,
    /// A hash of the work, without its seed and measured budget.
    #[serde(default)]
    pub program_hash: String,
    /// How long the worker took, start-up included.
    #[serde(default)]
    pub seconds: Option<f64>,
    #[serde(default)]
    pub threads: Option<u32>,
    /// The machine's one-minute load average.
    #[serde(default)]
    pub load: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
    /// The largest error as a share of the allowed one, where all values were finite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_ratio: Option<f64>,
    /// The root mean square of the error over that of the reference, in the result where that is largest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<f64>,
    /// What a runtime says ran its graphs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The dtype that a runtime says it computed in, where that is not the work's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computed_in: Option<Precision>,
    /// From the start of the worker to the end of its first timed pass. It is never stored, since most workers are forks.
    #[serde(skip)]
    #[doc(hidden)]
    pub first_result_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<Damage>,
    /// Null where it gave the judge no values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// What its values were held against. Null where it gave the judge none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// For an exported script. They are never stored.
    #[serde(skip)]
    #[doc(hidden)]
    pub spots: Vec<Spots>,
    /// It ran, and nothing of it could be judged. The outcome is then `skipped`, and `detail` says why.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_checked: bool,
    /// Its error was near the limit, so a fixed set of seeds decided.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub marginal: bool,
    /// It failed for a missing module or file, or a slip in the script. That shows no bug, and is no news.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub broken_setup: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timings: Vec<Timing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemorySeries>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth: Option<Growth>,
    /// The dtype and layout that the framework gave the inspected tensors.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inspected: BTreeMap<String, String>,
    /// The framework's warning, if it moved work to the CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workaround: Option<Workaround>,
    /// The pretrained models that `--model` gave it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// How many ops of a model were checked one by one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced_ops: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default)]
    pub expected: Option<Expect>,
    /// A failure that nothing expects, or a pass where a steady failure is expected.
    #[serde(default)]
    pub news: bool,
}

impl Case {
    /// Whether a machine with so many cores had more to do than that while this case was timed.
    pub fn was_busy(&self, cores: u32) -> bool {
        self.load.is_some_and(|load| load > f64::from(cores) + 0.5)
    }

    /// A case that has not run.
    pub fn new([scenario, claim, case]: [&str; 3], role: Role, backend: Backend, dtype: Precision) -> Self {
        Self {
            run: String::new(),
            scenario: scenario.into(),
            claim: claim.into(),
            case: case.into(),
            role,
            backend,
            device: None,
            dtype,
            packages: Packages::new(),
            outcome: Outcome::Skipped,
            detail: String::new(),
            whole_failure: String::new(),
            its_per_sec: None,
            peak_bytes: None,
            peak_source: None,
            baseline_bytes: None,
            budget_bytes: None,
            seed: 0,
            program_hash: String::new(),
            seconds: None,
            threads: None,
            load: None,
            repeats: None,
            error_ratio: None,
            error: None,
            provider: None,
            computed_in: None,
            first_result_seconds: None,
            damage: None,
            coverage: None,
            reference: None,
            spots: Vec::new(),
            not_checked: false,
            marginal: false,
            broken_setup: false,
            timings: Vec::new(),
            memory: None,
            growth: None,
            inspected: BTreeMap::new(),
            fallback: None,
            workaround: None,
            models: Vec::new(),
            traced_ops: None,
            attachments: Vec::new(),
            expected: None,
            news: false,
        }
    }

    /// The peak, less what the worker held before its first step.
    pub fn peak_growth(&self) -> Option<Bytes> {
        Some(self.peak_bytes?.above(self.baseline_bytes?))
    }
}

/// A few neighbouring values that a right run has in one of its tensors.
#[derive(Debug, Clone, Default, PartialEq)]
#[doc(hidden)]
pub struct Spots {
    /// After which of the flattened steps, in which variable, as its how-manieth tensor.
    pub place: (usize, String, usize),
    pub dtype: faultline_program::DType,
    pub shape: Vec<usize>,
    /// Counted through the whole tensor, with two for each complex number.
    pub first: usize,
    /// Each true value, exactly if it is an integer, and how far off it may be; `None` where anything may stand.
    pub values: Vec<Option<(Result<i64, f64>, f64)>>,
    /// How far off they may be together, as a root mean square.
    pub together: Option<f64>,
}

/// A file that a case left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Attachment {
    /// `picture`, `reference` or `difference`; `case` and its `inputs` for the first op that diverged.
    pub name: String,
    /// From the folder of the results file, with `/` between its parts.
    pub file: String,
}

impl Attachment {
    pub fn new(name: &str, file: String) -> Self {
        Self { name: name.into(), file }
    }
}

/// How often repeated work went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Repeats {
    pub failed: u32,
    pub of: u32,
}

/// The samples of one timed stage, without its warm-up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Timing {
    pub label: String,
    /// From the median sample. Null if the output was wrong, or only the warm-up ran.
    pub its_per_sec: Option<f64>,
    /// Wall time of one iteration, for each sample.
    pub wall_ns: Vec<u64>,
    /// Mean CPU time of one iteration, over all threads.
    pub cpu_ns: Option<u64>,
    /// The median time of an iteration, less any wait for a core, over that of a fixed piece of work timed in turns with it.
    /// Null on a GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub yardsticks: Option<f64>,
}

/// What a workaround did, beside its trigger. Null is unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Workaround {
    /// The trigger failed without it.
    pub needed: Option<bool>,
    pub took_effect: Option<bool>,
    /// Null where there was nothing to cure.
    pub cured: Option<bool>,
    /// Its time for an iteration over the trigger's.
    pub time_ratio: Option<f64>,
    /// Its peak growth less the trigger's.
    pub extra_bytes: Option<i64>,
}
