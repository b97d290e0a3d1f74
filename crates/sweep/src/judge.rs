//! One trial's answer, and its twin's, against the f64 reference.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use faultline_oracle::tolerance::MARGIN;
use faultline_oracle::{Certainty, add_spread, glance};
use faultline_program::{HostTensor, Program, Step};
use faultline_record::{Case, Outcome, Pattern};
use faultline_runner::Answer;

use crate::trial::{Relation, Trial};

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
    /// Past the usual tolerance, by what rounding or underflow may explain.
    Doubtful,
    /// The judge could not have found most of its result wrong.
    NotChecked,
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

/// Of a program that did not reach its end.
pub fn rule_on_failure((outcome, why): &(Outcome, String)) -> Ruling {
    match outcome {
        Outcome::Crash | Outcome::Timeout | Outcome::Oom => Ruling::Failed(*outcome),
        Outcome::Error if INTERNAL.iter().any(|words| why.contains(words)) => Ruling::Failed(Outcome::Error),
        _ => Ruling::Refused,
    }
}

/// Whether a case is wrong by so little that a kernel with a few more roundings may explain it.
pub fn is_marginal(case: &Case) -> bool {
    case.outcome == Outcome::Wrong && case.error_ratio.is_some_and(|ratio| ratio < MARGIN)
}

pub fn rule(
    trial: &Trial,
    program: &Program,
    streams: &BTreeMap<String, HostTensor>,
    answer: &Answer,
) -> Ruling {
    let reads = match answer {
        Ok(reads) => reads,
        Err(failure) => return rule_on_failure(failure),
    };
    let same_twin = matches!(&reads[..], [(_, twin), (_, result), ..]
        if trial.relation != Relation::None && twin.dtype == result.dtype && result.bytes.ends_with(&twin.bytes));
    let (program, reads) = &open_questions(trial, program, streams, reads, same_twin);
    let mut expected = glance(program, streams);
    let (mut wrong, mut worst, mut checked) = (Vec::new(), 0.0_f64, true);
    for &(read, tensor) in reads {
        let Some(comparison) = expected.get(read).map(|expected| expected.compare(tensor)) else { continue };
        worst = worst.max(comparison.error_ratio.unwrap_or(0.0));
        checked &= comparison.mostly_unchecked().is_none();
        wrong.extend(comparison.damage.map(|damage| (read, tensor, damage.pattern)));
    }
    if wrong.is_empty() {
        return if checked { Ruling::Right(worst) } else { Ruling::NotChecked };
    }
    add_spread(&mut expected, program, streams);
    if wrong.iter().all(|&(read, tensor, _)| expected[read].certainty(tensor) == Certainty::Doubtful) {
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
