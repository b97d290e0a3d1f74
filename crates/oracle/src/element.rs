//! The values that no tolerance decides: exact ones, NaN, and those past a dtype's range.

use crate::Expected;
use crate::origin::Origin;
use crate::rounding::{MULTIPLE, rounding};

const CONVENTION: &str = "NaN that is made from infinities is a convention";
const NO_BASELINE: &str = "the honest run is not finite there";
const DISPUTED: &str = "right implementations differ there";
const EDGE: &str = "it depends on a value at the edge of the dtype's range";
const PARTIAL_SUMS: &str = "its partial sums overflow in some orders";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// A number where one belongs. Its distance from the truth decides.
    Measured,
    Right,
    Wrong,
    Unchecked(&'static str),
}

pub fn same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

impl Expected {
    /// `largest` is the end of the dtype's range.
    #[inline]
    pub(crate) fn standing(&self, at: usize, actual: f64, largest: f64) -> Standing {
        let (truth, honest) = (self.truth[at], self.honest[at]);
        match self.origin[at] {
            Origin::Computed if truth.abs() <= largest && honest.is_finite() && actual.is_finite() => {
                Standing::Measured
            }
            Origin::Computed => self.beyond_numbers(truth, honest, actual, largest),
            Origin::Disputed => Standing::Unchecked(DISPUTED),
            _ if same(actual, truth) => Standing::Right,
            Origin::Input | Origin::Copied => Standing::Wrong,
            // As PyTorch gives for a fully masked row of attention.
            Origin::Convention if truth.is_nan() && actual == 0.0 => Standing::Right,
            Origin::Convention => Standing::Unchecked(CONVENTION),
        }
    }

    #[cold]
    fn beyond_numbers(&self, truth: f64, honest: f64, actual: f64, largest: f64) -> Standing {
        use Standing::*;
        let stored = self.dtype.nearest(truth);
        // A dtype without infinity gives NaN there, or stays at its end.
        let overflowed = if self.dtype.has_infinity() {
            actual == f64::INFINITY.copysign(truth)
        } else {
            actual.is_nan() || actual == largest.copysign(truth)
        };
        let slack = MULTIPLE * rounding(self.coarsest) * truth.abs();
        match () {
            () if truth.is_nan() && actual.is_nan() => Right,
            () if truth.is_nan() => {
                if honest.is_nan() || self.borrowed {
                    Wrong
                } else {
                    Unchecked(EDGE)
                }
            }
            () if !stored.is_finite() && overflowed => Right,
            () if stored.is_finite() && !honest.is_finite() => {
                Unchecked(if self.borrowed { NO_BASELINE } else { EDGE })
            }
            () if stored.is_finite() && actual.is_finite() => Measured,
            () if stored.is_finite() && overflowed && truth.abs() + slack > largest => Right,
            () if truth.is_finite() && (actual - truth).abs() <= slack => Right,
            () if !stored.is_finite() && !same(honest, stored) => Unchecked(EDGE),
            () if overflowed && truth.abs() + MULTIPLE * (honest - truth).abs() > largest => Unchecked(EDGE),
            () if self.fragile && !actual.is_finite() => Unchecked(PARTIAL_SUMS),
            () => Wrong,
        }
    }
}
