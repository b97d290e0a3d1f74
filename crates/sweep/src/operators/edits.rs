//! What makes a variation plainer and smaller, for the shrinker.

use std::time::Instant;

use faultline_record::{Outcome, Phase};
use faultline_runner::RunError;
use faultline_shrink::{Problem, Runs, Seeds};

use super::screen::Screen;
use super::variation::{Operand, Variation};
use crate::judge::Ruling;
use crate::trial::{Arrangement, Style};

const SEEDS: u64 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Edit {
    Forward,
    FirstDerivative,
    Link(usize),
    Style,
    Target,
    Threads,
    Values(usize),
    Arrangement(usize),
    /// By its place among the sample's numbers and flags.
    Scalar(usize),
    /// An axis, and its new size.
    Size(usize, usize),
}

/// Those that take away a factor, and then those that make it smaller.
pub fn edits(own: &Variation) -> Vec<Edit> {
    let operands = (0..own.operands.len()).flat_map(|at| [Edit::Values(at), Edit::Arrangement(at)]);
    let smaller = own.sample.axes.iter().zip(&own.sizes).enumerate().flat_map(|(at, (axis, &size))| {
        let least = if own.sample.has_indices() { axis.size } else { 1 };
        let is_plainer = move |to: &usize| (least..size).contains(to) || (size == 0 && *to == axis.size);
        let sizes = [1, 2, axis.size, size / 16, size / 2].into_iter().filter(is_plainer);
        sizes.map(move |to| Edit::Size(at, to))
    });
    let factors = [Edit::Forward, Edit::FirstDerivative, Edit::Style, Edit::Target, Edit::Threads]
        .into_iter()
        .chain(operands);
    let scalars = own.scalars.iter().map(|(at, _)| Edit::Scalar(*at));
    (0..own.chain.len()).rev().map(Edit::Link).chain(factors).chain(scalars).chain(smaller).collect()
}

pub fn apply(edit: Edit, own: &Variation) -> Option<Variation> {
    let mut edited = own.clone();
    match edit {
        Edit::Forward => (edited.phase, edited.result) = (Phase::Forward, 0),
        Edit::FirstDerivative => edited.second = None,
        Edit::Link(at) => _ = edited.chain.splice(at.min(own.chain.len())..(at + 1).min(own.chain.len()), []),
        Edit::Style => edited.style = Style::Function,
        Edit::Target => edited.target = Arrangement::Plain,
        Edit::Threads => edited.threads = own.threads.min(Some(1)),
        Edit::Values(at) => edited.operands[at].fill = None,
        Edit::Arrangement(at) => {
            edited.operands[at] = Operand { fill: own.operands[at].fill, ..Operand::PLAIN }
        }
        Edit::Scalar(place) => edited.scalars.retain(|(at, _)| *at != place),
        Edit::Size(axis, size) => edited.sizes[axis] = size,
    }
    Some(edited.tidied()).filter(|edited| edited != own)
}

pub struct Shrinking<'a, 'b> {
    pub screen: &'a mut Screen<'b>,
    pub deadline: Instant,
}

fn failure(ruling: Option<Ruling>) -> Option<Outcome> {
    if let Some(Ruling::Failed(outcome)) = ruling { Some(outcome) } else { None }
}

impl Problem for Shrinking<'_, '_> {
    type Case = Variation;
    type Edit = Edit;
    type Failure = Outcome;
    type Error = RunError;

    fn edits(&self, own: &Variation) -> Vec<Edit> {
        edits(own)
    }

    fn apply(&self, edit: &Edit, own: &Variation) -> Option<Variation> {
        apply(*edit, own)
    }

    fn are_rivals(&self, one: &Edit, other: &Edit) -> bool {
        matches!((one, other), (Edit::Size(axis, _), Edit::Size(same, _)) if axis == same)
    }

    fn run(&mut self, all: &[Variation], seeds: Seeds) -> Result<Vec<Runs<Outcome>>, RunError> {
        let (seed, count) = (self.screen.runner.options.seed, if seeds == Seeds::Own { 1 } else { SEEDS });
        let seeded = Vec::from_iter(
            all.iter().flat_map(|own| (0..count).map(move |more| (own, seed.wrapping_add(more)))),
        );
        let screened = self.screen.eager(&seeded, self.deadline)?;
        let failures = Vec::from_iter(screened.into_iter().map(|own| failure(own.map(|own| own.ruling))));
        Ok(failures.chunks(count as usize).map(<[_]>::to_vec).collect())
    }

    /// An error that is only just past the limit in one size may be infinite in the next.
    fn is_alike(&self, (_, before): (&Variation, Outcome), (_, after): (&Variation, Outcome)) -> bool {
        before == after || [before, after].iter().all(|own| own.is_wrong_result())
    }
}

/// The same for compiled code, in which each try takes seconds: sizes go back to the sample's, and nothing runs twice.
pub struct ShrinkingCompiled<'a, 'b> {
    pub eager: Shrinking<'a, 'b>,
    pub tried: Vec<(Variation, Option<Outcome>)>,
}

impl Problem for ShrinkingCompiled<'_, '_> {
    type Case = Variation;
    type Edit = Edit;
    type Failure = Outcome;
    type Error = RunError;

    fn edits(&self, own: &Variation) -> Vec<Edit> {
        let is_wanted = |edit: &Edit| !matches!(*edit, Edit::Size(axis, to) if to != own.sample.axes[axis].size || own.work() < 1024);
        let mut all = Vec::from_iter(edits(own).into_iter().filter(is_wanted));
        all.dedup();
        all
    }

    fn apply(&self, edit: &Edit, own: &Variation) -> Option<Variation> {
        apply(*edit, own)
    }

    fn are_rivals(&self, one: &Edit, other: &Edit) -> bool {
        self.eager.are_rivals(one, other)
    }

    fn run(&mut self, all: &[Variation], _: Seeds) -> Result<Vec<Runs<Outcome>>, RunError> {
        let mut runs = Vec::new();
        for own in all {
            if self.tried.iter().all(|(known, _)| known != own) && Instant::now() < self.eager.deadline {
                let ruling =
                    self.eager.screen.compiled(std::slice::from_ref(own), self.eager.deadline)?.remove(0);
                self.tried.push((own.clone(), failure(ruling)));
            }
            runs.push(vec![
                self.tried.iter().find(|(known, _)| known == own).and_then(|(_, failure)| *failure),
            ]);
        }
        Ok(runs)
    }
}
