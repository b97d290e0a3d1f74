/// Iterations a second, to three digits: more would be noise.
pub fn rate(its_per_sec: f64) -> String {
    let rounded: f64 = format!("{its_per_sec:.2e}").parse().unwrap_or(its_per_sec);
    let decimals = (2.0 - rounded.log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{rounded:.decimals$}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rate_has_three_digits_at_any_size() {
        assert_eq!(
            [0.004567, 0.9996, 3.0, 45.67, 123_456.0].map(super::rate),
            ["0.00457", "1.00", "3.00", "45.7", "123000"]
        );
    }
}
