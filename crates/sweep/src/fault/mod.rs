//! A failure that has been shrunk.

mod case;
mod edits;
mod shrinker;

use faultline_program::DType;
use faultline_record::Outcome;

use crate::Trial;
use crate::traits::Traits;
pub use shrinker::Shrinker;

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
}
