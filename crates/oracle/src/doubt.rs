//! Whether a wrong result is wrong beyond doubt.
//!
//! Among a million programs, some right results pass the usual limit: a kernel with a few more
//! roundings than the honest one, a value at the edge of overflow, a zero for a subnormal number.

use std::collections::BTreeMap;

use faultline_program::{HostTensor, Program};

use crate::Expected;
use crate::compare::{MULTIPLE, same};
use crate::interpret::{self, Origin};

const DRAWS: u64 = 4;
/// In multiples of the largest error that rounding explains. It is half again what an exported script allows.
const GROSS: f64 = 12.0;

/// The gravest comes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Certainty {
    /// Rounding, overflow or underflow may explain it.
    Doubtful,
    /// A number stands where the reference has NaN. That is a fault only if the NaN is not a mere convention.
    HidesNan,
    Wrong,
    /// A value that should be a number is not finite, or one that should be infinite is NaN.
    NonFinite,
}

/// Tells each of a program's references how far roundings inside its ops can move it.
pub fn add_spread(expected: &mut [Expected], program: &Program, streams: &BTreeMap<String, HostTensor>) {
    for seed in 0..DRAWS {
        for (expected, moved) in expected.iter_mut().zip(interpret::run::<f64>(program, streams, Some(seed)))
        {
            let largest = *expected.dtype.normal_range().end();
            for (truth, moved) in
                expected.truth.iter().zip(moved.values.data).filter(|(truth, _)| truth.abs() <= largest)
            {
                let change = (moved - truth).abs();
                if moved.abs() <= largest {
                    expected.spread = expected.spread.max(change);
                }
                // Beside a sum that is this large, some of its partial sums are larger.
                expected.fragile |= moved.abs() > largest / 4.0 && change > truth.abs() * f64::EPSILON * 4.0;
            }
        }
    }
}

impl Expected {
    /// For a result that [`Self::compare`] calls wrong, after [`add_spread`].
    pub fn certainty(&self, actual: &HostTensor) -> Certainty {
        if actual.dtype != self.dtype || actual.shape != self.shape {
            return Certainty::Wrong;
        }
        let (absolute, relative) = self.tolerance();
        let limit = GROSS * (absolute / MULTIPLE).max(self.spread);
        let (smallest, largest) = self.coarsest.normal_range().into_inner();
        let element = |(at, actual): (usize, f32)| {
            let (truth, honest, actual) = (self.truth[at], f64::from(self.honest[at]), f64::from(actual));
            let computed = self.origin[at] == Origin::Computed;
            let limit = if computed { limit + 2.0 * relative * truth.abs() } else { 0.0 };
            let overflows = if truth.is_finite() {
                !honest.is_finite()
                    || (self.fragile && !actual.is_finite())
                    || (truth.abs() + limit > largest && actual.is_infinite())
            } else {
                !same(truth, honest)
            };
            match () {
                () if same(actual, truth) || same(actual, honest) || overflows => Certainty::Doubtful,
                () if truth.is_nan() && computed => Certainty::HidesNan,
                () if !actual.is_finite() => Certainty::NonFinite,
                () if truth.is_finite() && (actual - truth).abs() <= limit.max(smallest) => {
                    Certainty::Doubtful
                }
                () => Certainty::Wrong,
            }
        };
        actual.values().enumerate().map(element).max().unwrap_or(Certainty::Doubtful)
    }
}
