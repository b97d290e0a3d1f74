use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Call, DType, Derivative, Input, Op, Operator, View, digest};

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
    Operator(Operator),
    Derivative(Derivative),
}

impl Step {
    /// The steps inside a block; none for any other step.
    pub fn body(&self) -> &[Step] {
        match self {
            Self::Repeat { steps, .. }
            | Self::Each { steps, .. }
            | Self::Lap { steps, .. }
            | Self::Bench { steps, .. } => steps,
            Self::Input(_) | Self::Call(_) | Self::View { .. } | Self::Operator(_) | Self::Derivative(_) => {
                &[]
            }
            Self::Free { .. } | Self::Read { .. } | Self::Inspect { .. } => &[],
            Self::EmptyCache | Self::Sync | Self::Sample { .. } => &[],
        }
    }

    /// The steps inside a block, to be changed.
    pub fn body_mut(&mut self) -> Option<&mut Vec<Step>> {
        match self {
            Self::Repeat { steps, .. }
            | Self::Each { steps, .. }
            | Self::Lap { steps, .. }
            | Self::Bench { steps, .. } => Some(steps),
            Self::Input(_) | Self::Call(_) | Self::View { .. } | Self::Operator(_) | Self::Derivative(_) => {
                None
            }
            Self::Free { .. } | Self::Read { .. } | Self::Inspect { .. } => None,
            Self::EmptyCache | Self::Sync | Self::Sample { .. } => None,
        }
    }

    /// The names that this step itself reads, each as often as it is named.
    pub fn uses(&self) -> Vec<&String> {
        match self {
            Self::Call(call) => call.args.iter().chain(call.form.overwrites().then_some(&call.out)).collect(),
            Self::Operator(operator) => operator.tensors(),
            Self::Derivative(own) => {
                [&own.result].into_iter().chain(&own.of).chain(&own.directions).collect()
            }
            Self::View { of: name, .. } | Self::Read { name } | Self::Inspect { name } => vec![name],
            Self::Input(_) | Self::Free { .. } | Self::EmptyCache | Self::Sync | Self::Sample { .. } => {
                Vec::new()
            }
            Self::Repeat { .. } | Self::Each { .. } | Self::Lap { .. } | Self::Bench { .. } => Vec::new(),
        }
    }

    /// The names that this step itself gives to tensors.
    pub fn results(&self) -> Vec<&String> {
        match self {
            Self::Input(input) | Self::Each { input, .. } => vec![&input.name],
            Self::Call(call) => Vec::from_iter((!call.form.overwrites()).then_some(&call.out)),
            Self::Operator(Operator { out, .. }) | Self::Derivative(Derivative { out, .. }) => {
                out.iter().collect()
            }
            Self::View { out, .. } => vec![out],
            Self::Free { .. } | Self::Read { .. } | Self::Inspect { .. } | Self::EmptyCache | Self::Sync => {
                Vec::new()
            }
            Self::Sample { .. } | Self::Repeat { .. } | Self::Lap { .. } | Self::Bench { .. } => Vec::new(),
        }
    }

    /// The first of [`Self::results`]. A portable step has no other.
    pub fn binds(&self) -> Option<&String> {
        self.results().first().copied()
    }

    /// The tensors that this step itself says that it overwrites.
    pub fn writes(&self) -> Vec<&String> {
        match self {
            Self::Call(call) => Vec::from_iter(call.form.overwrites().then_some(&call.out)),
            Self::Operator(operator) => operator.written(),
            Self::Input(_) | Self::View { .. } | Self::Derivative(_) | Self::Free { .. } => Vec::new(),
            Self::Read { .. } | Self::Inspect { .. } | Self::EmptyCache | Self::Sync => Vec::new(),
            Self::Sample { .. } | Self::Repeat { .. } | Self::Each { .. } => Vec::new(),
            Self::Lap { .. } | Self::Bench { .. } => Vec::new(),
        }
    }

    /// In its case file, where that is known.
    pub fn line(&self) -> Option<usize> {
        match self {
            Self::Operator(Operator { line, .. }) | Self::Derivative(Derivative { line, .. }) => *line,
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
            Self::Free { .. } | Self::Read { .. } | Self::Operator(_) | Self::Derivative(_) => false,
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
            Self::Operator(operator) => {
                let tensors: Vec<&str> = operator.tensors().into_iter().map(String::as_str).collect();
                write!(f, "{} = {}({})", operator.out.join(", "), operator.name(), tensors.join(", "))
            }
            Self::Derivative(own) => {
                let kind = if own.forward { "jvp" } else { "grad" };
                write!(f, "{} = {kind} of {} by {}", own.out.join(", "), own.result, own.of.join(", "))
            }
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

impl Program {
    /// Names the work, whatever its seed.
    pub fn hash(&self) -> String {
        digest(&serde_json::to_vec(self).expect("a program has only string keys"))
    }

    /// Every step, blocks and their contents alike, each once.
    pub fn flatten(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::flatten)
    }

    /// Lets `change` alter or replace every step, in order. What it leaves inside a block comes next.
    pub fn edit(&mut self, mut change: impl FnMut(&mut Step)) {
        let mut left: Vec<&mut Step> = self.steps.iter_mut().rev().collect();
        while let Some(step) = left.pop() {
            change(step);
            left.extend(step.body_mut().into_iter().flatten().rev());
        }
    }

    /// Describes the step that these indices lead to through the nested blocks.
    pub fn describe(&self, path: &[usize]) -> Option<String> {
        let (first, rest) = path.split_first()?;
        let step = rest.iter().try_fold(self.steps.get(*first)?, |step, &index| step.body().get(index))?;
        let number: Vec<String> = path.iter().map(|index| (index + 1).to_string()).collect();
        Some(
            step.line().map_or(format!("step {} ({step})", number.join(".")), |line| {
                format!("line {line} ({step})")
            }),
        )
    }

    /// Those that its inputs and casts name.
    pub fn dtypes(&self) -> impl Iterator<Item = DType> {
        self.flatten().filter_map(|step| match step {
            Step::Input(input) | Step::Each { input, .. } => Some(input.dtype),
            Step::Call(Call { op: Op::Cast { dtype }, .. }) => Some(*dtype),
            _ => None,
        })
    }

    /// Whether every framework can be asked to run it, and the oracle knows its results. Any other is torch's alone.
    pub fn is_portable(&self) -> bool {
        self.dtypes().all(|dtype| DType::FLOATS.contains(&dtype))
            && !self.flatten().any(|step| matches!(step, Step::Operator(_) | Step::Derivative(_)))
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
}
