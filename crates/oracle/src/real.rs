//! The two number types in which a program is evaluated.

use faultline_program::DType;
use num_traits::Float;

use crate::dense::Dense;

/// An op's arguments and result, in their own type.
pub enum Pass<'a> {
    Truth(&'a [Dense<f64>], &'a [f64]),
    Honest(&'a [Dense<f32>], &'a mut [f32]),
}

pub trait Real: Float + Send + Sync + std::iter::Sum + 'static {
    /// Whether it gives the truth, and not the honest result.
    const TRUTH: bool;

    fn of(value: f64) -> Self;

    fn wide(self) -> f64;

    /// Makes the values what a tensor of `dtype` keeps of them.
    fn store(values: &mut [Self], dtype: DType);

    /// Makes infinite what is past the range of `dtype`, before an op reads it.
    fn overflow(_values: &mut [Self], _dtype: DType) {}

    fn pass<'a>(args: &'a [Dense<Self>], values: &'a mut [Self]) -> Pass<'a>;

    /// `out = a @ b` for row-major matrices; `b` is `inner` by `columns`. Neither size is 0.
    fn matmul(a: &[Self], b: &[Self], inner: usize, columns: usize, out: &mut [Self]);
}

/// The truth: nothing is rounded.
impl Real for f64 {
    const TRUTH: bool = true;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    fn store(_: &mut [Self], _: DType) {}

    fn overflow(values: &mut [Self], dtype: DType) {
        let largest = *dtype.normal_range().end();
        values
            .iter_mut()
            .filter(|value| value.abs() > largest)
            .for_each(|value| *value = dtype.nearest(*value));
    }

    fn pass<'a>(args: &'a [Dense<Self>], values: &'a mut [Self]) -> Pass<'a> {
        Pass::Truth(args, values)
    }

    fn matmul(a: &[Self], b: &[Self], inner: usize, columns: usize, out: &mut [Self]) {
        let rows = a.len() / inner;
        assert!(b.len() == inner * columns && out.len() == rows * columns);
        let (k, n) = (inner as isize, columns as isize);
        // SAFETY: the three slices have the sizes and strides given, and `out` is borrowed alone.
        unsafe {
            matrixmultiply::dgemm(
                rows,
                inner,
                columns,
                1.0,
                a.as_ptr(),
                k,
                1,
                b.as_ptr(),
                n,
                1,
                0.0,
                out.as_mut_ptr(),
                n,
                1,
            );
        }
    }
}

/// The honest implementation.
impl Real for f32 {
    const TRUTH: bool = false;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    fn store(values: &mut [Self], dtype: DType) {
        dtype.round_all(values);
    }

    fn pass<'a>(args: &'a [Dense<Self>], values: &'a mut [Self]) -> Pass<'a> {
        Pass::Honest(args, values)
    }

    fn matmul(a: &[Self], b: &[Self], inner: usize, columns: usize, out: &mut [Self]) {
        crate::honest_product::matmul(a, b, inner, columns, out);
    }
}
