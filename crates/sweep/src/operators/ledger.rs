//! What has been tried of each op, what that cost, and which failures still have to be looked into.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use faultline_program::DType;
use faultline_record::{Covered, Outcome, Phase};

use super::catalogue::Catalogue;
use super::fault::Fault;
use super::variation::Variation;
use crate::fault::{Story, kin};
use crate::judge::Ruling;
use crate::tally::{FRUITLESS, REFUSALS, count};
use crate::traits::{self, Traits};

/// A variation that would take longer than this, by its op's earlier ones, is left out.
const SLOW: f64 = 0.25;
/// No op gets more than this many times the mean time of an op, once that is past a second.
const GREEDY: f64 = 4.0;

pub struct Suspect {
    pub variation: Variation,
    pub outcome: Outcome,
    traits: Traits,
    /// The failures that look like it.
    cells: Vec<Key>,
}

type Key = (String, DType, Phase);

fn key(own: &Variation) -> Key {
    (own.sample.op.clone(), own.dtype, own.shown_phase())
}

#[derive(Default)]
struct Cost {
    seconds: f64,
    /// The least work that was slow.
    too_much: Option<usize>,
    fruitless: u32,
}

#[derive(Default)]
pub struct Ledger {
    covered: BTreeMap<Key, Covered>,
    costs: HashMap<String, Cost>,
    seconds: f64,
    suspects: Vec<Suspect>,
    pub faults: Vec<Fault>,
    /// What the sweep of the portable ops has found.
    pub earlier: Vec<Story>,
}

impl Ledger {
    fn cell(&mut self, key: &Key) -> &mut Covered {
        self.covered.entry(key.clone()).or_insert_with(|| {
            let mut cell = Covered::default();
            (cell.op, cell.dtype, cell.phase) = key.clone();
            cell
        })
    }

    /// Whether it is worth running: it may be there, is not slow, and no known fault would damage its worker.
    pub fn wants(&self, own: &Variation) -> bool {
        let is_missing =
            |cell: &Covered| cell.checked == 0 && cell.refused + cell.not_checked >= REFUSALS.into();
        let mean = self.seconds / self.costs.len().max(1) as f64;
        let is_costly = |cost: &Cost| {
            cost.too_much.is_some_and(|work| own.work() >= work) || cost.seconds > (GREEDY * mean).max(1.0)
        };
        let harms = |fault: &Fault| {
            fault.is_harmful()
                && !fault.story.traits.is_empty()
                && fault.explains(own, fault.story.outcome, &own.traits())
        };
        !self.covered.get(&key(own)).is_some_and(is_missing)
            && !self.costs.get(&own.sample.op).is_some_and(is_costly)
            && !self.faults.iter().any(harms)
    }

    pub fn spend(&mut self, own: &Variation, took: Duration) {
        let cost = self.costs.entry(own.sample.op.clone()).or_default();
        (cost.seconds, self.seconds) = (cost.seconds + took.as_secs_f64(), self.seconds + took.as_secs_f64());
        // The first call of a kernel may compile it, so small work is never given up.
        if took.as_secs_f64() > SLOW && own.work() > 1 << 9 {
            cost.too_much = Some(cost.too_much.unwrap_or(usize::MAX).min(own.work()));
        }
    }

    pub fn explains(&self, own: &Variation, outcome: Outcome) -> bool {
        let traits = own.traits();
        let is_told = |story: &Story| {
            story.op == own.sample.op && story.dtypes.contains(&own.dtype) && story.traits.is_subset(&traits)
        };
        self.faults.iter().any(|fault| fault.explains(own, outcome, &traits))
            || self.earlier.iter().any(is_told)
    }

    pub fn has_mark(&self, mark: Option<&String>) -> bool {
        mark.is_some() && self.faults.iter().any(|fault| fault.mark.as_ref() == mark)
    }

    pub fn add(&mut self, variation: Variation, ruling: &Ruling) {
        let key = key(&variation);
        count(self.cell(&key), ruling);
        let &Ruling::Failed(outcome) = ruling else { return };
        if self.explains(&variation, outcome) {
            self.cell(&key).failed += 1;
            return;
        }
        self.cell(&key).unconfirmed += 1;
        let traits = variation.traits();
        let alike = |known: &&mut Suspect| {
            let (op, dtype, phase) = &known.cells[0];
            (op, kin(*dtype), phase, known.outcome, &known.traits)
                == (&key.0, kin(key.1), &key.2, outcome, &traits)
        };
        match self.suspects.iter_mut().find(alike) {
            Some(known) => {
                known.cells.push(key);
                if variation.work() < known.variation.work() {
                    known.variation = variation;
                }
            }
            None => self.suspects.push(Suspect { variation, outcome, traits, cells: vec![key] }),
        }
    }

    /// The gravest by its looks: of an op that has no finding yet if there is one, and of a common op.
    pub fn next_suspect(&mut self, catalogue: &Catalogue) -> Option<Suspect> {
        let tried = |own: &Suspect| self.costs.get(&own.cells[0].0).map_or(0, |cost| cost.fruitless);
        let order = |own: &Suspect| {
            let found = self.faults.iter().filter(|fault| fault.story.op == own.cells[0].0).count();
            let is_common = catalogue.ops.get(&own.cells[0].0).is_some_and(|op| op.is_common);
            let severity = traits::severity(own.outcome, &own.traits, None);
            let found = found + usize::from(!DType::FLOATS.contains(&own.variation.dtype));
            (
                severity as usize + found + 2 * tried(own) as usize,
                !is_common,
                own.traits.len(),
                own.variation.work(),
            )
        };
        let open = self.suspects.iter().enumerate().filter(|(_, own)| tried(own) < FRUITLESS);
        let at = open.min_by_key(|(_, own)| order(own))?.0;
        Some(self.suspects.swap_remove(at))
    }

    pub fn dismiss(&mut self, suspect: &Suspect) {
        self.costs.entry(suspect.cells[0].0.clone()).or_default().fruitless += 1;
    }

    /// Counts its failures as a finding's. With a new `fault`, so are all others that it explains.
    pub fn settle(&mut self, suspect: Suspect, fault: Option<Fault>) {
        let is_explained = |own: &mut Suspect| {
            fault.iter().any(|fault| fault.explains(&own.variation, own.outcome, &own.traits))
        };
        let others = Vec::from_iter(self.suspects.extract_if(.., is_explained));
        for key in others.into_iter().chain([suspect]).flat_map(|own| own.cells) {
            let cell = self.cell(&key);
            (cell.failed, cell.unconfirmed) = (cell.failed + 1, cell.unconfirmed - 1);
        }
        self.faults.extend(fault);
    }

    pub fn covered(&self) -> Vec<Covered> {
        self.covered.values().cloned().collect()
    }

    pub fn words(&self) -> String {
        let checked: u64 = self.covered.values().map(|cell| cell.checked).sum();
        format!("{checked} calls of any op checked, {} found", self.faults.len())
    }
}
