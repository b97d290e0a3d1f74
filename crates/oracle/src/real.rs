//! The two number types in which a program is evaluated.

use faultline_program::DType;
use num_traits::Float;

pub trait Real: Float + Send + Sync + std::iter::Sum + 'static {
    /// Whether it gives the truth, and not the honest result.
    const TRUTH: bool;

    fn of(value: f64) -> Self;

    /// The value as a tensor of `dtype` keeps it.
    fn stored(self, dtype: DType) -> Self;

    /// `out = a @ b` for row-major matrices; `b` is `inner` by `columns`. Neither size is 0.
    fn matmul(a: &[Self], b: &[Self], inner: usize, columns: usize, out: &mut [Self]);
}

/// The truth: nothing is rounded.
impl Real for f64 {
    const TRUTH: bool = true;

    fn of(value: f64) -> Self {
        value
    }

    fn stored(self, _: DType) -> Self {
        self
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

    fn of(value: f64) -> Self {
        value as f32
    }

    fn stored(self, dtype: DType) -> Self {
        dtype.round(self)
    }

    /// Each element is one running sum: the least accurate order that is still honest. A tuned
    /// library sums in blocks, and its smaller error would make a plain kernel look wrong.
    fn matmul(a: &[Self], b: &[Self], inner: usize, columns: usize, out: &mut [Self]) {
        const LANES: usize = 32;
        if columns <= 4 {
            for (at, out) in out.iter_mut().enumerate() {
                let column = b[at % columns..].iter().step_by(columns);
                *out = a[at / columns * inner..][..inner]
                    .iter()
                    .zip(column)
                    .fold(0.0, |sum, (x, y)| sum + x * y);
            }
            return;
        }
        let mut panel = vec![[0.0; LANES]; inner];
        for start in (0..columns).step_by(LANES) {
            let width = LANES.min(columns - start);
            for (packed, row) in panel.iter_mut().zip(b.chunks_exact(columns)) {
                packed[..width].copy_from_slice(&row[start..start + width]);
            }
            for (row, out) in a.chunks_exact(inner).zip(out.chunks_exact_mut(columns)) {
                let mut sums = [0.0; LANES];
                for (x, packed) in row.iter().zip(&panel) {
                    for lane in 0..LANES {
                        sums[lane] += x * packed[lane];
                    }
                }
                out[start..start + width].copy_from_slice(&sums[..width]);
            }
        }
    }
}
