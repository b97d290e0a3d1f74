//! Ops along the last dimension. Sums run in order, as in `Real::matmul`.

use rayon::prelude::*;

use super::Dense;
use crate::real::Real;

pub fn map<T: Real>(x: &Dense<T>, change: impl Fn(&mut [T]) + Send + Sync) -> Vec<T> {
    let mut out = x.data.clone();
    out.par_chunks_mut(x.back(1)).for_each(change);
    out
}

pub fn sums<T: Real>(x: &Dense<T>, rows: usize) -> Vec<T> {
    let width = x.back(1);
    (0..rows).map(|row| x.data[row * width..][..width].iter().copied().sum()).collect()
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
