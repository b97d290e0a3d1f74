use crate::real::Real;

/// `exp(x)` for `x <= 0` and NaN, to two roundings of a `T`. The C library's has branches, and is
/// called once for each element.
#[inline(always)]
pub fn exp_of_negative<T: Real>(x: T) -> T {
    /// Adding it rounds to a whole number, which is then the sum's lowest bits.
    const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
    /// In two parts, of which the first times any exponent is exact.
    const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
    const SMALLEST: f64 = -708.0;
    const FACTORIALS: [f64; 14] = [
        1.,
        1.,
        2.,
        6.,
        24.,
        120.,
        720.,
        5040.,
        40320.,
        362880.,
        3628800.,
        39916800.,
        479001600.,
        6227020800.,
    ];
    let x = x.wide();
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-LN_2.1, (shifted - ROUNDER).mul_add(-LN_2.0, x));
    let terms = &FACTORIALS[..if T::TRUTH { 14 } else { 9 }];
    let series = terms.iter().map(|term| 1.0 / term).rev().reduce(|sum, term| sum.mul_add(rest, term));
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    T::of(if x < SMALLEST { 0.0 } else { series.unwrap_or(1.0) * power })
}

#[cfg(test)]
mod tests {
    use super::exp_of_negative;

    #[test]
    fn the_exponential_agrees_with_the_c_library() {
        for x in (0..100_000).map(|step| f64::from(step) * -0.007_07) {
            let narrow = (x / 10.0) as f32;
            assert!((exp_of_negative(narrow) / narrow.exp() - 1.0).abs() <= f32::EPSILON, "{narrow}");
            assert!((exp_of_negative(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "{x}");
        }
        assert_eq!([0.0, -1e9, f64::NEG_INFINITY].map(exp_of_negative), [1.0, 0.0, 0.0]);
        assert!(exp_of_negative(f64::NAN).is_nan());
    }
}
