//! What the tensors hold. Every magnitude follows from the dtype's own range.

use faultline_program::{DType, Dice, Fill, Op, Special};
use strum::VariantArray;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Values {
    Normal,
    /// Their sums grow, and their errors do not cancel.
    Positive,
    Constant,
    /// Halves and ties, and every element known by its value.
    Ramp,
    /// A small spread about a large mean.
    Offset,
    Large,
    Tiny,
    Nan,
    /// Near the end of the dtype's range.
    Huge,
    Infinite,
}

/// A number of one digit, so that a case file reads well.
fn plain(value: f64) -> f64 {
    format!("{value:.0e}").parse().unwrap_or(value)
}

impl Values {
    /// In other ops, overflow and infinities give what the order of the terms makes of them.
    pub fn suit(self, op: &Op) -> bool {
        use Op::*;
        let single = op.is_elementwise() && !matches!(op, Lerp { .. } | Addcmul { .. });
        match self {
            Self::Huge => single || op.compares() || op.is_indexing(),
            Self::Infinite => {
                Self::Huge.suit(op)
                    || matches!(op, Sum { .. } | Cumsum | Softmax | LogSoftmax | Logsumexp { .. })
            }
            _ => true,
        }
    }

    pub fn draw(self, is_elementwise: bool, dtype: DType, elements: usize, dice: &mut Dice) -> Fill {
        let (smallest, largest) = dtype.normal_range().into_inner();
        let mut spread = |scales: &[f64]| {
            let scale = plain(dice.pick(scales));
            dice.pick(&[Fill::normal(scale), Fill::Uniform { low: 0.0, high: scale }])
        };
        match self {
            Self::Normal => Fill::normal(1.0),
            Self::Positive => Fill::Uniform { low: 0.0, high: 1.0 },
            Self::Constant => Fill::Constant { value: dice.pick(&[1.0, 1.0, 0.0, -0.25]) },
            Self::Ramp => Fill::Ramp { start: -8.0, step: if elements > 1024 { 0.001 } else { 0.25 } },
            Self::Offset => {
                let mean =
                    plain(dice.pick(&[-1.0, 1.0]) * dtype.unit_roundoff().powf(dice.pick(&[-0.4, -0.6])));
                Fill::Normal { mean, std: 1.0 }
            }
            Self::Large => spread(&[10.0, 100.0, largest.powf(0.25), largest.powf(0.5), largest.powf(0.75)]),
            // Whether an op that adds up keeps subnormal terms is up to the device.
            Self::Tiny if is_elementwise => spread(&[dtype.unit_roundoff(), smallest.sqrt(), smallest]),
            Self::Tiny => spread(&[dtype.unit_roundoff().sqrt(), smallest.sqrt()]),
            Self::Huge => {
                let high = plain(largest * 0.9);
                Fill::Uniform { low: dice.pick(&[0.0, -high]), high }
            }
            Self::Nan if dice.one_in(3) => Fill::Nan,
            Self::Infinite if dice.one_in(3) => Fill::Infinite { negative: dice.one_in(2) },
            Self::Nan | Self::Infinite => {
                let infinity = dice.pick(&[Special::Infinity, Special::MinusInfinity]);
                let with = if self == Self::Nan { Special::Nan } else { infinity };
                Fill::Spiked { every: dice.pick(&[2, 7, 61]).min(elements.max(1)), with }
            }
        }
    }
}

/// An additive mask: a bias, a causal one, or a band about the diagonal.
pub fn mask(queries: usize, keys: usize, dice: &mut Dice) -> Fill {
    // No query is left without a key, for which frameworks have different conventions.
    let least = queries.saturating_sub(keys);
    let (before, after) = (least + dice.pick(&[0, 1, 4, 32, keys / 2]), dice.pick(&[0, 0, 3, keys]));
    let band = Fill::Window { before, after };
    dice.pick(&[Fill::normal(1.0), Fill::Window { before: queries, after: 0 }, band, band])
}
