//! Speeds as bars on one axis, in the shares that the macro `bars` draws.

use serde_json::{Value, json};

use super::chart::ticks;

/// From 0 to a round number of it/s.
pub struct Axis(Vec<(f64, String)>);

impl Axis {
    pub fn over(rates: impl Iterator<Item = f64>) -> Self {
        Self(ticks(rates.fold(0.0, f64::max)))
    }

    /// In percent of its length.
    pub fn share(&self, rate: f64) -> f64 {
        (rate / self.0[self.0.len() - 1].0 * 1e3).round().clamp(0.0, 1e3) / 10.0
    }

    pub fn labels(&self) -> Value {
        json!(Vec::from_iter(self.0.iter().map(|tick| &tick.1)))
    }
}
