//! From a failure among many to a small trial that fails alone, beside its nearest passing neighbour.

use std::time::Instant;

use faultline_program::{DType, Fill};
use faultline_record::Outcome;
use faultline_runner::RunError;
use faultline_shrink::{Problem, Runs, Seeds, steady_failure};

use super::Fault;
use super::edits::{self, Edit};
use crate::traits::{self, Trait};
use crate::{BatchRunner, Ruling, Trial};

/// How often a trial is repeated that failed among others and passes alone.
const PASSES: u32 = 32;
/// A control may have this share of the allowed error, so that it passes with any seed.
const CLEAN: f64 = 0.5;
/// A program that hangs takes this many times as long as one of half its size. One that is only slow takes 2 to 4.
const CLIFF: u32 = 8;

pub struct Shrinker<'a, 'b> {
    pub batches: &'a mut BatchRunner<'b>,
    pub deadline: Instant,
}

impl Problem for Shrinker<'_, '_> {
    type Case = Trial;
    type Edit = Edit;
    type Failure = Outcome;
    type Error = RunError;

    fn edits(&self, trial: &Trial) -> Vec<Edit> {
        edits::of(trial)
    }

    fn apply(&self, edit: &Edit, trial: &Trial) -> Option<Trial> {
        edit.apply(trial).filter(|trial| trial.is_fair(&self.batches.target.device))
    }

    fn are_rivals(&self, one: &Edit, other: &Edit) -> bool {
        one.rivals(other)
    }

    fn run(&mut self, trials: &[Trial], seeds: Seeds) -> Result<Vec<Runs<Outcome>>, RunError> {
        let outcome = |ruling| if let Some(Ruling::Failed(outcome)) = ruling { Some(outcome) } else { None };
        Ok(self
            .rulings(trials, seeds)?
            .into_iter()
            .map(|own| own.into_iter().map(outcome).collect())
            .collect())
    }

    /// Stale NaN only makes a wrong value show as NaN.
    fn is_alike(&self, (before, was): (&Trial, Outcome), (after, is): (&Trial, Outcome)) -> bool {
        is == was || ((was, is) == (Outcome::NonFinite, Outcome::Wrong) && before.stale && !after.stale)
    }
}

impl Shrinker<'_, '_> {
    /// The rulings on each trial, one for each seed.
    fn rulings(&mut self, trials: &[Trial], wanted: Seeds) -> Result<Vec<Vec<Option<Ruling>>>, RunError> {
        let seeds = |trial: &Trial| match trial.work() {
            _ if wanted == Seeds::Own
                || trial.operands.iter().all(|operand| operand.fill.constant().is_some()) =>
            {
                1
            }
            Some(..20_000) => 12,
            _ => 4,
        };
        let seed = self.batches.lab.options.seed;
        let each = |trial| (0..seeds(trial)).map(move |more| (Trial::clone(trial), seed.wrapping_add(more)));
        let mut judged = self
            .batches
            .judge_apart(&trials.iter().flat_map(each).collect::<Vec<_>>(), self.deadline)?
            .into_iter();
        Ok(trials.iter().map(|trial| judged.by_ref().take(seeds(trial) as usize).collect()).collect())
    }

    /// How a trial fails in a new process, if it does.
    fn alone(&mut self, trial: &Trial) -> Result<Option<Outcome>, RunError> {
        Ok(steady_failure(&self.run(std::slice::from_ref(trial), Seeds::Own)?[0]))
    }

    /// `None` if the trial does not fail again. At the deadline, what has been reached is returned.
    pub fn shrink(&mut self, mut trial: Trial) -> Result<Option<Fault>, RunError> {
        let mut outcome = self.alone(&trial)?;
        if outcome.is_none() {
            trial.passes = PASSES;
            outcome = if trial.program().is_some() { self.alone(&trial)? } else { None };
        }
        let Some(outcome) = outcome else { return Ok(None) };
        if outcome == Outcome::Timeout {
            return self.hang(trial);
        }
        let shrunk = faultline_shrink::shrink(self, trial, outcome, self.deadline)?;
        let mut fault = Fault::new(shrunk.case, shrunk.failure, shrunk.any_seed);
        fault.cut_short = shrunk.cut_short;
        // Any other trait may only have moved the heap.
        fault.traits.retain(|&own| own == Trait::Stale || fault.cut_short || !fault.trial.needs_luck());
        Ok(Some(fault))
    }

