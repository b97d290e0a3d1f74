//! Draws the factors of one variation.

use faultline_program::{Argument, Dice};
use faultline_record::Phase;
use strum::VariantArray;

use super::values::Kind;
use super::variation::{Operand, Variation};
use crate::generate::{THREADS, Values};
use crate::trial::{Arrangement, Style};

/// The last four are for elementwise ops alone.
const NUMBERS: [f64; 12] =
    [0.0, 1.0, -1.0, 0.5, 2.0, -2.5, 3.0, 100.0, 1e-8, 1e10, f64::INFINITY, f64::NEG_INFINITY];

/// Its phase is set already.
pub fn vary(own: &mut Variation, dice: &mut Dice) {
    resize(own, dice);
    vary_tensors(own, dice);
    vary_numbers(own, dice);
    // Chosen values may lie on a kink, which finite differences along another tensor would not see.
    if own.operands.iter().any(|own| own.fill.is_some()) {
        own.second = own.second.map(|[first, _]| [first, first]);
    }
    own.style = if dice.below(5) < 2 {
        dice.pick(&[Style::InPlace, Style::Out, Style::Out, Style::OutIsInput, Style::Twice])
    } else {
        Style::Function
    };
    own.target = if dice.one_in(3) { Arrangement::Plain } else { dice.pick(Arrangement::VARIANTS) };
    own.threads = Some(if own.work() > 1 << 14 { dice.pick(&THREADS) } else { 1 });
}

fn vary_tensors(own: &mut Variation, dice: &mut Dice) {
    let (sample, shapes) = (own.sample.clone(), own.shapes());
    let (is_arranged, kind) = (dice.one_in(2), (!dice.one_in(3)).then(|| Kind::draw(dice)));
    // A kernel often has a path of its own for tensors that all lie alike.
    let shared = dice.one_in(3).then(|| dice.pick(Arrangement::VARIANTS));
    let factorises =
        sample.kernels.iter().any(|own| own.starts_with("linalg_") && own != "linalg_vector_norm");
    for (at, shape) in shapes.iter().enumerate() {
        let arrangement = match shared {
            Some(shared) if is_arranged => shared,
            _ if is_arranged && !dice.one_in(3) => dice.pick(Arrangement::VARIANTS),
            _ => Arrangement::Plain,
        };
        let dtype = own.moved(sample.tensors[at].dtype.unwrap_or(sample.drawn));
        let another = Some(Kind::draw(dice));
        let kind = if at == 0 { kind } else { dice.pick(&[kind, kind, None, None, another]) };
        let fill = kind.and_then(|kind| kind.fill(&sample, at, dtype, shape.iter().product(), dice));
        // These would make a matrix singular.
        let is_singular = arrangement.repeats_elements()
            || matches!(
                kind,
                Some(
                    Kind::Round
                        | Kind::Band
                        | Kind::Portable(Values::Constant | Values::Ramp | Values::Offset)
                )
            );
        let operand = Operand { arrangement, fill, is_conjugated: dice.one_in(4) };
        own.operands[at] = if is_singular && factorises { Operand::PLAIN } else { operand };
    }
}

fn vary_numbers(own: &mut Variation, dice: &mut Dice) {
    let sample = own.sample.clone();
    let scalars = sample.scalars();
    for _ in 0..if scalars.is_empty() { 0 } else { dice.pick(&[0, 0, 0, 1, 1, 1, 2, 3]) } {
        let at = dice.below(scalars.len());
        let other = match *scalars[at] {
            // Outside training it needs running statistics, which this call may lack.
            Argument::Flag(true) if sample.op.contains("batch_norm") => continue,
            Argument::Flag(flag) => Argument::Flag(!flag),
            Argument::Integer(whole) if whole.abs() < 1 << 16 => {
                Argument::Integer(dice.pick(&[whole + 1, whole - 1, 2 * whole, 0, 1, -1, whole + 7]))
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
}

/// One axis or two get a size at an edge that kernels have, and the others are cut until the work fits.
fn resize(own: &mut Variation, dice: &mut Dice) {
    let (sample, count) = (own.sample.clone(), own.sizes.len());
    // A long program costs as much as ten short ones. It seldom tells more of an op that treats each element alike,
    // or of a formula for a derivative, which is made of ops that are swept themselves.
    let is_formula = own.phase == Phase::ForwardMode || own.second.is_some();
    let rarity = if sample.is_elementwise || sample.kernels.is_empty() { 192 } else { 48 };
    let (powers, allowance) = match dice.below(rarity) {
        _ if count == 0 => return,
        0 if !is_formula => ((12, 18), 1 << 19),
        1 | 2 if !is_formula => ((9, 15), 1 << 16),
        3..9 if !is_formula => ((5, 11), 1 << 14),
        _ if dice.one_in(4) => return,
        _ => ((0, 6), 1 << 11),
    };
    let least = |axis: usize| if sample.has_indices() { sample.axes[axis].size } else { 1 };
    let focus = [dice.below(count), dice.below(count)];
    let focus = &focus[..dice.between(1, 2)];
    for &axis in focus {
        let power = 1 << dice.between(powers.0, powers.1);
        let ragged = dice.between(power / 2 + 1, power);
        own.sizes[axis] = dice.pick(&[power - 1, power, power + 1, ragged]).max(least(axis));
    }
    // With one element or none along an axis, strides and loops are special cases.
    let other = dice.below(count);
    if !sample.has_indices() && dice.one_in(5) {
        own.sizes[other] = dice.pick(&[0, 1, 1, 1]);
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
