//! From a failure among many to a small case that fails alone, beside its nearest passing neighbour.

mod case;
mod edits;

use std::time::Instant;

use faultline_program::{DType, Fill};
use faultline_record::Outcome;
use faultline_runner::RunError;

use crate::traits::{self, Trait, Traits};
use crate::{Court, Ruling, Trial};
use edits::Edit;

/// How often a trial is repeated that failed among others and passes alone.
const PASSES: u32 = 32;
/// A control may have this share of the allowed error, so that it passes with any seed.
const CLEAN: f64 = 0.5;
/// A program that hangs takes this many times as long as one of half its size. One that is only slow takes 2 to 4.
const CLIFF: u32 = 8;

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

pub struct Inquiry<'a, 'b> {
    pub court: &'a mut Court<'b>,
    pub deadline: Instant,
}

impl Inquiry<'_, '_> {
    /// The rulings on each trial: with the sweep's seed, and with `many` on some more.
    fn rulings(&mut self, trials: &[Trial], many: bool) -> Result<Vec<Vec<Option<Ruling>>>, RunError> {
        let seeds = |trial: &Trial| match trial.work() {
            _ if !many || trial.operands.iter().all(|operand| operand.fill.constant().is_some()) => 1,
            Some(..20_000) => 12,
            _ => 4,
        };
        let seed = self.court.lab.options.seed;
        let each = |trial| (0..seeds(trial)).map(move |more| (Trial::clone(trial), seed.wrapping_add(more)));
        let mut heard =
            self.court.hear(&trials.iter().flat_map(each).collect::<Vec<_>>(), self.deadline)?.into_iter();
        Ok(trials.iter().map(|trial| heard.by_ref().take(seeds(trial) as usize).collect()).collect())
    }

    /// How a trial fails in a new process, if it does.
    fn alone(&mut self, trial: &Trial) -> Result<Option<Outcome>, RunError> {
        Ok(failure(&self.rulings(std::slice::from_ref(trial), false)?[0]))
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
        let any_seed = failure(&self.rulings(&[trial.clone()], true)?[0]) == Some(outcome);
        let mut fault = Fault::new(trial, outcome, any_seed);
        let mut met = vec![fault.trial.clone()];
        while let Some(smaller) = self.step(&fault, &met)? {
            (fault.trial, fault.outcome, fault.any_seed) = smaller;
            met.push(fault.trial.clone());
        }
        fault.cut_short = Instant::now() > self.deadline;
        // The last steps may have been too bold for a new process, whose memory is cleaner.
        for trial in met.into_iter().rev().take(4) {
            if Instant::now() > self.deadline || self.alone(&trial)? == Some(fault.outcome) {
                fault.trial = trial;
                break;
            }
        }
        fault.traits = fault.trial.traits();
        // Any other trait may only have moved the heap.
        fault.traits.retain(|&own| own == Trait::Stale || fault.cut_short || !fault.trial.needs_luck());
        Ok(Some(fault))
    }

