//! Each op once, for both number types. Results are rounded by the caller.

mod attention;
mod elementwise;
mod products;
mod rows;
mod windows;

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

    fn expanded(&self, shape: &[usize]) -> Vec<T> {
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
            let all: Vec<Vec<T>> = (0..args.len()).map(arg).collect();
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
        Op::Baddbmm { beta, alpha } => {
            let kept = |x: T| if beta == 0.0 { T::zero() } else { T::of(beta) * x };
            arg(0)
                .into_iter()
                .zip(products::matmul(&args[1], &args[2]))
                .map(|(x, p)| kept(x) + T::of(alpha) * p)
                .collect()
        }
        Op::Conv2d { padding, stride } => products::conv2d(x, &args[1], [padding, stride], shape),
        Op::Softmax => rows::map(x, x.back(1), rows::softmax),
        Op::LogSoftmax => rows::map(x, x.back(1), rows::log_softmax),
        Op::Cumsum => {
            rows::map(x, x.back(1), |row| (1..row.len()).for_each(|at| row[at] = row[at - 1] + row[at]))
        }
        Op::LayerNorm { eps, weight, bias } => {
            let (weight, bias) =
                (weight.then(|| &args[1].data[..]), bias.then(|| &args[args.len() - 1].data[..]));
            rows::map(x, x.back(1), |row| rows::layer_norm(row, T::of(eps), weight, bias))
        }
        Op::GroupNorm { groups, eps } => rows::map(x, x.data.len() / shape[0] / groups, |group| {
            rows::layer_norm(group, T::of(eps), None, None)
        }),
        Op::Sum { .. } | Op::Mean { .. } | Op::Norm { .. } | Op::SerialSum => {
            rows::reduce(op, x, shape.iter().product())
        }
        Op::AvgPool2d { .. }
        | Op::AvgPool3d { .. }
        | Op::AdaptiveAvgPool2d { .. }
        | Op::AdaptiveAvgPool3d { .. }
        | Op::Interpolate { .. } => windows::average(op, x, shape),
        Op::Sdpa | Op::MaskedSdpa => attention::attend(args, dtype, false),
        Op::BmmAttention { .. } => attention::attend(args, dtype, true),
        _ => unreachable!("the oracle lacks `{}`", op.name()),
    }
}
