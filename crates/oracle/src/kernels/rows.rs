//! Ops along a row, and reductions. Sums run in order, as in `Real::matmul`.

use faultline_program::{Layout, Op, View};
use rayon::prelude::*;

use super::Dense;
use crate::real::Real;

pub fn map<T: Real>(x: &Dense<T>, width: usize, change: impl Fn(&mut [T]) + Send + Sync) -> Vec<T> {
    let mut out = x.data.clone();
    out.par_chunks_mut(width).for_each(change);
    out
}

pub fn reduce<T: Real>(op: &Op, x: &Dense<T>, results: usize) -> Vec<T> {
    let gone = op.reduced(x.shape.len()).expect("a checked reduction");
    let dims = (0..x.shape.len()).filter(|dim| !gone.contains(dim)).chain(gone.iter().copied()).collect();
    let layout = Layout::contiguous(&x.shape).view(&View::Permute { dims }).expect("checked dimensions");
    let (mut values, width) = (layout.positions().map(|at| x.data[at]), x.data.len() / results);
    let one = |_| {
        let row = values.by_ref().take(width);
        match *op {
            Op::Mean { .. } => row.sum::<T>() / T::of(width as f64),
            Op::Norm { ord, .. } => row.map(|x| x.abs().powf(T::of(ord))).sum::<T>().powf(T::of(1.0 / ord)),
            _ => row.sum(),
        }
    };
    (0..results).map(one).collect()
}

pub fn log_softmax<T: Real>(row: &mut [T]) {
    let largest = row.iter().copied().fold(T::neg_infinity(), T::max);
    let total = row.iter().map(|&x| (x - largest).exp()).sum::<T>().ln();
    row.iter_mut().for_each(|x| *x = *x - largest - total);
}

pub fn softmax<T: Real>(row: &mut [T]) {
    let largest = row.iter().copied().fold(T::neg_infinity(), T::max);
    row.iter_mut().for_each(|x| *x = (*x - largest).exp());
    let total: T = row.iter().copied().sum();
    row.iter_mut().for_each(|x| *x = *x / total);
}

pub fn layer_norm<T: Real>(row: &mut [T], eps: T, weight: Option<&[T]>, bias: Option<&[T]>) {
    let count = T::of(row.len() as f64);
    let mean = row.iter().copied().sum::<T>() / count;
    let deviation = (row.iter().map(|&x| (x - mean) * (x - mean)).sum::<T>() / count + eps).sqrt();
    for (index, x) in row.iter_mut().enumerate() {
        *x = (*x - mean) / deviation * weight.map_or(T::one(), |w| w[index])
            + bias.map_or(T::zero(), |b| b[index]);
    }
}
