//! A failure that has been shrunk.

mod edits;
mod shrinker;
mod steps;
mod story;

use faultline_program::DType;
use faultline_record::{Device, Outcome};

use crate::Trial;
use crate::traits::Traits;
pub use shrinker::Shrinker;
pub use steps::steps;
pub use story::{Story, Written, follows_its_dtype, kin};

#[derive(Debug, Clone)]
pub struct Fault {
    pub trial: Trial,
    pub outcome: Outcome,
    pub traits: Traits,
    /// All in which this very trial fails so.
    pub dtypes: Vec<DType>,
    pub control: Option<Trial>,
    /// It fails with every seed that was tried, and not with the sweep's alone.
    pub any_seed: bool,
    /// The time ran out while it was being shrunk.
    pub cut_short: bool,
}

impl Fault {
    pub fn new(trial: Trial, outcome: Outcome, any_seed: bool) -> Self {
        let (dtypes, traits) = (vec![trial.dtype], trial.traits());
        Self { trial, outcome, traits, dtypes, control: None, any_seed, cut_short: false }
    }

    pub fn story(&self) -> Story {
        Story {
            title: self.trial.op.name().into(),
            dtypes: self.dtypes.clone(),
            any_seed: self.any_seed,
            cut_short: self.cut_short,
            comes_and_goes: self.trial.passes > 1,
            ..Story::new(self.trial.op.torch_name(), self.outcome, self.traits.clone(), self.trial.dtype)
        }
    }

    /// The text of its case file.
    pub fn source(&self, device: &Device, seed: u64) -> String {
        let written = |own: &Trial| Written {
            program: own.program().unwrap_or_default(),
            dtype: own.dtype,
            threads: own.threads,
            compiler: None,
        };
        self.story().source(device, seed, &written(&self.trial), self.control.as_ref().map(written).as_ref())
    }
}
