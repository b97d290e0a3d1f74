//! Means, and how sure they are.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample variance; `None` of fewer than two.
pub fn variance(values: &[f64]) -> Option<f64> {
    let centre = mean(values);
    (values.len() > 1)
        .then(|| values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}

/// The quantile of Student's t that is as rare as the normal one `z`.
pub fn student(z: f64, freedom: f64) -> f64 {
    /// statrs panics not far past this. Only a series that scatters threefold asks for it, and can show no step.
    const RAREST: f64 = 12.0;
    if z > RAREST {
        return f64::INFINITY;
    }
    // From the lower tail, where a small chance keeps its digits.
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::NAN, |t| -t.inverse_cdf(Normal::standard().cdf(-z)))
}

/// A geometric mean, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Of independent figures above 0, such as rates or ratios; `None` of fewer than two.
    pub fn of_ratios(values: &[f64]) -> Option<Self> {
        let (logs, count) = (Vec::from_iter(values.iter().map(|value| value.ln())), values.len() as f64);
        let factor = ((variance(&logs)? / count).sqrt() * student(1.96, count - 1.0)).exp();
        let value = mean(&logs).exp();
        Some(Self { value, low: value / factor, high: value * factor })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantiles_match_the_tables() {
        for (z, freedom, table) in [
            (1.96, 1.0, 12.706),
            (1.96, 2.0, 4.303),
            (1.96, 5.0, 2.571),
            (1.96, 30.0, 2.042),
            (3.2905, 10.0, 4.587),
        ] {
            let ratio = super::student(z, freedom) / table;
            assert!((ratio - 1.0).abs() < 1e-3, "{freedom}: {ratio}");
        }
    }

    #[test]
    fn a_rarer_quantile_is_never_nearer() {
        for freedom in (6..30).map(f64::from) {
            let all: Vec<f64> =
                (20..500).map(|tenths| super::student(f64::from(tenths) / 10.0, freedom)).collect();
            assert!(all.is_sorted(), "{freedom}: {all:?}");
        }
    }
}
