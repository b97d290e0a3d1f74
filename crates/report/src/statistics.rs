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
    // The inverse of Wallace's approximation (1959), which errs on the wide side below 3 degrees.
    let normal = z * (8.0 * freedom + 3.0) / (8.0 * freedom + 1.0);
    (freedom * (normal * normal / freedom).exp_m1()).sqrt()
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
            assert!((0.99..if freedom < 3.0 { 1.4 } else { 1.02 }).contains(&ratio), "{freedom}: {ratio}");
        }
    }
}
