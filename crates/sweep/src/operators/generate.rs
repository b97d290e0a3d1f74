//! Seeded variations: first every op once in each phase, and then random ones, most of them of common ops.

use std::sync::Arc;

use faultline_program::{Argument, DType, Dice};
use faultline_record::Phase;

use super::catalogue::{Catalogue, Op, Sample};
use super::factors::Pairs;
use super::variation::Variation;
use super::vary::vary;

/// How often each dtype is drawn, among those that an op has. In f64 a CPU gets a second opinion that shares no code with it.
const DTYPES: [(DType, usize); 12] = {
    use DType::*;
    [
        (F32, 8),
        (F16, 4),
        (Bf16, 4),
        (F64, 6),
        (C64, 2),
        (C128, 1),
        (I64, 2),
        (I32, 1),
        (I16, 1),
        (I8, 1),
        (U8, 1),
        (Bool, 1),
    ]
};
/// Of so many variations of an op, the one that is least like its earlier ones is run.
const CANDIDATES: u64 = 3;

pub struct Generator<'a> {
    seed: u64,
    /// The common ones first.
    ops: Vec<&'a Op>,
    common: usize,
    /// Elementwise ops and reductions of one tensor, which can follow any other.
    links: Vec<Arc<Sample>>,
    dtypes: &'a [DType],
    phases: Vec<Phase>,
    /// No ops were named, so some deserve more programs than others.
    is_whole: bool,
    tried: Pairs,
}

fn is_link(sample: &Sample) -> bool {
    let is_bare = sample.args.len() == 1 && sample.kwargs.is_empty() && sample.tensors.len() == 1;
    let takes_any = || sample.tensors[0].range.is_some_and(|[low, high]| low < -2.0 && high > 2.0);
    is_bare && takes_any() && !sample.is_list && (sample.is_elementwise || sample.results[0].shape.is_empty())
}

impl<'a> Generator<'a> {
    /// With no `dtypes`, all of them.
    pub fn new(seed: u64, catalogue: &'a Catalogue, dtypes: &'a [DType], gradients: bool) -> Self {
        let mut ops = Vec::from_iter(catalogue.ops.values().filter(|op| !op.samples.is_empty()));
        ops.sort_by_key(|op| !op.is_common);
        let common = ops.iter().filter(|op| op.is_common).count();
        let links = ops[..common]
            .iter()
            .filter_map(|op| op.samples.iter().find(|own| is_link(own)).cloned())
            .collect();
        let phases = if gradients {
            vec![Phase::Forward, Phase::Backward, Phase::ForwardMode]
        } else {
            vec![Phase::Forward]
        };
        Self {
            seed,
            ops,
            common,
            links,
            dtypes,
            phases,
            is_whole: catalogue.is_whole,
            tried: Pairs::default(),
        }
    }

    /// The count of indices after which every op has been tried in each phase.
    pub fn first_pass(&self) -> u64 {
        (self.ops.len() * self.phases.len()) as u64
    }

