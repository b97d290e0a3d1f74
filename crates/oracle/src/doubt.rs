//! Whether a wrong result is wrong beyond doubt.
//!
//! Among a million programs, some right results pass the usual limit: a kernel with a few more
//! roundings than the honest one, or a zero for a subnormal number.

use std::collections::BTreeMap;

use faultline_program::{HostTensor, Program};
use faultline_record::Coverage;

use crate::Expected;
use crate::interpret;
use crate::locate::Row;
use crate::tolerance::{Allowance, MARGIN};

const DRAWS: u64 = 4;

/// The gravest comes last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Certainty {
    /// Rounding or underflow may explain it.
    Doubtful,
    /// A number stands where the reference has NaN, which it did not make from infinities.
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
            let pairs = expected.truth.iter().zip(moved.values.data);
            let changes = pairs
                .filter(|(truth, moved)| truth.abs() <= largest && moved.abs() <= largest)
                .map(|(truth, moved)| (moved - truth).abs());
            expected.spread = changes.fold(expected.spread, f64::max);
        }
    }
}

impl Expected {
    /// For a result that [`Self::compare`] calls wrong, after [`add_spread`]. It is the same judgement with
    /// every allowance made, and counts only an error that is not marginal.
    pub fn certainty(&self, actual: &HostTensor) -> Certainty {
        let Some(values) = self.values_of(actual) else { return Certainty::Wrong };
        let of_row = |row: &Row| match () {
            () if row.nonfinite > 0 => Certainty::NonFinite,
            () if row.hidden_nan > 0 && !row.changed_input => Certainty::HidesNan,
            () if row.ratio > MARGIN => Certainty::Wrong,
            () => Certainty::Doubtful,
        };
        let rows = self.judge(&values, Allowance::Utmost, &mut Coverage::default());
        rows.iter().map(of_row).max().unwrap_or(Certainty::Doubtful)
    }
}
