//! Ops along a row, and reductions. Sums run in order, as in `Real::matmul`.

use faultline_program::{DType, Layout, Op, View};
use rayon::prelude::*;

use super::Dense;
use super::elementwise::maximum;
use super::exponential::exp_of_negative;
use crate::real::Real;
use crate::vectors::widest;

const ELEMENTS_PER_TASK: usize = 1 << 14;

/// `None` for an op of another family.
pub fn apply<T: Real>(op: &Op, args: &[Dense<T>], shape: &[usize]) -> Option<Vec<T>> {
    let x = &args[0];
    Some(match *op {
        Op::Softmax => map(x, x.back(1), softmax),
        Op::LogSoftmax => map(x, x.back(1), log_softmax),
        Op::Cumsum => scan(x, |before, x| before + x),
        Op::Cumprod => scan(x, |before, x| before * x),
        Op::Cummax => scan(x, maximum),
        Op::Sort => map(x, x.back(1), sort),
        Op::Topk { k } => map(x, x.back(1), sort)
            .chunks(x.back(1))
            .flat_map(|row| row.iter().rev().take(k).copied())
            .collect(),
        Op::RmsNorm { eps } => map(x, x.back(1), |row| rms_norm(row, T::of(eps), &args[1].data)),
        Op::LayerNorm { eps, weight, bias } => {
            let (weight, bias) =
                (weight.then(|| &args[1].data[..]), bias.then(|| &args[args.len() - 1].data[..]));
            map(x, x.back(1), |row| layer_norm(row, T::of(eps), weight, bias))
        }
        Op::GroupNorm { groups, eps } => {
            map(x, x.data.len() / shape[0] / groups, |group| layer_norm(group, T::of(eps), None, None))
        }
        Op::BatchNorm { eps } => {
            let plane: usize = shape[2..].iter().product();
            let normalised = |(at, &x): (usize, &T)| {
                let channel = at / plane % shape[1];
                let (mean, deviation) = (args[1].data[channel], (args[2].data[channel] + T::of(eps)).sqrt());
                (x - centre(mean, &[mean], deviation)) / deviation
            };
            x.data.iter().enumerate().map(normalised).collect()
        }
        _ => return None,
    })
}

fn map<T: Real>(x: &Dense<T>, width: usize, change: impl Fn(&mut [T]) + Send + Sync) -> Vec<T> {
    let mut out = x.data.clone();
    out.par_chunks_mut(width).with_min_len(ELEMENTS_PER_TASK / width + 1).for_each(change);
    out
}

pub fn reduce<T: Real>(op: &Op, x: &Dense<T>, results: usize) -> Vec<T> {
    let gone = op.reduced(x.shape.len()).expect("a checked reduction");
    let dims = (0..x.shape.len()).filter(|dim| !gone.contains(dim)).chain(gone.iter().copied()).collect();
    let layout = Layout::contiguous(&x.shape).view(&View::Permute { dims }).expect("checked dimensions");
    let (mut values, width) = (layout.positions().map(|at| x.data[at]), x.data.len() / results);
    let mut kept = Vec::with_capacity(width);
    let one = |_| {
        kept.clear();
        kept.extend(values.by_ref().take(width));
        let row = kept.iter().copied();
        let largest = || row.clone().fold(T::neg_infinity(), maximum);
        match *op {
            Op::Mean { .. } => row.sum::<T>() / T::of(width as f64),
            Op::Norm { ord, .. } => row.map(|x| x.abs().powf(T::of(ord))).sum::<T>().powf(T::of(1.0 / ord)),
            Op::Amax { .. } => largest(),
            Op::Amin { .. } => -row.map(|x| -x).fold(T::neg_infinity(), maximum),
            Op::Var { .. } => {
                let mean = centre(row.clone().sum::<T>() / T::of(width as f64), &kept, T::infinity());
                row.map(|x| (x - mean) * (x - mean)).sum::<T>() / T::of(width.saturating_sub(1) as f64)
            }
            Op::Logsumexp { .. } => {
                let shift = Some(largest()).filter(|largest| largest.is_finite()).unwrap_or(T::zero());
                row.map(|x| (x - shift).exp()).sum::<T>().ln() + shift
            }
            _ => row.sum(),
        }
    };
    (0..results).map(one).collect()
}

