//! Each op once, for both number types. Results are rounded by the caller.

mod attention;
mod products;
mod rows;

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
    let arg = |index: usize| args[index].expanded(shape).into_iter();
    let lerp = |start: T, end: T, weight: T| start + weight * (end - start);
    match *op {
        Op::Add => arg(0).zip(arg(1)).map(|(a, b)| a + b).collect(),
        Op::Mul => arg(0).zip(arg(1)).map(|(a, b)| a * b).collect(),
        Op::Scale { factor } => arg(0).map(|x| x * T::of(factor)).collect(),
        Op::Silu => arg(0).map(|x| x / (T::one() + (-x).exp())).collect(),
        Op::Lerp { weight: Some(weight) } => {
            arg(0).zip(arg(1)).map(|(a, b)| lerp(a, b, T::of(weight))).collect()
        }
        Op::Lerp { weight: None } => {
            arg(0).zip(arg(1)).zip(arg(2)).map(|((a, b), w)| lerp(a, b, w)).collect()
        }
        Op::Cast { .. } | Op::Contiguous | Op::Copy => arg(0).collect(),
        Op::Matmul => products::matmul(&args[0], &args[1]),
        Op::Baddbmm { beta, alpha } => {
            let kept = |x: T| if beta == 0.0 { T::zero() } else { T::of(beta) * x };
            arg(0)
                .zip(products::matmul(&args[1], &args[2]))
                .map(|(x, p)| kept(x) + T::of(alpha) * p)
                .collect()
        }
        Op::Conv2d { padding } => products::conv2d(&args[0], &args[1], padding, shape),
        Op::Softmax => rows::map(&args[0], rows::softmax),
        Op::LayerNorm { eps, weight, bias } => {
            let (weight, bias) =
                (weight.then(|| &args[1].data[..]), bias.then(|| &args[args.len() - 1].data[..]));
            rows::map(&args[0], |row| rows::layer_norm(row, T::of(eps), weight, bias))
        }
        Op::Sum | Op::SerialSum => rows::sums(&args[0], shape.iter().product()),
        Op::Sdpa => attention::attend(args, dtype, false),
        Op::BmmAttention { .. } => attention::attend(args, dtype, true),
        _ => unreachable!("the oracle lacks `{}`", op.name()),
    }
}
