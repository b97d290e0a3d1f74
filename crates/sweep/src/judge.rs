//! One trial's answer, against its twin and against the f64 reference.

use std::collections::BTreeMap;

use faultline_oracle::{Certainty, add_spread, glance};
use faultline_program::{HostTensor, Program};
use faultline_record::{Outcome, Pattern};
use faultline_runner::Answer;

use crate::traits::{Trait, of_fill};
use crate::trial::relation::{Agreement, agreement};
use crate::trial::{Relation, Trial};

/// Beyond this much work, a trial that agrees with its twin is spared the reference.
const COSTLY: usize = 1 << 17;
/// An error with one of these is the framework's own broken rule. Any other is its way to refuse.
const INTERNAL: [&str; 4] = [
    "INTERNAL ASSERT FAILED",
    "please report a bug",
    "could not execute a primitive",
    "did not return the tensor",
];

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Ruling {
    /// With its largest error, as a share of the allowed one.
    Right(f64),
    /// Past the usual tolerance, by what rounding, overflow or a convention may explain.
    Doubtful,
    Failed(Outcome),
    /// The framework lacks it, or raised an error.
    Refused,
}

pub fn rule(
    trial: &Trial,
    program: &Program,
    streams: &BTreeMap<String, HostTensor>,
    answer: &Answer,
) -> Ruling {
    let reads = match answer {
        Ok(reads) => reads,
        Err((outcome @ (Outcome::Crash | Outcome::Timeout | Outcome::Oom), _)) => {
            return Ruling::Failed(*outcome);
        }
        Err((Outcome::Error, why)) if INTERNAL.iter().any(|words| why.contains(words)) => {
            return Ruling::Failed(Outcome::Error);
        }
        Err(_) => return Ruling::Refused,
    };
    let twins = match &reads[..] {
        [(_, twin), (_, result), ..] if trial.relation != Relation::None => Some(agreement(result, twin)),
        _ => None,
    };
    if twins == Some(Agreement::Close) && trial.passes == 1 && trial.work() > Some(COSTLY) {
        return Ruling::Right(0.0);
    }
    let mut expected = glance(program, streams);
    let (mut wrong, mut worst) = (Vec::new(), 0.0_f64);
    for (read, tensor) in reads {
        let Some(comparison) = expected.get(*read).map(|expected| expected.compare(tensor)) else { continue };
        worst = worst.max(comparison.error_ratio.unwrap_or(0.0));
        wrong.extend(comparison.damage.map(|damage| (*read, tensor, damage.pattern)));
    }
    if wrong.is_empty() {
        return Ruling::Right(worst);
    }
    add_spread(&mut expected, program, streams);
    // NaN that came in has to go out. NaN from infinity less infinity is a convention, unless the
    // framework itself is of two minds.
    let fed_nan = !trial.sizes.contains(&0)
        && trial.operands.iter().any(|operand| of_fill(operand.fill, 0) == Some(Trait::Nan));
    let least =
        if fed_nan || twins == Some(Agreement::NanInOne) { Certainty::HidesNan } else { Certainty::Wrong };
    if wrong.iter().all(|&(read, tensor, _)| expected[read].certainty(tensor) < least) {
        return Ruling::Doubtful;
    }
    // As `run` will name it.
    let changed = wrong.iter().any(|&(.., pattern)| pattern == Pattern::ChangedInput);
    Ruling::Failed(if wrong[0].2 == Pattern::NonFinite && !changed {
        Outcome::NonFinite
    } else {
        Outcome::Wrong
    })
}
