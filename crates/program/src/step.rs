use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Call, Input, View};

/// A branch-free list of steps over named tensors.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Program {
    pub steps: Vec<Step>,
}

/// Why memory is sampled at a point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mark {
    /// The worker is ready, and has run nothing.
    Start,
    Loaded,
    /// Between two iterations of a loop.
    Iteration,
    /// The tensors are freed.
    Freed,
    /// The cache is emptied too.
    Emptied,
    End,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    Input(Input),
    Call(Call),
    View {
        out: String,
        of: String,
        view: View,
    },
    Free {
        names: Vec<String>,
    },
    /// Asks the allocator to give back what it holds but does not use.
    EmptyCache,
    Sync,
    Sample {
        mark: Mark,
    },
    /// Sends a tensor to the judge.
    Read {
        name: String,
    },
    /// Reports the dtype and layout that the framework really gave a tensor.
    Inspect {
        name: String,
    },
    /// Runs `steps` `most` times, or stops after `least` once `seconds` have passed.
    Repeat {
        least: u32,
        most: u32,
        seconds: f64,
        steps: Vec<Step>,
    },
    /// For each shape, makes `input` in that shape and runs `steps`.
    Each {
        input: Input,
        shapes: Vec<Vec<usize>>,
        steps: Vec<Step>,
    },
    /// Times one pass of `steps`. The first lap of a label is its warm-up.
    Lap {
        label: String,
        steps: Vec<Step>,
    },
    /// Times short work in batches, until the samples are stable or `seconds` have passed.
    Bench {
        label: String,
        seconds: f64,
        steps: Vec<Step>,
    },
}

impl Step {
    /// The steps inside a block; none for any other step.
    pub fn body(&self) -> &[Step] {
        match self {
            Self::Repeat { steps, .. }
            | Self::Each { steps, .. }
            | Self::Lap { steps, .. }
            | Self::Bench { steps, .. } => steps,
            _ => &[],
        }
    }

    /// The steps inside a block, to be changed.
    pub fn body_mut(&mut self) -> Option<&mut Vec<Step>> {
        match self {
            Self::Repeat { steps, .. }
            | Self::Each { steps, .. }
            | Self::Lap { steps, .. }
            | Self::Bench { steps, .. } => Some(steps),
            _ => None,
        }
    }

    /// The names that this step itself reads.
    pub fn uses(&self) -> Vec<&String> {
        match self {
            Self::Call(call) => call.args.iter().chain(call.form.overwrites().then_some(&call.out)).collect(),
            Self::View { of: name, .. } | Self::Read { name } | Self::Inspect { name } => vec![name],
            _ => Vec::new(),
        }
    }

    /// The name that this step itself gives to a tensor.
    pub fn binds(&self) -> Option<&String> {
        match self {
            Self::Input(input) | Self::Each { input, .. } => Some(&input.name),
            Self::Call(call) if !call.form.overwrites() => Some(&call.out),
            Self::View { out, .. } => Some(out),
            _ => None,
        }
    }

    /// Whether it only waits, measures, or repeats or times other steps. Code that wants a program's values
    /// alone may pass over such a step, and over no other.
    pub fn leaves_values_alone(&self) -> bool {
        match self {
            Self::EmptyCache | Self::Sync | Self::Sample { .. } | Self::Inspect { .. } => true,
            Self::Repeat { .. } | Self::Lap { .. } | Self::Bench { .. } => true,
            Self::Input(_) | Self::Each { .. } | Self::Call(_) | Self::View { .. } => false,
            Self::Free { .. } | Self::Read { .. } => false,
        }
    }

    /// This step and all that it contains, in order, each once.
    pub fn flatten(&self) -> Vec<&Step> {
        std::iter::once(self).chain(self.body().iter().flat_map(Self::flatten)).collect()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(input) => write!(f, "{} = input {:?} {}", input.name, input.shape, input.dtype),
            Self::Call(call) => write!(f, "{} = {}({})", call.out, call.op.name(), call.args.join(", ")),
            Self::View { out, of, .. } => write!(f, "{out} = view of {of}"),
            Self::Free { .. } => f.write_str("free"),
            Self::EmptyCache => f.write_str("empty the cache"),
            Self::Sync => f.write_str("synchronise"),
            Self::Sample { .. } => f.write_str("sample memory"),
            Self::Read { name } => write!(f, "read {name}"),
            Self::Inspect { name } => write!(f, "inspect {name}"),
            Self::Repeat { .. } => f.write_str("repeat"),
            Self::Each { input, .. } => write!(f, "each shape of {}", input.name),
            Self::Lap { label, .. } | Self::Bench { label, .. } => write!(f, "timing of {label}"),
        }
    }
}

/// A short, stable name for some bytes.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Program {
    /// Names the work, whatever its seed.
    pub fn hash(&self) -> String {
        digest(&serde_json::to_vec(self).expect("a program has only string keys"))
    }

    /// Every step, blocks and their contents alike, each once.
    pub fn flatten(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::flatten)
    }

    /// Describes the step that these indices lead to through the nested blocks.
    pub fn describe(&self, path: &[usize]) -> Option<String> {
        let (first, rest) = path.split_first()?;
        let step = rest.iter().try_fold(self.steps.get(*first)?, |step, &index| step.body().get(index))?;
        let number: Vec<String> = path.iter().map(|index| (index + 1).to_string()).collect();
        Some(format!("step {} ({step})", number.join(".")))
    }

    /// The same reads, each once, with nothing timed, sampled or repeated. A loop's passes are all alike, so
    /// its last stands for all.
    #[must_use]
    pub fn values_only(&self) -> Self {
        let steps = self.flatten().filter(|step| !step.leaves_values_alone()).filter_map(|step| match step {
            Step::Each { input, shapes, .. } => {
                shapes.last().map(|shape| Step::Input(input.with_shape(shape)))
            }
            step => Some(step.clone()),
        });
        Self { steps: steps.collect() }
    }

    pub(crate) fn inputs(&self) -> Vec<Input> {
        self.flatten()
            .flat_map(|step| match step {
                Step::Input(input) => vec![input.clone()],
                Step::Each { input, shapes, .. } => {
                    shapes.iter().map(|shape| input.with_shape(shape)).collect()
                }
                _ => Vec::new(),
            })
            .collect()
    }
}
