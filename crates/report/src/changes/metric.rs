//! The figures that are followed from run to run.

use faultline_record::{Bytes, Outcome};

use super::Level;
use crate::history::CasePoint;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[non_exhaustive]
pub enum Metric {
    #[strum(to_string = "it/s")]
    Rate,
    #[strum(to_string = "peak")]
    Peak,
}

impl Metric {
    /// A case that failed, or ran elsewhere than it says, has no figure to follow.
    pub fn of(self, case: &CasePoint) -> Option<f64> {
        let value = if self == Self::Rate { case.its_per_sec } else { case.peak_bytes.map(Bytes::as_f64) };
        value.filter(|_| case.outcome == Outcome::Pass)
    }

    pub(crate) fn level(self, value: f64) -> Level {
        if self == Self::Rate { Level::Rate(value) } else { Level::Peak(Bytes(value as u64)) }
    }
}
