//! The one wrong value that a report shows.

use faultline_program::{DType, HostTensor};
use faultline_record::WrongValue;

use crate::Expected;
use crate::element::Standing;
use crate::locate::Row;

/// The value at a place in a tensor, with as many digits as tell its dtype's values apart.
#[doc(hidden)]
pub fn shown(dtype: DType, parts: &[f64], at: usize) -> String {
    let digits = 1 + (-dtype.unit_roundoff().max(f64::EPSILON).log10()) as usize;
    let real = |value: f64| match format!("{value:.0$e}", digits - 1).parse::<f64>() {
        _ if dtype.is_exact() => format!("{value:.0}"),
        short => format!("{:?}", short.unwrap_or(value)),
    };
    if dtype.is_complex() {
        format!("complex({}, {})", real(parts[2 * at]), real(parts[2 * at + 1]))
    } else {
        real(parts[at])
    }
}

impl Expected {
    /// `values` are those of `actual`, and `rows` what the judge made of them.
    pub(crate) fn example(&self, actual: &HostTensor, values: &[f64], rows: &[Row]) -> Option<WrongValue> {
        let (width, largest) = (self.matrix().1, *self.dtype.normal_range().end());
        let (row, _) = rows.iter().enumerate().rev().max_by(|a, b| a.1.ratio.total_cmp(&b.1.ratio))?;
        let error = |&at: &usize| match self.standing(at, values[at], largest) {
            Standing::Wrong => f64::INFINITY,
            Standing::Measured => (values[at] - self.truth[at]).abs(),
            Standing::Right | Standing::Unchecked(_) => -1.0,
        };
        let part = (row * width..(row + 1) * width).rev().max_by(|a, b| error(a).total_cmp(&error(b)))?;
        let at = part >> u32::from(self.dtype.is_complex());
        let along = |dim: usize| at / self.shape[dim + 1..].iter().product::<usize>() % self.shape[dim];
        let [got, wanted] = match actual.to_i64().zip(self.integers.as_ref()) {
            Some((got, wanted)) => [got[at], wanted[at]].map(|whole| whole.to_string()),
            None => [values, &self.truth[..]].map(|parts| shown(self.dtype, parts, at)),
        };
        Some(WrongValue { index: (0..self.shape.len()).map(along).collect(), got, wanted })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_the_value_that_is_furthest_off() {
        let example = |dtype, shape: &[usize], actual: &[f64], truth: &[f64]| {
            let tensor = |values: &[f64]| HostTensor::from_f64(dtype, shape.into(), values.iter().copied());
            let expected = Expected::given("y", dtype, &tensor(truth), None).unwrap();
            let own = expected.compare(&tensor(actual)).damage.unwrap().example.unwrap();
            format!("{:?} {} {}", own.index, own.got, own.wanted)
        };
        let truth = [1.0, 2.0, 0.1, 4.0];
        assert_eq!(example(DType::F16, &[2, 2], &[1.0, 2.0, 9.0, 4.5], &truth), "[1, 0] 9.0 0.09998");
        assert_eq!(example(DType::F32, &[4], &[90.0, f64::NAN, 0.1, 4.0], &truth), "[1] NaN 2.0");
        assert_eq!(example(DType::I8, &[], &[-3.0], &[3.0]), "[] -3 3");
        assert_eq!(
            example(DType::C64, &[2], &[1.0, 2.0, 0.1, -4.0], &truth),
            "[1] complex(0.1, -4.0) complex(0.1, 4.0)"
        );
    }
}