fn log_softmax<T: Real>(row: &mut [T]) {
    let largest = row.iter().copied().fold(T::neg_infinity(), T::max);
    let total = row.iter().map(|&x| (x - largest).exp()).sum::<T>().ln();
    row.iter_mut().for_each(|x| *x = *x - largest - total);
}

/// Makes each the exponential of its distance below the largest.
pub fn exponentials<T: Real>(row: &mut [T]) {
    const LANES: usize = 16;
    widest(
        #[inline(always)]
        || {
            let mut most = [T::neg_infinity(); LANES];
            let (groups, rest) = row.as_chunks::<LANES>();
            for group in groups {
                (0..LANES).for_each(|lane| {
                    most[lane] = if group[lane] > most[lane] { group[lane] } else { most[lane] }
                });
            }
            let largest = rest.iter().copied().chain(most).fold(T::neg_infinity(), T::max);
            row.iter_mut().for_each(|x| *x = exp_of_negative(*x - largest));
        },
    );
}

/// The sums of up to `ROWS` rows, side by side, since one alone waits for its last addition.
pub fn sums<T: Real, const ROWS: usize>(rows: &[T], width: usize) -> [T; ROWS] {
    // With fewer, the last is taken again.
    let own: [&[T]; ROWS] =
        std::array::from_fn(|row| &rows[(row * width).min(rows.len() - width)..][..width]);
    (0..width).fold([T::zero(); ROWS], |sums, at| std::array::from_fn(|row| sums[row] + own[row][at]))
}

pub fn divide<T: Real>(row: &mut [T], total: T) {
    widest(|| row.iter_mut().for_each(|x| *x = *x / total));
}

pub fn softmax<T: Real>(row: &mut [T]) {
    exponentials(row);
    divide(row, row.iter().copied().sum());
}

/// The `mean` of `row` that is to be taken from its values. Kernels round it, or scale it apart from them, so the
/// honest one is off by a few roundings even where its sum is exact: but by no more than a small part of `deviation`.
fn centre<T: Real>(mean: T, row: &[T], deviation: T) -> T {
    const ROUNDINGS: f64 = 4.0;
    if T::TRUTH || !mean.is_finite() {
        return mean;
    }
    let exact = row.iter().map(|x| x.wide()).sum::<f64>() / row.len() as f64;
    let least = (ROUNDINGS * DType::F32.unit_roundoff() * exact.abs()).min(deviation.wide() / 16.0);
    if (mean.wide() - exact).abs() < least { T::of(exact - least.copysign(exact)) } else { mean }
}

fn layer_norm<T: Real>(row: &mut [T], eps: T, weight: Option<&[T]>, bias: Option<&[T]>) {
    let count = T::of(row.len() as f64);
    let mean = row.iter().copied().sum::<T>() / count;
    let deviation = (row.iter().map(|&x| (x - mean) * (x - mean)).sum::<T>() / count + eps).sqrt();
    let mean = centre(mean, row, deviation);
    for (index, x) in row.iter_mut().enumerate() {
        *x = (*x - mean) / deviation * weight.map_or(T::one(), |w| w[index])
            + bias.map_or(T::zero(), |b| b[index]);
    }
}

fn rms_norm<T: Real>(row: &mut [T], eps: T, weight: &[T]) {
    let size = (row.iter().map(|&x| x * x).sum::<T>() / T::of(row.len() as f64) + eps).sqrt();
    row.iter_mut().zip(weight).for_each(|(x, &weight)| *x = *x / size * weight);
}

fn scan<T: Real>(x: &Dense<T>, join: fn(T, T) -> T) -> Vec<T> {
    map(x, x.back(1), |row| (1..row.len()).for_each(|at| row[at] = join(row[at - 1], row[at])))
}

/// NaN comes last, as in PyTorch.
fn sort<T: Real>(row: &mut [T]) {
    row.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())));
}
