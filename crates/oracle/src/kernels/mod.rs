//! Each op once, for both number types. Results are rounded by the caller.

mod attention;
mod convolution;
mod elementwise;
mod exponential;
mod indexing;
mod products;
mod rows;
mod windows;

use std::borrow::Cow;

use faultline_program::{DType, Layout, Op};

use crate::dense::Dense;
use crate::real::Real;

impl<T: Real> Dense<T> {
    /// The size of a dimension, counted from the last, which is 1.
    fn back(&self, dim: usize) -> usize {
        self.shape[self.shape.len() - dim]
    }

    fn expanded(&self, shape: &[usize]) -> Cow<'_, [T]> {
        if self.shape == shape {
            return Cow::Borrowed(&self.data);
        }
        let layout = Layout::contiguous(&self.shape).expand(shape).expect("checked shapes");
        layout.positions().map(|position| self.data[position]).collect()
    }
}

/// The elements of `op`'s result, which has `shape`.
pub fn apply<T: Real>(op: &Op, args: &[Dense<T>], shape: &[usize], dtype: DType) -> Vec<T> {
    if shape.contains(&0) {
        return Vec::new();
    }
    match op {
        _ if op.is_elementwise() => elementwise::apply(op, args, shape),
        _ if op.is_indexing() => indexing::pick(op, args, shape),
        _ if op.sliding().is_some() => convolution::convolve(op, args, shape),
        _ if op.reduced(args[0].shape.len()).is_some() => rows::reduce(op, &args[0], shape.iter().product()),
        Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa | Op::BmmAttention { .. } => {
            attention::attend(op, args, dtype)
        }
        _ => products::apply(op, args, shape)
            .or_else(|| rows::apply(op, args, shape))
            .or_else(|| windows::apply(op, &args[0], shape))
            .unwrap_or_else(|| unreachable!("the oracle lacks `{}`", op.name())),
    }
}