    /// Halves a trial that does not end, for as long as it does not. Every try costs the whole time
    /// limit, so nothing else is shrunk. `None` if it is merely slow, which its last half is then too.
    fn hang(&mut self, mut trial: Trial) -> Result<Option<Fault>, RunError> {
        let (limit, mut control) = (self.court.lab.batch_timeout(), None);
        loop {
            let halves = (0..trial.sizes.len()).filter(|&at| trial.sizes[at] > 1);
            let halves = halves.map(|at| Edit::Size(at, trial.sizes[at] / 2)).collect();
            let Some(half) = self.edited(&trial, halves).1.into_iter().min_by_key(Trial::work) else { break };
            let start = Instant::now();
            match self.rulings(std::slice::from_ref(&half), false)?.concat().remove(0) {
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

    fn edited(&self, trial: &Trial, edits: Vec<Edit>) -> (Vec<Edit>, Vec<Trial>) {
        let fair = |trial: &Trial| trial.is_fair(&self.court.target.device);
        edits.into_iter().filter_map(|edit| edit.apply(trial).filter(fair).map(|trial| (edit, trial))).unzip()
    }

    /// Tries each edit alone, and then as many of the good ones together as still fail.
    fn step(&mut self, fault: &Fault, met: &[Trial]) -> Result<Option<(Trial, Outcome, bool)>, RunError> {
        // Stale NaN only makes a wrong value show as NaN.
        let alike = |trial: &Trial, rulings: &[Option<Ruling>]| {
            let unmasked = |outcome| {
                (fault.outcome, outcome) == (Outcome::NonFinite, Outcome::Wrong)
                    && fault.trial.stale
                    && !trial.stale
            };
            failure(rulings)
                .filter(|&outcome| (outcome == fault.outcome || unmasked(outcome)) && !met.contains(trial))
        };
        let (edits, trials) = self.edited(&fault.trial, edits::of(&fault.trial));
        let rulings = self.rulings(&trials, false)?;
        let good: Vec<usize> =
            (0..edits.len()).filter(|&at| alike(&trials[at], &rulings[at]).is_some()).collect();
        let (mut together, mut applied) = (Vec::<Trial>::new(), Vec::<&Edit>::new());
        for edit in good.iter().map(|&at| &edits[at]) {
            let next = edit.apply(together.last().unwrap_or(&fault.trial));
            if let Some(next) = next.filter(|next| next.is_fair(&self.court.target.device))
                && !applied.iter().any(|done| done.rivals(edit))
            {
                together.push(next);
                applied.push(edit);
            }
        }
        together.reverse();
        let singly: Vec<Trial> = good.into_iter().map(|at| trials[at].clone()).collect();
        for choices in together.chunks(8).chain(singly.chunks(8)) {
            for (trial, rulings) in choices.iter().zip(self.rulings(choices, true)?) {
                let steady = alike(trial, &rulings);
                if let Some(outcome) = steady.or(alike(trial, &rulings[..1]).filter(|_| !fault.any_seed)) {
                    return Ok(Some((trial.clone(), outcome, steady.is_some())));
                }
            }
        }
        Ok(None)
    }

    /// Adds those of `others` in which the same trial fails alike, and a control that passes in all.
    pub fn complete(&mut self, fault: &mut Fault, others: &[DType]) -> Result<(), RunError> {
        if fault.outcome == Outcome::Timeout {
            return Ok(());
        }
        let device = &self.court.target.device;
        let within = |trial: &Trial, dtypes: &[DType]| -> Vec<Trial> {
            let all = dtypes.iter().map(|&dtype| Trial { dtype, ..trial.clone() });
            all.filter(|trial| trial.program().is_some() && trial.is_fair(device)).collect()
        };
        // A cast's own dtype is written into its steps.
        let siblings = within(
            &fault.trial,
            if matches!(fault.trial.op, faultline_program::Op::Cast { .. }) { &[] } else { others },
        );
        for (sibling, rulings) in siblings.iter().zip(self.rulings(&siblings, fault.any_seed)?) {
            fault.dtypes.extend((failure(&rulings) == Some(fault.outcome)).then_some(sibling.dtype));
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
        let mut groups: Vec<Vec<Trial>> =
            self.edited(&fault.trial, edits).1.iter().map(|trial| within(trial, &fault.dtypes)).collect();
        groups.retain(|group| group.len() == fault.dtypes.len());
        groups.extend((!fault.dtypes.contains(&DType::F32)).then(|| within(&fault.trial, &[DType::F32])));
        for groups in groups.chunks(8) {
            let mut rulings = self.rulings(&groups.concat(), true)?.into_iter();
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

/// The way in which they all fail.
fn failure(rulings: &[Option<Ruling>]) -> Option<Outcome> {
    match rulings.first() {
        Some(first @ Some(Ruling::Failed(outcome))) if rulings.iter().all(|ruling| ruling == first) => {
            Some(*outcome)
        }
        _ => None,
    }
}
