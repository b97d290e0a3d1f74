//! Each op once, for both number types. Results are rounded by the caller.

mod attention;
mod convolution;
mod elementwise;
mod indexing;
mod products;
mod rows;
mod windows;

use std::borrow::Cow;

use faultline_program::{DType, Layout, Op};

use crate::real::Real;

/// A contiguous tensor.
#[derive(Debug, Clone)]
pub struct Dense<T> {
    pub shape: Vec<usize>,
    pub data: Vec<T>,
}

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
    let arg = |index: usize| args[index].expanded(shape);
    let x = &args[0];
    match *op {
        _ if op.is_elementwise() => {
            let all: Vec<Cow<'_, [T]>> = (0..args.len()).map(arg).collect();
            (0..all[0].len())
                .map(|at| {
                    elementwise::apply(
                        op,
                        [0, 1, 2].map(|index| all.get(index).map_or(T::zero(), |arg| arg[at])),
                    )
                })
                .collect()
        }
        Op::Matmul => products::matmul(x, &args[1]),
        Op::Dot => vec![x.data.iter().zip(&args[1].data).map(|(&a, &b)| a * b).sum()],
        Op::Baddbmm { beta, alpha } | Op::Addmm { beta, alpha } => {
            let kept = |x: T| if beta == 0.0 { T::zero() } else { T::of(beta) * x };
            arg(0)
                .iter()
                .copied()
                .zip(products::matmul(&args[1], &args[2]))
                .map(|(x, p)| kept(x) + T::of(alpha) * p)
                .collect()
        }
        Op::Mv => products::matmul(x, &Dense { shape: vec![x.back(1), 1], data: args[1].data.clone() }),
        Op::Linear => products::linear(x, &args[1], args.get(2)),
        _ if op.sliding().is_some() => convolution::convolve(op, args, shape),
        _ if op.is_indexing() => indexing::pick(op, args, shape),
        Op::Cumprod => rows::scan(x, |before, x| before * x),
        Op::Cummax => rows::scan(x, elementwise::maximum),
        Op::Sort => rows::map(x, x.back(1), rows::sort),
        Op::Topk { k } => rows::map(x, x.back(1), rows::sort)
            .chunks(x.back(1))
            .flat_map(|row| row.iter().rev().take(k).copied())
            .collect(),
        Op::RmsNorm { eps } => rows::map(x, x.back(1), |row| rows::rms_norm(row, T::of(eps), &args[1].data)),
        Op::BatchNorm { eps } => {
            let plane: usize = shape[2..].iter().product();
            let normalised = |(at, &x): (usize, &T)| {
                let channel = at / plane % shape[1];
                let (mean, deviation) = (args[1].data[channel], (args[2].data[channel] + T::of(eps)).sqrt());
                (x - rows::centre(mean, &[mean], deviation)) / deviation
            };
            x.data.iter().enumerate().map(normalised).collect()
        }
        Op::Bilinear { .. } => windows::bilinear(x, shape),
        Op::Softmax => rows::map(x, x.back(1), rows::softmax),
        Op::LogSoftmax => rows::map(x, x.back(1), rows::log_softmax),
        Op::Cumsum => rows::scan(x, |before, x| before + x),
        Op::LayerNorm { eps, weight, bias } => {
            let (weight, bias) =
                (weight.then(|| &args[1].data[..]), bias.then(|| &args[args.len() - 1].data[..]));
            rows::map(x, x.back(1), |row| rows::layer_norm(row, T::of(eps), weight, bias))
        }
        Op::GroupNorm { groups, eps } => rows::map(x, x.data.len() / shape[0] / groups, |group| {
            rows::layer_norm(group, T::of(eps), None, None)
        }),
        _ if op.reduced(x.shape.len()).is_some() => rows::reduce(op, x, shape.iter().product()),
        Op::AvgPool2d { .. }
        | Op::AvgPool3d { .. }
        | Op::AdaptiveAvgPool2d { .. }
        | Op::AdaptiveAvgPool3d { .. }
        | Op::MaxPool2d { .. }
        | Op::Interpolate { .. } => windows::pool(op, x, shape),
        Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa | Op::BmmAttention { .. } => {
            attention::attend(op, args, dtype)
        }
        _ => unreachable!("the oracle lacks `{}`", op.name()),
    }
}
