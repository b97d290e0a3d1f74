//! B over A, and how sure that is.

use std::fmt;

use serde::Serialize;

use faultline_judge::statistics::{mean, student, variance};

/// What an interval was worked out from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The differences between runs of the same work.
    Runs,
    /// On some side, the samples of one run. They miss how much two runs differ.
    Samples,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Ratio {
    pub value: f64,
    /// The 95% interval.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub basis: Option<Basis>,
}

/// One side's figure, as logarithms.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// From each run of the side.
    pub runs: Vec<f64>,
    /// From every recent run of that work on that stack, the side's or not.
    pub history: Vec<f64>,
    pub samples: Vec<f64>,
}

impl Evidence {
    pub fn value(&self) -> Option<f64> {
        (!self.runs.is_empty()).then(|| mean(&self.runs).exp())
    }

    /// The variance of the figure, its degrees of freedom, and their source.
    fn doubt(&self) -> Option<(f64, f64, Basis)> {
        let of = |values: &[f64], divisor: f64, basis| {
            (values.len() >= 3)
                .then(|| Some((variance(values)? / divisor, values.len() as f64 - 1.0, basis)))
                .flatten()
        };
        // A median varies by half pi times as much as a mean.
        of(&self.history, self.runs.len() as f64, Basis::Runs).or(of(
            &self.samples,
            self.samples.len() as f64 / std::f64::consts::FRAC_PI_2,
            Basis::Samples,
        ))
    }
}

impl Ratio {
    /// Welch's interval.
    pub(super) fn of(a: &Evidence, b: &Evidence) -> Option<Self> {
        let value = b.value()? / a.value()?;
        let Some((a, b)) = a.doubt().zip(b.doubt()) else {
            return Some(Self { value, low: None, high: None, basis: None });
        };
        let freedom = (a.0 + b.0).powi(2) / (a.0.powi(2) / a.1 + b.0.powi(2) / b.1);
        let factor = if a.0 + b.0 > 0.0 { (student(1.96, freedom) * (a.0 + b.0).sqrt()).exp() } else { 1.0 };
        Some(Self { value, low: Some(value / factor), high: Some(value * factor), basis: Some(a.2.max(b.2)) })
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = faultline_record::rate;
        match self.low.zip(self.high) {
            Some((low, high)) => write!(
                f,
                "{} ({}..{}){}",
                number(self.value),
                number(low),
                number(high),
                if self.basis == Some(Basis::Samples) { "*" } else { "" }
            ),
            None => write!(f, "{} (?)", number(self.value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_the_true_ratio_about_19_times_in_20() {
        let normal = |seed, index: u64| {
            (0..12)
                .map(|draw| faultline_program::mix(seed, index * 12 + draw) as f64 / u64::MAX as f64)
                .sum::<f64>()
                - 6.0
        };
        let side = |seed, level: f64, noise: f64| {
            let runs: Vec<f64> = (0..5).map(|run| level.ln() + noise * normal(seed, run)).collect();
            Evidence { history: runs.clone(), runs, samples: Vec::new() }
        };
        let holds = |trial: &u64| {
            Ratio::of(&side(2 * trial, 1.0, 0.1), &side(2 * trial + 1, 2.0, 0.03))
                .is_some_and(|ratio| ratio.low < Some(2.0) && Some(2.0) < ratio.high)
        };
        assert!((1860..1940).contains(&(0..2000).filter(holds).count()));
    }
}
