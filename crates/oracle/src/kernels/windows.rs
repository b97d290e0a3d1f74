//! Pooling and resizing: each element of the result comes from a box of the input.

use std::ops::Range;

use faultline_program::{Layout, Op};

use super::Dense;
use super::elementwise::maximum;
use crate::real::Real;

/// `None` for an op of another family.
pub fn apply<T: Real>(op: &Op, x: &Dense<T>, shape: &[usize]) -> Option<Vec<T>> {
    Some(match op {
        Op::AvgPool2d { .. }
        | Op::AvgPool3d { .. }
        | Op::AdaptiveAvgPool2d { .. }
        | Op::AdaptiveAvgPool3d { .. }
        | Op::MaxPool2d { .. }
        | Op::Interpolate { .. } => pool(op, x, shape),
        Op::Bilinear { .. } => bilinear(x, shape),
        _ => return None,
    })
}

/// The stretch of a dimension of `from` elements that the `at`th of `to` covers.
fn stretch(op: &Op, at: usize, from: usize, to: usize) -> Range<usize> {
    match *op {
        Op::AvgPool2d { kernel } | Op::AvgPool3d { kernel } | Op::MaxPool2d { kernel } => {
            at * kernel..(at + 1) * kernel
        }
        Op::Interpolate { .. } => {
            // In f32, as PyTorch does in every dtype.
            let source = ((at as f32 * (from as f32 / to as f32)) as usize).min(from - 1);
            source..source + 1
        }
        _ => at * from / to..((at + 1) * from).div_ceil(to),
    }
}

fn pool<T: Real>(op: &Op, x: &Dense<T>, shape: &[usize]) -> Vec<T> {
    let (input, output) = (Layout::contiguous(&x.shape), Layout::contiguous(shape));
    let mut part = input.clone();
    let pooled = |index: usize| {
        part.offset = 0;
        for (dim, &size) in shape.iter().enumerate() {
            let at = index / output.strides[dim] % size;
            let covered = if dim < 2 { at..at + 1 } else { stretch(op, at, x.shape[dim], size) };
            (part.offset, part.shape[dim]) =
                (part.offset + covered.start * input.strides[dim], covered.len());
        }
        let values = part.positions().map(|at| x.data[at]);
        match op {
            _ if part.elements() == 1 => x.data[part.offset],
            Op::MaxPool2d { .. } => values.fold(T::neg_infinity(), maximum),
            _ => values.sum::<T>() / T::of(part.elements() as f64),
        }
    };
    (0..output.elements()).map(pooled).collect()
}

/// The coordinates are in `T` too: kernels keep them in f32, which is an error of its own in a wide picture.
fn bilinear<T: Real>(x: &Dense<T>, shape: &[usize]) -> Vec<T> {
    let (height, width, half) = (x.back(2), x.back(1), T::of(0.5));
    let between = |from: usize, to: usize| -> Vec<(usize, usize, T)> {
        let scale = T::of(from as f64) / T::of(to as f64);
        let pair = |at: usize| {
            let place = (scale * (T::of(at as f64) + half) - half).max(T::zero());
            let first = place.to_usize().unwrap_or(0).min(from - 1);
            (first, (first + 1).min(from - 1), place - T::of(first as f64))
        };
        (0..to).map(pair).collect()
    };
    let (rows, columns) = (between(height, shape[2]), between(width, shape[3]));
    let blend = |a: T, b: T, share: T| a * (T::one() - share) + b * share;
    let mut out = Vec::with_capacity(shape.iter().product());
    for plane in x.data.chunks(height * width) {
        for &(top, bottom, down) in &rows {
            out.extend(columns.iter().map(|&(left, right, across)| {
                let along = |row: usize| blend(plane[row * width + left], plane[row * width + right], across);
                blend(along(top), along(bottom), down)
            }));
        }
    }
    out
}
