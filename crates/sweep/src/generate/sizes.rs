//! Sizes at the edges that kernels have: vector widths, blocks and powers of two.

use faultline_program::{Dice, Op};
use strum::VariantArray;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Size {
    Small,
    One,
    Empty,
    PowerOfTwo,
    JustBelow,
    JustAbove,
    /// Several vectors and a tail.
    Ragged,
    /// Two dimensions are large.
    Square,
    Long,
}

pub struct Sizes {
    pub sizes: Vec<usize>,
    /// Those that the class is about. They are the last to be cut.
    focus: Vec<usize>,
    /// The most work that the trial may be.
    pub allowance: usize,
}

/// How many sizes an op has, the one that it runs along, and the two that make it square. They are
/// in the order that `Op::shapes_from` reads.
fn slots(op: &Op, dice: &mut Dice) -> (usize, usize, [usize; 2]) {
    use Op::*;
    let (fewest, most) = op.free_sizes().into_inner();
    let count = if fewest == most { most } else { dice.between(fewest, most) };
    if matches!(op, Sdpa | MaskedSdpa | CausalSdpa) {
        return (count, 3, [2, 3]);
    } else if let Some((_, rank)) = op.sliding() {
        return (count, dice.pick(&[1, 2 + rank]), dice.pick(&[[1, 2], [1 + rank, 2 + rank]]));
    }
    let along = match op {
        Matmul | Addmm { .. } | Baddbmm { .. } | Linear => count - 2,
        _ if op.reduced(count).is_some() => dice.below(count),
        _ => count - 1,
    };
    (count, along, [count - 1 - dice.below(count.min(3)), count - 1])
}

impl Sizes {
    pub fn draw(op: &Op, class: Size, dice: &mut Dice) -> Self {
        let (count, along, square) = slots(op, dice);
        let kernels = op.sliding().map_or(0, |(_, rank)| rank);
        let usual: &[usize] =
            if class == Size::Small { &[1, 2, 3, 4, 5] } else { &[1, 2, 2, 3, 4, 5, 7, 8, 9, 16, 17] };
        let mut sizes: Vec<usize> = (0..count).map(|_| dice.pick(usual)).collect();
        sizes[count - kernels..].fill_with(|| dice.pick(&[1, 1, 2, 3, 3, 3, 4, 5, 7]));
        // Large trials take most of the time, so few are.
        let large = dice.one_in(12);
        let (powers, allowance) = match (class, large) {
            (Size::Long, false) => ((9, 13), 1 << 15),
            (Size::Long, true) => ((14, 18), 1 << 20),
            (Size::Square, false) => ((4, 6), 1 << 15),
            (Size::Square, true) => ((7, 10), 1 << 22),
            (_, false) => ((1, 8), 1 << 12),
            (_, true) => ((5, 12), 1 << 16),
        };
        let power = 1 << dice.between(powers.0, powers.1);
        let ragged = dice.between(power / 2 + 1, power);
        let size = match class {
            Size::Small => 2,
            Size::One => 1,
            Size::Empty => 0,
            Size::PowerOfTwo => power,
            Size::JustBelow => power - 1,
            Size::JustAbove => power + 1,
            Size::Ragged => ragged,
            Size::Square | Size::Long => dice.pick(&[power - 1, power, power + 1, ragged]),
        };
        let focus = match class {
            Size::Square => square.to_vec(),
            Size::Long if !dice.one_in(4) => vec![along],
            _ if dice.one_in(3) => vec![along],
            _ => vec![dice.below(count - kernels)],
        };
        focus.iter().for_each(|&slot| sizes[slot] = size);
        for slot in (3..3 + kernels).filter(|slot| !focus.contains(slot)) {
            sizes[slot] += sizes[slot + kernels] - 1;
        }
        Self { sizes, focus, allowance }
    }

    /// Halves the largest size that is not in focus, and when those are all 1, the focus.
    pub fn cut(&mut self) {
        let weight = |&slot: &usize| (self.sizes[slot] > 1, !self.focus.contains(&slot), self.sizes[slot]);
        let largest = (0..self.sizes.len()).max_by_key(weight).unwrap_or(0);
        self.sizes[largest] = self.sizes[largest].div_ceil(2);
    }
}
