//! Matrix products and convolution.

use rayon::prelude::*;

use super::Dense;
use crate::real::Real;

/// The rows that one task multiplies.
pub const BLOCK: usize = 64;

pub fn matmul<T: Real>(a: &Dense<T>, b: &Dense<T>) -> Vec<T> {
    let (rows, inner, columns) = (a.back(2), a.back(1), b.back(1));
    let batches: usize = a.shape[..a.shape.len() - 2].iter().product();
    let mut out = vec![T::zero(); batches * rows * columns];
    if inner > 0 {
        let operands = a.data.chunks(rows * inner).zip(b.data.chunks(inner * columns));
        for ((a, b), out) in operands.zip(out.chunks_mut(rows * columns)) {
            let blocks = a.par_chunks(BLOCK * inner).zip(out.par_chunks_mut(BLOCK * columns));
            blocks.for_each(|(a, out)| T::matmul(a, b, inner, columns, out));
        }
    }
    out
}

/// One matrix product for each row of the output, over that row's unfolded patches.
pub fn conv2d<T: Real>(
    x: &Dense<T>,
    weight: &Dense<T>,
    [padding, stride]: [usize; 2],
    shape: &[usize],
) -> Vec<T> {
    let (channels, height, width) = (x.back(3), x.back(2), x.back(1));
    let (kernel_height, kernel_width) = (weight.back(2), weight.back(1));
    let (filters, rows, columns) = (shape[1], shape[2], shape[3]);
    let taps = channels * kernel_height * kernel_width;
    let line = |index: usize| {
        let (image, row) = (index / rows, index % rows);
        let pixel = |tap: usize, column: usize| {
            let channel = tap / (kernel_height * kernel_width);
            let y = (row * stride + tap / kernel_width % kernel_height)
                .checked_sub(padding)
                .filter(|&y| y < height)?;
            let z = (column * stride + tap % kernel_width).checked_sub(padding).filter(|&z| z < width)?;
            Some(x.data[((image * channels + channel) * height + y) * width + z])
        };
        let patches: Vec<T> =
            (0..taps * columns).map(|at| pixel(at / columns, at % columns).unwrap_or(T::zero())).collect();
        let mut out = vec![T::zero(); filters * columns];
        if taps > 0 {
            T::matmul(&weight.data, &patches, taps, columns, &mut out);
        }
        out
    };
    let lines: Vec<Vec<T>> = (0..shape[0] * rows).into_par_iter().map(line).collect();
    let mut out = Vec::with_capacity(shape.iter().product());
    for image in lines.chunks(rows) {
        for filter in 0..filters {
            image.iter().for_each(|line| out.extend(&line[filter * columns..][..columns]));
        }
    }
    out
}