    /// `near` are the variations in which faults were found. One in eight of the later indices goes to an op like theirs.
    pub fn variation(&mut self, index: u64, near: &[&Variation], is_chained: bool) -> Option<Variation> {
        let (mut dice, count) = (Dice::at(self.seed, &[index]), self.ops.len());
        if index < self.first_pass() {
            let (op, phase) = (self.ops[index as usize % count], self.phases[index as usize / count]);
            let sample = op.samples.iter().find(|own| own.has(phase))?;
            let is_asked = self.dtypes.is_empty() || self.dtypes.contains(&sample.drawn);
            let dtype =
                if is_asked { sample.drawn } else { *self.dtypes.iter().find(|&&own| sample.takes(own))? };
            return Self::in_phase(Variation::plain(sample, dtype), phase, &mut dice);
        }
        let among = if self.is_whole && self.common > 0 && dice.below(5) < 2 { self.common } else { count };
        let mut op = *self.ops.get(dice.below(among))?;
        if dice.one_in(8) && !near.is_empty() {
            let (mut own, stem) =
                (Dice::at(self.seed, &[index, 1]), |name: &str| name.replace(char::is_numeric, ""));
            let found = stem(&near[own.below(near.len())].sample.op);
            let is_alike = |op: &&&Op| {
                stem(&op.samples[0].op).split(['_', '.']).any(|word| word.len() > 2 && found.contains(word))
            };
            let alike = Vec::from_iter(self.ops.iter().filter(is_alike));
            op = alike.get(own.below(alike.len())).map_or(op, |own| **own);
        }
        // An op that computes nothing has little to vary.
        if self.is_whole && op.samples[0].kernels.is_empty() && !dice.one_in(3) {
            return None;
        }
        let draw = |candidate| self.varied(op, is_chained, &mut Dice::at(self.seed, &[index, 2, candidate]));
        let candidates = Vec::from_iter((0..CANDIDATES).filter_map(draw));
        self.tried.take_the_newest(candidates.into_iter())
    }

    fn varied(&self, op: &Op, is_chained: bool, dice: &mut Dice) -> Option<Variation> {
        let sample = &op.samples[dice.below(op.samples.len())];
        let (phase, is_second) = match dice.below(12) {
            0..6 => (Phase::Forward, false),
            6..9 => (Phase::Backward, false),
            9 => (Phase::Backward, !is_chained),
            _ => (Phase::ForwardMode, false),
        };
        let phase = if self.phases.contains(&phase) && sample.has(phase) { phase } else { Phase::Forward };
        let is_offered = |dtype: &DType| {
            (self.dtypes.is_empty() || self.dtypes.contains(dtype))
                && sample.takes(*dtype)
                && (phase == Phase::Forward || !dtype.is_exact())
        };
        let weights = DTYPES.into_iter().chain(self.dtypes.iter().map(|&dtype| (dtype, 1)));
        let dtypes = Vec::from_iter(
            weights.filter(|own| is_offered(&own.0)).flat_map(|(dtype, weight)| vec![dtype; weight]),
        );
        let mut own = Variation::plain(sample, *dtypes.get(dice.below(dtypes.len()))?);
        let tracked = Vec::from_iter((0..sample.tensors.len()).filter(|&at| sample.tensors[at].has_grad));
        own.phase = phase;
        if is_second && phase == Phase::Backward && !tracked.is_empty() {
            own.second = Some([dice.pick(&tracked), dice.pick(&tracked)]);
        }
        vary(&mut own, dice);
        if is_chained && !self.links.is_empty() {
            own.chain =
                (0..dice.below(3)).map(|_| self.links[dice.below(self.links.len())].clone()).collect();
        }
        Self::in_phase(own, phase, dice)
    }

    fn in_phase(mut own: Variation, phase: Phase, dice: &mut Dice) -> Option<Variation> {
        let results = &own.sample.results;
        let inexact = Vec::from_iter((0..results.len()).filter(|&at| !results[at].dtype.is_exact()));
        if phase != Phase::Forward {
            own.result = *inexact.get(dice.below(inexact.len()))?;
        }
        // Only an elementwise op says what a fraction means beside integers.
        let is_fraction = |own: &Argument| matches!(own, Argument::Number(value) if value.fract() != 0.0);
        let numbers = own.sample.scalars().into_iter().chain(own.scalars.iter().map(|(_, own)| own));
        if own.dtype.is_exact() && !own.sample.is_elementwise && numbers.into_iter().any(is_fraction) {
            return None;
        }
        own.phase = phase;
        Some(own.tidied())
    }
}

impl Sample {
    fn has(&self, phase: Phase) -> bool {
        match phase {
            Phase::Backward => self.has_grad,
            Phase::ForwardMode => self.has_jvp,
            _ => true,
        }
    }
}
