//! An error with which a framework turns a call down is not, by itself, a bug.

use faultline_record::{Case, Outcome, Role};
use faultline_scenario::Claim;

/// The exceptions of torch's own checks. A compiler's and a device's failures have other types.
const REFUSALS: [&str; 5] =
    ["RuntimeError", "ValueError", "IndexError", "NotImplementedError", "_LinAlgError"];
/// What says that something broke, or that the op is not there at all.
const NO_REFUSAL: [&str; 5] =
    ["INTERNAL ASSERT", "CUDA error", "HIP error", "not implemented for", "did not return the tensor"];

pub fn is_breakdown(failure: &str) -> bool {
    NO_REFUSAL[..3].iter().any(|words| failure.contains(words))
}

/// What a case's claim says of a call that is refused.
#[derive(Debug, Clone, Copy, Default)]
pub struct Refusal {
    passes: bool,
    /// An error is its symptom.
    may_be_the_bug: bool,
}

impl Refusal {
    pub fn of(claim: &Claim, role: Role) -> Self {
        let may_be_the_bug = claim.symptoms.iter().any(|symptom| symptom.outcome == Outcome::Error);
        Self { passes: claim.refusal_passes && role == Role::Trigger, may_be_the_bug }
    }

    /// `is_torchs_rule` is for a step that torch refuses on the CPU too.
    pub fn weigh(self, line: &mut Case, is_torchs_rule: bool) {
        let is_refusal = matches!(line.outcome, Outcome::Error | Outcome::Unsupported)
            && REFUSALS.iter().any(|kind| line.detail.starts_with(kind))
            && !NO_REFUSAL.iter().any(|words| line.detail.contains(words));
        if is_refusal && self.passes {
            (line.outcome, line.broken_setup) = (Outcome::Pass, false);
            line.detail = format!("the call is refused, as the claim allows: {}", line.detail);
        } else if is_torchs_rule && !self.may_be_the_bug {
            line.broken_setup = true;
        }
    }
}
