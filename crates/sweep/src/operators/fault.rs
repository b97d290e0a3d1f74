//! A variation that fails, and its case file.

use faultline_record::{Case, Device, Outcome, Phase, without_figures};

use super::screen::COMPILER;
use super::variation::Variation;
use crate::fault::{Story, Written, kin};
use crate::traits::{Trait, Traits};

#[derive(Debug, Clone)]
pub struct Fault {
    pub variation: Variation,
    pub story: Story,
    pub control: Option<Variation>,
    /// What it has in common with any other op's fault of the same cause.
    pub mark: Option<String>,
}

/// One broken rule gives the same words in every op, and a device without f64 functions the same error.
pub fn mark(case: &Case) -> Option<String> {
    match (case.outcome, case.damage.as_ref().and_then(|damage| damage.worst_error)) {
        (Outcome::Error, _) => {
            Some(without_figures(case.detail.split(" at line ").next().unwrap_or_default()))
        }
        (Outcome::Wrong, Some(error)) if (1e-13..2e-6).contains(&error) => Some("the accuracy of f32".into()),
        _ => None,
    }
}

impl Fault {
    pub fn new(variation: Variation, outcome: Outcome) -> Self {
        let mut story = Story::new(&variation.sample.op, outcome, variation.traits(), variation.dtype);
        story.phase = variation.shown_phase();
        story.after = variation.chain.iter().map(|link| link.op.clone()).collect();
        story.kernels.clone_from(&variation.sample.kernels);
        Self { variation, story, control: None, mark: None }
    }

    /// Whether a failure is this fault again: in the same kernels, under whatever name, with all that it depends on.
    pub fn explains(&self, other: &Variation, outcome: Outcome, traits: &Traits) -> bool {
        let (own, sample) = (&self.variation, &other.sample);
        let shares_kernels = !own.sample.kernels.is_empty()
            && own.sample.kernels.iter().all(|kernel| sample.kernels.contains(kernel))
            // An op that is made of many may use a simple one with other values.
            && (own.sample.kernels == sample.kernels || !own.sample.is_elementwise);
        (own.sample.op == sample.op || shares_kernels)
            && (self.story.phase == Phase::Forward || self.story.phase == other.shown_phase())
            && (self.story.outcome == outcome
                || (self.story.outcome.is_wrong_result() && outcome.is_wrong_result())
                || self.is_harmful())
            && self.story.dtypes.iter().any(|dtype| kin(*dtype) == kin(other.dtype))
            && self.story.traits.is_subset(traits)
    }

    /// It may end its worker, or write where it should not.
    pub fn is_harmful(&self) -> bool {
        self.story.outcome == Outcome::Crash || self.story.traits.contains(&Trait::IntoView)
    }

    pub fn source(&self, device: &Device, seed: u64) -> String {
        let written = |own: &Variation| Written {
            program: own.program("").unwrap_or_default(),
            dtype: own.dtype,
            threads: own.threads.filter(|&threads| threads > 1 || own.work() > 1 << 14),
            compiler: own.is_compiled.then_some(COMPILER),
        };
        self.story.source(
            device,
            seed,
            &written(&self.variation),
            self.control.as_ref().map(written).as_ref(),
        )
    }
}
