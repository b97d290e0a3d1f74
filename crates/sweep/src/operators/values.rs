//! What a tensor holds, in place of values like its sample's.

use faultline_program::{DType, Dice, Fill, HostTensor, Input};
use strum::VariantArray;

use super::catalogue::Sample;
use crate::generate::Values;
use crate::traits::Trait;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Contents {
    Drawn(Fill),
    /// Each element is one of these, in an order that the number decides.
    Among([f64; 4], u64),
}

impl Contents {
    pub fn input(self, name: &str, shape: &[usize], dtype: DType) -> Input {
        match self {
            Self::Drawn(fill) => Input::new(name, shape, dtype, fill),
            Self::Among(values, order) => {
                let count = shape.iter().product::<usize>() << u32::from(dtype.is_complex());
                let mut dice = Dice::at(order, &[]);
                let parts = (0..count).map(|_| dice.pick(&values));
                Input::of_values(name, HostTensor::from_f64(dtype, shape.into(), parts), None)
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// As for the portable ops.
    Portable(Values),
    /// A few round numbers, among which are zeros, ties, poles and the ends of most domains.
    Round,
    /// The same, with infinities or the ends of an integer's range.
    Ends,
    /// All of one magnitude. In a mixture, the errors of the smaller results would not show.
    Band,
}

/// So many values are written out in a case file at the most.
const MOST_LISTED: usize = 2048;
const ROUND: [f64; 10] = [0.0, 0.0, 1.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0];
/// A kernel that is made of several formulas changes from one to the next somewhere among these.
const BANDS: [f64; 12] = [1e-6, 1e-3, 0.05, 0.9, 1.0, 4.0, 10.0, 20.0, 45.0, 100.0, 750.0, 1e4];

impl Kind {
    pub fn draw(dice: &mut Dice) -> Self {
        let portable = Self::Portable(dice.pick(Values::VARIANTS));
        if dice.below(5) < 3 {
            portable
        } else {
            dice.pick(&[Self::Round, Self::Round, Self::Ends, Self::Band, Self::Band])
        }
    }

    /// For the tensor at this place, with what is unusual about it. `None` where the op promises nothing for such values.
    pub fn fill(
        self,
        sample: &Sample,
        at: usize,
        dtype: DType,
        elements: usize,
        dice: &mut Dice,
    ) -> Option<(Contents, Option<Trait>)> {
        let is_single = sample.is_elementwise && sample.kernels.len() == 1;
        // An op of several parts may need positive values without checking, and overflow in any order with large ones.
        let is_positive = !is_single && sample.tensors[at].range.is_some_and(|[low, _]| low >= 0.0);
        let among = |values: [f64; 4], dice: &mut Dice| {
            (elements <= MOST_LISTED).then(|| Contents::Among(values, dice.below(1 << 30) as u64))
        };
        let mut round = [(); 4]
            .map(|()| dice.pick(&ROUND))
            .map(|own| if dtype.is_exact() { dtype.nearest(own) } else { own });
        match self {
            Self::Portable(values) => {
                let is_safe = is_single
                    || ((!is_positive || values == Values::Positive) && (at == 0 || values != Values::Large));
                let (fill, unusual) = portable(values, sample, dtype, elements, dice).filter(|_| is_safe)?;
                Some((Contents::Drawn(fill), unusual))
            }
            _ if is_positive || (sample.drawn.is_exact() && !sample.is_elementwise) => None,
            Self::Round => Some((among(round, dice)?, None)),
            Self::Ends if dtype.is_exact() => {
                round[..2].copy_from_slice(&[dtype.nearest(f64::MIN), dtype.nearest(f64::MAX)]);
                Some((among(round, dice).filter(|_| sample.is_elementwise)?, Some(Trait::Large)))
            }
            Self::Ends => {
                round[..2].fill_with(|| dice.pick(&[f64::INFINITY, f64::NEG_INFINITY]));
                let suits = sample.takes_infinities() && !dtype.is_complex();
                Some((among(round, dice).filter(|_| suits)?, Some(Trait::Infinite)))
            }
            Self::Band if dtype.is_exact() || !(sample.is_elementwise || at == 0) => None,
            Self::Band => {
                let near = dice.pick(&BANDS);
                let (low, high) = dice.pick(&[(near, near * 1.125), (-near * 1.125, -near)]);
                let unusual = (near >= 10.0).then_some(Trait::Large).or((near < 0.01).then_some(Trait::Tiny));
                Some((Contents::Drawn(Fill::Uniform { low, high }), unusual))
            }
        }
    }
}

impl Sample {
    /// As for the portable ops: elementwise ops, and those that add up or compare the values of one tensor.
    fn takes_infinities(&self) -> bool {
        let is_simple = |kernel: &String| {
            !kernel.contains("norm") && ["sum", "max", "min"].iter().any(|word| kernel.contains(word))
        };
        self.is_elementwise
            || (self.tensors.len() == 1 && matches!(&self.kernels[..], [one] if is_simple(one)))
    }
}

fn portable(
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
        Values::Infinite if sample.takes_infinities() => Some(Trait::Infinite),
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
