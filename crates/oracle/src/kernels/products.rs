//! Matrix products.

use faultline_program::Op;
use rayon::prelude::*;

use super::Dense;
use crate::real::Real;

/// The rows that one task multiplies.
pub const BLOCK: usize = 64;

/// `None` for an op of another family.
pub fn apply<T: Real>(op: &Op, args: &[Dense<T>], shape: &[usize]) -> Option<Vec<T>> {
    let x = &args[0];
    Some(match *op {
        Op::Matmul => matmul(x, &args[1]),
        Op::Dot => vec![x.data.iter().zip(&args[1].data).map(|(&a, &b)| a * b).sum()],
        Op::Baddbmm { beta, alpha } | Op::Addmm { beta, alpha } => {
            let kept = |x: T| if beta == 0.0 { T::zero() } else { T::of(beta) * x };
            let product = matmul(&args[1], &args[2]);
            x.expanded(shape).iter().zip(product).map(|(&x, p)| kept(x) + T::of(alpha) * p).collect()
        }
        Op::Mv => matmul(x, &Dense { shape: vec![x.back(1), 1], data: args[1].data.clone() }),
        Op::Linear => linear(x, &args[1], args.get(2)),
        _ => return None,
    })
}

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

fn linear<T: Real>(x: &Dense<T>, weight: &Dense<T>, bias: Option<&Dense<T>>) -> Vec<T> {
    let (outputs, inner) = (weight.back(2), weight.back(1));
    let transposed =
        (0..inner * outputs).map(|at| weight.data[at % outputs * inner + at / outputs]).collect();
    let rows = x.shape[..x.shape.len() - 1].iter().product();
    let mut out = matmul(
        &Dense { shape: vec![rows, inner], data: x.data.clone() },
        &Dense { shape: vec![inner, outputs], data: transposed },
    );
    if let Some(bias) = bias {
        out.iter_mut().zip(bias.data.iter().cycle()).for_each(|(out, &bias)| *out = *out + bias);
    }
    out
}
