//! What has been tried on one target, and which failures still have to be looked into.

use std::collections::{BTreeMap, HashMap};

use faultline_program::DType;
use faultline_record::{Covered, Outcome};

use crate::fault::Fault;
use crate::traits::{Trait, Traits};
use crate::trial::Style;
use crate::{Ruling, Trial};

/// After so many refusals and no answer, a form of an op is taken to be missing, and is left out.
pub const REFUSALS: u32 = 24;
/// Tries at shrinking one form of an op in one dtype that may come to nothing.
pub const FRUITLESS: u32 = 4;

type Variant = (&'static str, DType, Style);

fn variant(trial: &Trial) -> Variant {
    (trial.op.name(), trial.dtype, trial.style)
}

/// All but whether a failure is part of a finding.
pub fn count(cell: &mut Covered, ruling: &Ruling) {
    *match ruling {
        Ruling::Refused => &mut cell.refused,
        Ruling::NotChecked => &mut cell.not_checked,
        _ => &mut cell.checked,
    } += 1;
    cell.doubtful += u64::from(*ruling == Ruling::Doubtful);
}

/// Failures that look alike, and the smallest of them.
pub struct Suspect {
    pub trial: Trial,
    outcome: Outcome,
    traits: Traits,
    count: u64,
    /// It fails for some inputs only, and waits for a better example.
    pub put_off: bool,
}

#[derive(Default)]
pub struct Tally {
    covered: BTreeMap<(&'static str, DType), Covered>,
    /// `None` once it has been answered.
    refusals: HashMap<Variant, Option<u32>>,
    fruitless: HashMap<Variant, u32>,
    suspects: Vec<Suspect>,
    pub faults: Vec<Fault>,
}

impl Fault {
    /// It may end its worker, or write where it should not, which can hang a later program.
    fn is_harmful(&self) -> bool {
        matches!(self.outcome, Outcome::Crash | Outcome::Timeout | Outcome::Oom)
            || self.traits.contains(&Trait::IntoView)
    }

    fn explains(&self, trial: &Trial, outcome: Outcome, traits: &Traits) -> bool {
        // Memory that is misread may hold anything, and a stray write may do anything.
        let misread = self.traits.contains(&Trait::Strided);
        let masked = (self.outcome, outcome) == (Outcome::Wrong, Outcome::NonFinite)
            && (misread || traits.contains(&Trait::Stale));
        self.trial.op.name() == trial.op.name()
            && self.dtypes.contains(&trial.dtype)
            && (self.outcome == outcome || masked || self.traits.contains(&Trait::IntoView))
            && self.traits.is_subset(traits)
    }
}

impl Tally {
    fn cell(&mut self, trial: &Trial) -> &mut Covered {
        self.covered.entry((trial.op.torch_name(), trial.dtype)).or_insert_with(|| {
            let mut cell = Covered::default();
            (cell.op, cell.dtype) = (trial.op.torch_name().into(), trial.dtype);
            cell
        })
    }

    /// Whether it is worth running: the backend may have it, and no known fault would damage its worker.
    pub fn wants(&self, trial: &Trial) -> bool {
        let refusals = self.refusals.get(&variant(trial));
        let harms = |fault: &Fault| {
            fault.trial.op.name() == trial.op.name()
                && fault.is_harmful()
                && !fault.traits.is_empty()
                && fault.explains(trial, fault.outcome, &trial.traits())
        };
        refusals.is_none_or(|&count| count < Some(REFUSALS)) && !self.faults.iter().any(harms)
    }

    pub fn add(&mut self, trial: Trial, ruling: &Ruling) {
        let refusals = self.refusals.entry(variant(&trial)).or_insert(Some(0));
        *refusals = refusals.filter(|_| *ruling == Ruling::Refused).map(|count| count + 1);
        count(self.cell(&trial), ruling);
        let &Ruling::Failed(outcome) = ruling else { return };
        let traits = trial.traits();
        if self.faults.iter().any(|fault| fault.explains(&trial, outcome, &traits)) {
            self.cell(&trial).failed += 1;
            return;
        }
        self.cell(&trial).unconfirmed += 1;
        let key = |trial: &Trial| (trial.op.name(), trial.dtype);
        let alike = |known: &&mut Suspect| {
            key(&known.trial) == key(&trial)
                && known.outcome == outcome
                && known.traits == traits
                && !known.put_off
        };
        match self.suspects.iter_mut().find(alike) {
            Some(known) if trial.work() < known.trial.work() => {
                (known.trial, known.count) = (trial, known.count + 1)
            }
            Some(known) => known.count += 1,
            None => self.suspects.push(Suspect { trial, outcome, traits, count: 1, put_off: false }),
        }
    }

    /// The plainest, of an op that has no finding yet if there is one. Those put off come only `late`.
    pub fn next_suspect(&mut self, late: bool) -> Option<Suspect> {
        let tried = |trial: &Trial| self.fruitless.get(&variant(trial)).copied().unwrap_or(0);
        let found = |trial: &Trial| {
            self.faults.iter().filter(|fault| fault.trial.op.name() == trial.op.name()).count()
        };
        let open = self
            .suspects
            .iter()
            .enumerate()
            .filter(|(_, own)| tried(&own.trial) < FRUITLESS && (late || !own.put_off));
        let order = |own: &Suspect| {
            (
                own.put_off,
                own.trial.needs_luck(),
                found(&own.trial) + tried(&own.trial) as usize,
                own.traits.len(),
                own.outcome != Outcome::Wrong,
                own.trial.work(),
            )
        };
        let at = open.min_by_key(|(_, own)| order(own))?.0;
        Some(self.suspects.swap_remove(at))
    }

    /// The dtypes in which a finding covers this fault already.
    pub fn explained(&self, fault: &Fault) -> Vec<DType> {
        let covers = |&dtype: &DType| {
            let trial = Trial { dtype, ..fault.trial.clone() };
            self.faults.iter().any(|known| known.explains(&trial, fault.outcome, &fault.traits))
        };
        DType::FLOATS.into_iter().filter(covers).collect()
    }

    pub fn put_off(&mut self, suspect: Suspect) {
        self.suspects.push(Suspect { put_off: true, ..suspect });
    }

    pub fn dismiss(&mut self, suspect: &Suspect) {
        *self.fruitless.entry(variant(&suspect.trial)).or_default() += 1;
    }

    /// Counts its failures as a finding's. With a new `fault`, so are all others that it explains.
    pub fn settle(&mut self, suspect: Suspect, fault: Option<Fault>) {
        let explained = |own: &mut Suspect| {
            fault.iter().any(|fault| fault.explains(&own.trial, own.outcome, &own.traits))
        };
        let others: Vec<Suspect> = self.suspects.extract_if(.., explained).collect();
        for Suspect { trial, count, .. } in others.into_iter().chain([suspect]) {
            let cell = self.cell(&trial);
            (cell.failed, cell.unconfirmed) = (cell.failed + count, cell.unconfirmed - count);
        }
        self.faults.extend(fault);
    }

    pub fn covered(&self) -> Vec<Covered> {
        self.covered.values().cloned().collect()
    }

    pub fn words(&self) -> String {
        let checked: u64 = self.covered.values().map(|cell| cell.checked).sum();
        format!("{checked} checked, {} found", self.faults.len())
    }
}
