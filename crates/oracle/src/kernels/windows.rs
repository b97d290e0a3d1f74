//! Pooling and resizing: each element of the result is the mean of a box of the input.

use std::ops::Range;

use faultline_program::{Layout, Op};

use super::Dense;
use crate::real::Real;

/// The stretch of a dimension of `from` elements that the `at`th of `to` covers.
fn stretch(op: &Op, at: usize, from: usize, to: usize) -> Range<usize> {
    match *op {
        Op::AvgPool2d { kernel } | Op::AvgPool3d { kernel } => at * kernel..(at + 1) * kernel,
        Op::Interpolate { .. } => {
            // In f32, as PyTorch does in every dtype.
            let source = ((at as f32 * (from as f32 / to as f32)) as usize).min(from - 1);
            source..source + 1
        }
        _ => at * from / to..((at + 1) * from).div_ceil(to),
    }
}

pub fn average<T: Real>(op: &Op, x: &Dense<T>, shape: &[usize]) -> Vec<T> {
    let (input, output) = (Layout::contiguous(&x.shape), Layout::contiguous(shape));
    let mean = |index: usize| {
        let mut part = input.clone();
        for (dim, &size) in shape.iter().enumerate() {
            let at = index / output.strides[dim] % size;
            let covered = if dim < 2 { at..at + 1 } else { stretch(op, at, x.shape[dim], size) };
            (part.offset, part.shape[dim]) =
                (part.offset + covered.start * input.strides[dim], covered.len());
        }
        part.positions().map(|at| x.data[at]).sum::<T>() / T::of(part.elements() as f64)
    };
    (0..output.elements()).map(mean).collect()
}
