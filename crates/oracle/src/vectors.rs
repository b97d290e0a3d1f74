//! Loops that the compiler can turn into vector instructions, on whichever the CPU has.

/// Calls `work`, compiled for the widest vectors there are. Only what is inlined into it gains.
#[inline(always)]
pub fn widest(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn avx512(work: impl FnOnce()) {
            work();
        }
        #[target_feature(enable = "avx2")]
        fn avx2(work: impl FnOnce()) {
            work();
        }
        if is_x86_feature_detected!("avx512f") {
            // SAFETY: the CPU has the feature.
            return unsafe { avx512(work) };
        } else if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has the feature.
            return unsafe { avx2(work) };
        }
    }
    work();
}

/// `exp(x)` for `x <= 0` and NaN, to two roundings of an f64. The C library's has branches, and is
/// called once for each element.
#[inline(always)]
pub fn exp_of_negative(x: f64) -> f64 {
    /// Adding it rounds to a whole number, which is then the sum's lowest bits.
    const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
    /// In two parts, of which the first times any exponent is exact.
    const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);
    const SMALLEST: f64 = -708.0;
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * LN_2.0 - (shifted - ROUNDER) * LN_2.1;
    let mut series = 1.0;
    for term in [13.0, 12.0, 11.0, 10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        series = 1.0 + series * (rest * (1.0 / term));
    }
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    if x < SMALLEST { 0.0 } else { series * power }
}

#[cfg(test)]
mod tests {
    use super::exp_of_negative;

    #[test]
    fn the_exponential_agrees_with_the_c_library() {
        for x in (0..100_000).map(|step| f64::from(step) * -0.007_07) {
            assert!((exp_of_negative(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "{x}");
        }
        assert_eq!([0.0, -1e9, f64::NEG_INFINITY].map(exp_of_negative), [1.0, 0.0, 0.0]);
        assert!(exp_of_negative(f64::NAN).is_nan());
    }
}