    /// Halves a trial that does not end, for as long as it does not. Every try costs the whole time
    /// limit, so nothing else is shrunk. `None` if it is merely slow, which its last half is then too.
    fn hang(&mut self, mut trial: Trial) -> Result<Option<Fault>, RunError> {
        let (limit, mut control) = (self.batches.lab.batch_timeout(), None);
        loop {
            let halves = (0..trial.sizes.len()).filter(|&at| trial.sizes[at] > 1);
            let halves = halves.filter_map(|at| self.apply(&Edit::Size(at, trial.sizes[at] / 2), &trial));
            let Some(half) = halves.min_by_key(Trial::work) else { break };
            let start = Instant::now();
            match self.rulings(std::slice::from_ref(&half), Seeds::Own)?.concat().remove(0) {
                Some(Ruling::Failed(Outcome::Timeout)) => trial = half,
                Some(ruling) if start.elapsed() < limit / CLIFF => {
                    control = matches!(ruling, Ruling::Right(..CLEAN)).then_some(half);
                    break;
                }
                _ => return Ok(None),
            }
        }
        let mut fault = Fault::new(trial, Outcome::Timeout, true);
        (fault.cut_short, fault.control) = (!fault.traits.is_empty(), control);
        Ok(Some(fault))
    }

    /// Adds those of `others` in which the same trial fails alike, and a control that passes in all.
    pub fn complete(&mut self, fault: &mut Fault, others: &[DType]) -> Result<(), RunError> {
        if fault.outcome == Outcome::Timeout {
            return Ok(());
        }
        let device = &self.batches.target.device;
        let within = |trial: &Trial, dtypes: &[DType]| -> Vec<Trial> {
            let all = dtypes.iter().map(|&dtype| Trial { dtype, ..trial.clone() });
            all.filter(|trial| trial.program().is_some() && trial.is_fair(device)).collect()
        };
        // A cast's own dtype is written into its steps.
        let siblings = within(
            &fault.trial,
            if matches!(fault.trial.op, faultline_program::Op::Cast { .. }) { &[] } else { others },
        );
        let seeds = if fault.any_seed { Seeds::Several } else { Seeds::Own };
        for (sibling, runs) in siblings.iter().zip(self.run(&siblings, seeds)?) {
            fault.dtypes.extend((steady_failure(&runs) == Some(fault.outcome)).then_some(sibling.dtype));
        }
        fault.dtypes.sort();
        let mut edits = edits::of(&fault.trial);
        edits.extend((0..fault.trial.operands.len()).map(|at| Edit::Fill(at, Fill::normal(1.0))));
        // The nearest first: one trait less, then the size that differs least.
        edits.sort_by_key(|edit| match *edit {
            Edit::Size(at, size) if fault.trial.sizes[at] > 0 => {
                (1, 1000 - 1000 * size / fault.trial.sizes[at])
            }
            Edit::Fill(at, _) if traits::of_fill(fault.trial.operands[at].fill, 64).is_some() => (0, 1),
            Edit::Fill(..)
            | Edit::Op(_)
            | Edit::NoBias
            | Edit::Squeeze(_)
            | Edit::Longer(_)
            | Edit::Level(_) => (2, 0),
            _ => (0, 0),
        });
        let edited = edits.iter().filter_map(|edit| self.apply(edit, &fault.trial));
        let mut groups: Vec<Vec<Trial>> = edited.map(|trial| within(&trial, &fault.dtypes)).collect();
        groups.retain(|group| group.len() == fault.dtypes.len());
        groups.extend((!fault.dtypes.contains(&DType::F32)).then(|| within(&fault.trial, &[DType::F32])));
        for groups in groups.chunks(8) {
            let mut rulings = self.rulings(&groups.concat(), Seeds::Several)?.into_iter();
            for group in groups {
                let own: Vec<_> = rulings.by_ref().take(group.len()).flatten().collect();
                if own.iter().all(|ruling| matches!(ruling, Some(Ruling::Right(..CLEAN))))
                    && !group.is_empty()
                {
                    fault.control = Some(group[0].clone());
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
