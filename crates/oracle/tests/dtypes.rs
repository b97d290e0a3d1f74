//! The judge across every dtype, on seeded results.

use faultline_oracle::Expected;
use faultline_program::{DType, HostTensor, mix};

const DRAWS: u64 = 300;

struct Draw {
    dtype: DType,
    shape: Vec<usize>,
    truth: Vec<f64>,
    seed: u64,
}

/// Between -1 and 1.
fn signed(seed: u64, index: usize) -> f64 {
    (mix(seed, index as u64) >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
}

impl Draw {
    /// Values of one size, which is anywhere in the dtype's range that leaves room for a planted error.
    fn new(dtype: DType, seed: u64) -> Self {
        let shapes: [&[usize]; 6] = [&[], &[3], &[64], &[5, 7], &[2, 17, 33], &[40, 1]];
        let shape = shapes[(mix(seed, 0) % 6) as usize].to_vec();
        let (least, most) = dtype.normal_range().into_inner();
        let (least, most) = ((4.0 * least).ln(), (most / 64.0).max(4.0 * least).ln());
        let size = (least + (most - least) * signed(seed, 1).abs()).exp();
        let value = |at: usize| size * (1.0 + signed(seed, at + 2) / 2.0).copysign(signed(!seed, at));
        let values = (0..shape.iter().product::<usize>() << u32::from(dtype.is_complex())).map(value);
        let truth = values.map(|value| if dtype.is_exact() { dtype.nearest(value) } else { value }).collect();
        Self { dtype, shape, truth, seed }
    }

    fn tensor(&self, values: impl IntoIterator<Item = f64>) -> HostTensor {
        HostTensor::from_f64(self.dtype, self.shape.clone(), values)
    }

    /// The truth after one more rounding, which goes either way. A float8 has no digit to spare for that.
    fn right(&self, kernel: u64) -> HostTensor {
        let slip = if self.dtype.bytes() > 1 { self.dtype.unit_roundoff() } else { 0.0 };
        let moved = |(at, value): (usize, &f64)| value * (1.0 + slip * signed(mix(self.seed, kernel), at));
        self.tensor(self.truth.iter().enumerate().map(moved))
    }

    /// With an honest run in every other draw.
    fn expected(&self) -> Expected {
        let wide = match () {
            () if self.dtype.is_exact() => DType::I64,
            () if self.dtype.is_complex() => DType::C128,
            () => DType::F64,
        };
        let truth = HostTensor::from_f64(wide, self.shape.clone(), self.truth.iter().copied());
        Expected::given("y", self.dtype, &truth, self.seed.is_multiple_of(2).then(|| self.right(1)).as_ref())
            .unwrap()
    }
}

fn draws() -> impl Iterator<Item = Draw> {
    DType::ALL.iter().flat_map(|&dtype| (0..DRAWS).map(move |draw| Draw::new(dtype, mix(13, draw))))
}

#[test]
fn a_right_result_is_never_called_wrong() {
    let mut checked = 0;
    for draw in draws() {
        let judged = draw.expected().compare(&draw.right(2));
        assert_eq!(judged.damage, None, "{} with seed {}", draw.dtype, draw.seed);
        checked += u64::from(judged.mostly_unchecked().is_none());
    }
    assert!(10 * checked > 9 * DRAWS * DType::ALL.len() as u64, "only {checked} were checked");
}

#[test]
fn an_error_of_eight_times_the_limit_is_never_called_right() {
    for draw in draws() {
        let (expected, count) = (draw.expected(), draw.truth.len());
        let (limits, at) = (expected.limits(), mix(draw.seed, 99) as usize % count);
        let width = count / limits.len();
        let (row, limit) = (at / width, limits[at / width]);
        let planted = |error: &dyn Fn(usize) -> f64| {
            let mut result =
                draw.tensor(draw.truth.iter().enumerate().map(|(own, value)| value + error(own)));
            if draw.dtype.is_exact() {
                // Its limit is 0, so the least change will do.
                result.bytes[at * draw.dtype.bytes()] ^= 1;
            }
            expected.compare(&result).damage
        };
        let of_element = 8.0 * (limit.absolute + limit.relative * draw.truth[at].abs());
        let in_an_element = planted(&|own| if own == at { of_element } else { 0.0 });
        let in_a_row = planted(&|own| if own / width == row { 8.0 * limit.row } else { 0.0 });
        assert!(in_an_element.is_some() && in_a_row.is_some(), "{} with seed {}", draw.dtype, draw.seed);
    }
}

#[test]
fn a_result_with_a_narrower_dtypes_accuracy_is_wrong() {
    use DType::*;
    for (dtype, narrower) in [(F64, F32), (C128, F32), (F32, F16), (C64, F16), (F16, F8e4m3), (Bf16, F8e4m3)]
    {
        let truth = (0..64).map(|at| 2.0 + signed(5, at)).collect();
        let draw = Draw { dtype, shape: vec![64 >> u32::from(dtype.is_complex())], truth, seed: 1 };
        let rough = draw.tensor(draw.truth.iter().map(|&value| narrower.nearest(value)));
        assert!(draw.expected().compare(&rough).damage.is_some(), "{dtype} as {narrower}");
    }
}
