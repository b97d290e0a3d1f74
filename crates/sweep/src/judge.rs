//! One trial's answer, against its twin and against the f64 reference.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use faultline_oracle::{Certainty, add_spread, glance};
use faultline_program::{HostTensor, Program, Step};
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

/// The program without the reads that need no reference, and the rest of its tensors by their new
/// index. Those are a twin that has the result's very bits, and inputs that are as they were made.
fn open_questions<'a>(
    trial: &Trial,
    program: &Program,
    streams: &BTreeMap<String, HostTensor>,
    reads: &'a [(usize, HostTensor)],
    same_twin: bool,
) -> (Program, Vec<(usize, &'a HostTensor)>) {
    if trial.passes > 1 {
        return (program.clone(), reads.iter().map(|(read, tensor)| (*read, tensor)).collect());
    }
    let is_intact = |name: &String, tensor: &HostTensor| {
        let mut inputs = program.steps.iter().filter_map(|step| match step {
            Step::Input(input) if input.name == *name => Some(input),
            _ => None,
        });
        inputs.next_back().is_some_and(|input| {
            (input.dtype, &input.shape) == (tensor.dtype, &tensor.shape)
                && match input.fill.constant() {
                    Some(value) => {
                        let element = HostTensor::from_values(input.dtype, vec![1], [value]).bytes;
                        tensor.bytes.chunks(element.len()).all(|own| own == element)
                    }
                    None => streams[&input.stream].bytes.starts_with(&tensor.bytes),
                }
        })
    };
    let result = usize::from(trial.relation != Relation::None);
    let (mut steps, mut open, mut index) = (Vec::new(), Vec::new(), 0);
    for step in &program.steps {
        if let Step::Read { name } = step {
            let tensor = reads.iter().find(|(read, _)| *read == index).map(|(_, tensor)| tensor);
            let settled = |tensor: &&HostTensor| match index.cmp(&result) {
                Ordering::Less => same_twin,
                Ordering::Equal => false,
                Ordering::Greater => is_intact(name, tensor),
            };
            let unsettled = tensor.filter(|tensor| !settled(tensor));
            index += 1;
            let Some(tensor) = unsettled else { continue };
            open.push((open.len(), tensor));
        }
        steps.push(step.clone());
    }
    (Program { steps }, open)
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
    if matches!(twins, Some(Agreement::Same | Agreement::Close))
        && trial.passes == 1
        && trial.work() > Some(COSTLY)
    {
        return Ruling::Right(0.0);
    }
    let (program, reads) = &open_questions(trial, program, streams, reads, twins == Some(Agreement::Same));
    let mut expected = glance(program, streams);
    let (mut wrong, mut worst) = (Vec::new(), 0.0_f64);
    for &(read, tensor) in reads {
        let Some(comparison) = expected.get(read).map(|expected| expected.compare(tensor)) else { continue };
        worst = worst.max(comparison.error_ratio.unwrap_or(0.0));
        wrong.extend(comparison.damage.map(|damage| (read, tensor, damage.pattern)));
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

#[cfg(test)]
mod tests {
    use faultline_program::{DType, Op};

    use super::*;

    #[test]
    fn damage_is_seen_in_the_twin_the_result_and_the_input() {
        let trial = Trial { relation: Relation::Again, ..Trial::plain(Op::Exp, DType::F32, vec![40], 1) };
        let program = trial.program().unwrap().with_input_checks();
        let streams = program.streams(1);
        let ruling = |damaged: &[usize]| {
            let mut reads: Vec<_> =
                glance(&program, &streams).iter().map(|own| own.honest()).enumerate().collect();
            damaged.iter().for_each(|&read| reads[read].1.bytes[3] ^= 0x80);
            rule(&trial, &program, &streams, &Ok(reads))
        };
        assert!(matches!(ruling(&[]), Ruling::Right(_)));
        for damaged in [&[0][..], &[1], &[0, 1], &[2]] {
            assert_eq!(ruling(damaged), Ruling::Failed(Outcome::Wrong), "{damaged:?}");
        }
    }
}
