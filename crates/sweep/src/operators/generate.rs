//! Seeded variations: first every op once in each phase, and then random ones, most of them of common ops.

use std::sync::Arc;

use faultline_program::{Argument, DType, Dice, Fill};
use faultline_record::Phase;
use strum::VariantArray;

use super::catalogue::{Catalogue, Op, Sample};
use super::variation::{Operand, Variation};
use crate::generate::{THREADS, Values};
use crate::traits::Trait;
use crate::trial::{Arrangement, Style};

/// How often each dtype is drawn, among those that an op has.
const DTYPES: [(DType, usize); 12] = {
    use DType::*;
    [
        (F32, 8),
        (F16, 6),
        (Bf16, 6),
        (F64, 2),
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
/// The last four are for elementwise ops alone.
const NUMBERS: [f64; 12] =
    [0.0, 1.0, -1.0, 0.5, 2.0, -2.5, 3.0, 100.0, 1e-8, 1e10, f64::INFINITY, f64::NEG_INFINITY];

pub struct Generator<'a> {
    seed: u64,
    /// The common ones first.
    ops: Vec<&'a Op>,
    common: usize,
    /// Elementwise ops and reductions of one tensor, which can follow any other.
    links: Vec<Arc<Sample>>,
    dtypes: &'a [DType],
    phases: Vec<Phase>,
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
        Self { seed, ops, common, links, dtypes, phases }
    }

    /// The count of indices after which every op has been tried in each phase.
    pub fn first_pass(&self) -> u64 {
        (self.ops.len() * self.phases.len()) as u64
    }

    /// `near` are the variations in which faults were found. One in eight of the later indices goes to an op like theirs.
    pub fn variation(&self, index: u64, near: &[&Variation], is_chained: bool) -> Option<Variation> {
        let (mut dice, count) = (Dice::at(self.seed, &[index]), self.ops.len());
        if index < self.first_pass() {
            let (op, phase) = (self.ops[index as usize % count], self.phases[index as usize / count]);
            let sample = op.samples.iter().find(|own| own.has(phase))?;
            let dtype = self.dtypes.first().copied().filter(|_| !self.dtypes.contains(&sample.drawn));
            return Self::in_phase(Variation::plain(sample, dtype.unwrap_or(sample.drawn)), phase, &mut dice);
        }
        let among = if self.common > 0 && dice.below(5) < 2 { self.common } else { count };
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
        let sample = &op.samples[dice.below(op.samples.len())];
        let phase = dice.pick(&[
            Phase::Forward,
            Phase::Forward,
            Phase::Forward,
            Phase::Backward,
            Phase::Backward,
            Phase::ForwardMode,
        ]);
        let phase = if self.phases.contains(&phase) && sample.has(phase) { phase } else { Phase::Forward };
        let is_offered = |dtype: &DType| {
            (self.dtypes.is_empty() || self.dtypes.contains(dtype))
                && (sample.dtypes.contains(dtype)
                    || (DType::FLOATS.contains(dtype) && sample.drawn == DType::F32))
                && (phase == Phase::Forward || !dtype.is_exact())
        };
        let weights = DTYPES.into_iter().chain(self.dtypes.iter().map(|&dtype| (dtype, 1)));
        let dtypes = Vec::from_iter(
            weights.filter(|own| is_offered(&own.0)).flat_map(|(dtype, weight)| vec![dtype; weight]),
        );
        let mut own = Variation::plain(sample, *dtypes.get(dice.below(dtypes.len()))?);
        vary(&mut own, &mut dice);
        if is_chained && !self.links.is_empty() {
            own.chain =
                (0..dice.below(3)).map(|_| self.links[dice.below(self.links.len())].clone()).collect();
        }
        Self::in_phase(own, phase, &mut dice)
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

fn vary(own: &mut Variation, dice: &mut Dice) {
    resize(own, dice);
    let (sample, shapes) = (own.sample.clone(), own.shapes());
    let (is_arranged, values) = (dice.one_in(2), dice.one_in(2).then(|| dice.pick(Values::VARIANTS)));
    for (at, shape) in shapes.iter().enumerate() {
        let arrangement = if is_arranged && !dice.one_in(3) {
            dice.pick(Arrangement::VARIANTS)
        } else {
            Arrangement::Plain
        };
        let dtype = own.moved(sample.tensors[at].dtype.unwrap_or(sample.drawn));
        // An op of several parts may need positive values without checking, and overflow in any order with large ones.
        let is_safe = |values: &Values| {
            let is_positive = sample.tensors[at].range.is_some_and(|[low, _]| low >= 0.0);
            (sample.is_elementwise && sample.kernels.len() == 1)
                || ((!is_positive || *values == Values::Positive) && (at == 0 || *values != Values::Large))
        };
        let values = values.filter(|_| at == 0 || dice.one_in(2)).filter(is_safe);
        let fill = values.and_then(|values| fill(values, &sample, dtype, shape.iter().product(), dice));
        // These would make a matrix singular.
        let is_singular = arrangement.repeats_elements()
            || matches!(values, Some(Values::Constant | Values::Ramp | Values::Offset));
        let factorises =
            sample.kernels.iter().any(|own| own.starts_with("linalg_") && own != "linalg_vector_norm");
        own.operands[at] =
            if is_singular && factorises { Operand::PLAIN } else { Operand { arrangement, fill } };
    }
    let scalars = sample.scalars();
    for _ in 0..if scalars.is_empty() { 0 } else { dice.pick(&[0, 0, 0, 1, 1, 2]) } {
        let at = dice.below(scalars.len());
        let other = match *scalars[at] {
            Argument::Flag(flag) => Argument::Flag(!flag),
            Argument::Integer(whole) if whole.abs() < 1 << 16 => {
                Argument::Integer(dice.pick(&[whole + 1, whole - 1, 2 * whole, 1, -1, whole + 7]))
            }
            _ => Argument::Number(
                dice.pick(&NUMBERS[..NUMBERS.len() - if sample.is_elementwise { 0 } else { 4 }]),
            ),
        };
        // Such a number is as likely to be an epsilon or a rate, which nothing checks.
        let other = match (scalars[at], other) {
            (Argument::Number(0.0..), Argument::Number(value)) if !sample.is_elementwise => {
                Argument::Number(value.abs())
            }
            (_, other) => other,
        };
        own.scalars.extend(Some((at, other)).filter(|_| own.scalars.iter().all(|(known, _)| *known != at)));
    }
    own.style = if dice.below(5) < 2 {
        dice.pick(&[Style::InPlace, Style::Out, Style::Out, Style::OutIsInput, Style::Twice])
    } else {
        Style::Function
    };
    own.target = if dice.one_in(3) { Arrangement::Plain } else { dice.pick(Arrangement::VARIANTS) };
    own.threads = Some(if own.work() > 1 << 14 { dice.pick(&THREADS) } else { 1 });
}

/// One axis or two get a size at an edge that kernels have, and the others are cut until the work fits.
fn resize(own: &mut Variation, dice: &mut Dice) {
    let (sample, count) = (own.sample.clone(), own.sizes.len());
    let (powers, allowance) = match dice.below(24) {
        _ if count == 0 => return,
        0..5 => return,
        5..17 => ((0, 6), 1 << 12),
        17..22 => ((5, 11), 1 << 14),
        22 => ((9, 15), 1 << 16),
        _ => ((12, 18), 1 << 19),
    };
    let least = |axis: usize| if sample.has_indices() { sample.axes[axis].size } else { 1 };
    let focus = [dice.below(count), dice.below(count)];
    let focus = &focus[..dice.between(1, 2)];
    for &axis in focus {
        let power = 1 << dice.between(powers.0, powers.1);
        let ragged = dice.between(power / 2 + 1, power);
        own.sizes[axis] = dice.pick(&[power - 1, power, power + 1, ragged]).max(least(axis));
    }
    while own.work() > allowance {
        let cuttable =
            (0..count).filter(|&axis| own.sizes[axis] > least(axis).max(sample.axes[axis].size.min(2)));
        let Some(axis) =
            cuttable.max_by_key(|axis| (!focus.contains(axis) && own.sizes[*axis] > 4, own.sizes[*axis]))
        else {
            break;
        };
        own.sizes[axis] = own.sizes[axis].div_ceil(2).max(least(axis));
    }
}

/// `None` where the op promises nothing for such values.
fn fill(
    values: Values,
    sample: &Sample,
    dtype: DType,
    elements: usize,
    dice: &mut Dice,
) -> Option<(Fill, Option<Trait>)> {
    if dtype.is_exact() {
        let (low, high) = (dtype.nearest(f64::MIN), dtype.nearest(f64::MAX));
        // Only the dtype that was drawn in is known to hold no index.
        let is_any = !sample.drawn.is_exact() || sample.is_elementwise;
        return match values {
            Values::Positive | Values::Ramp if is_any => Some((Fill::Uniform { low: 1.0, high: 9.0 }, None)),
            Values::Constant if is_any => {
                Some((Fill::Constant { value: dice.pick(&[1.0, -1.0_f64.max(low)]).max(low) }, None))
            }
            Values::Huge if sample.is_elementwise => Some((Fill::Uniform { low, high }, Some(Trait::Large))),
            Values::Infinite if sample.is_elementwise => {
                Some((Fill::Constant { value: dice.pick(&[low, high]) }, Some(Trait::Large)))
            }
            _ => None,
        };
    }
    let unusual = match values {
        Values::Offset | Values::Large => Some(Trait::Large),
        Values::Tiny => Some(Trait::Tiny),
        Values::Huge if sample.is_elementwise => Some(Trait::Large),
        Values::Infinite if sample.is_elementwise => Some(Trait::Infinite),
        Values::Nan if sample.is_elementwise || (sample.tensors.len() == 1 && sample.kernels.len() == 1) => {
            Some(Trait::Nan)
        }
        Values::Huge | Values::Infinite | Values::Nan => return None,
        _ => None,
    };
    // A ramp of many elements ends far from where it starts.
    let is_long = values == Values::Ramp && elements > 1 << 15;
    Some((
        values.draw(sample.is_elementwise, dtype, elements, dice),
        unusual.or(is_long.then_some(Trait::Large)),
    ))
}
