//! The edits that make a call smaller, and take the program's own values out of it.

use faultline_program::Argument;
use faultline_record::Outcome;
use faultline_runner::{RunError, Runner, Target};
use faultline_shrink::{Problem, Runs, Seeds};

use std::time::Instant;

use crate::call::{Call, edit_arguments};
use crate::trial;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    /// That input's values.
    Seed(usize),
    /// Every dimension and every argument of the one size gets the other.
    Resize(usize, usize),
    /// Of a compiled region: it ends after so many steps.
    End(usize),
}

pub struct Shrinking<'a> {
    pub runner: &'a mut Runner,
    pub target: &'a Target,
    pub deadline: Instant,
    /// What has run, and how it failed. A case is decided on a fixed set of seeds, so once is enough.
    pub tried: Vec<(Call, Option<Outcome>)>,
}

pub fn resized(call: &Call, from: usize, to: usize) -> Call {
    let mut edited =
        Call { inputs: call.inputs.iter().map(|input| input.cut(from, to)).collect(), ..call.clone() };
    let resize = |own: &mut Argument| {
        // Smaller numbers are as likely to be a dimension or a stride.
        if *own == Argument::Integer(from as i64) && from > 4 {
            *own = Argument::Integer(to as i64);
        }
    };
    edited.steps.iter_mut().for_each(|step| edit_arguments(step, &resize));
    edited
}

/// From the largest.
pub fn sizes(call: &Call) -> Vec<usize> {
    let all = std::collections::BTreeSet::from_iter(call.inputs.iter().flat_map(|input| input.shape()));
    all.into_iter().rev().filter(|&size| size > 1).collect()
}

impl Problem for Shrinking<'_> {
    type Case = Call;
    type Edit = Edit;
    type Failure = Outcome;
    type Error = RunError;

    fn edits(&self, call: &Call) -> Vec<Edit> {
        let ends = [1, call.steps.len() / 2].into_iter().filter(|end| (1..call.steps.len()).contains(end));
        let smaller = |size: usize| {
            [(size > 16).then_some(size / 8), Some(size / 2)]
                .into_iter()
                .flatten()
                .map(move |to| Edit::Resize(size, to))
        };
        // Each trial of compiled code takes seconds, and its sizes seldom matter.
        let resizes =
            sizes(call).into_iter().filter(|&size| call.compiler.is_none() || size > 64).flat_map(smaller);
        ends.map(Edit::End).chain((0..call.inputs.len()).map(Edit::Seed)).chain(resizes).collect()
    }

    fn apply(&self, edit: &Edit, call: &Call) -> Option<Call> {
        let mut edited = call.clone();
        match *edit {
            Edit::Seed(at) => edited.inputs[at] = call.inputs[at].seeded()?,
            Edit::Resize(from, to) => edited = resized(call, from, to),
            Edit::End(count) => {
                edited.steps.truncate(count);
                edited.results = edited.steps.last()?.out.clone();
            }
        }
        Some(edited).filter(|edited| edited != call)
    }

    fn are_rivals(&self, one: &Edit, other: &Edit) -> bool {
        match (one, other) {
            (Edit::Resize(size, to), Edit::Resize(other, _)) => size == other || to == other,
            _ => matches!((one, other), (Edit::End(_), Edit::End(_))),
        }
    }

    fn run(&mut self, calls: &[Call], _: Seeds) -> Result<Vec<Runs<Outcome>>, RunError> {
        let mut all = Vec::new();
        for call in calls {
            let known = self.tried.iter().find(|(tried, _)| tried == call).map(|&(_, failure)| failure);
            let failure = match known {
                Some(failure) => failure,
                None if Instant::now() > self.deadline => None,
                None => {
                    let failure = trial::run(self.runner, self.target, call, false)?
                        .ok()
                        .and_then(|case| trial::failure(&case));
                    self.tried.retain(|(tried, failure)| {
                        failure.is_some() || tried.inputs.iter().all(|own| !own.is_the_programs())
                    });
                    self.tried.push((call.clone(), failure));
                    failure
                }
            };
            all.push(vec![failure]);
        }
        Ok(all)
    }
}
