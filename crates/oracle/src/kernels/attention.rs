//! Attention, a block of queries at a time, so that no whole score matrix exists.

use faultline_program::{DType, Op};
use rayon::prelude::*;

use super::{Dense, rows};
use crate::real::Real;

/// The queries of one task, for each of which the keys and values are packed anew.
const BLOCK: usize = 192;
/// The rows of scores that stay in the CPU's cache while they become weights.
const GROUP: usize = 4;

/// In `BmmAttention`, the scaled queries, the scores and the weights pass through `dtype`, as they do
/// between separate calls. A fused kernel narrows only the weights, before it normalises them.
pub fn attend<T: Real>(op: &Op, args: &[Dense<T>], dtype: DType) -> Vec<T> {
    let unfused = matches!(op, Op::BmmAttention { .. });
    let (q, k, v) = (&args[0], &args[1], &args[2]);
    let (queries, dim, keys, width) = (q.back(2), q.back(1), k.back(2), v.back(1));
    let scale = T::of(1.0 / (dim as f64).sqrt());
    let narrow = |values: &mut [T]| T::store(values, dtype);
    let mut out = vec![T::zero(); q.data.len() / dim * width];
    for (head, out) in out.chunks_mut(queries * width).enumerate() {
        let (q, k) =
            (&q.data[head * queries * dim..][..queries * dim], &k.data[head * keys * dim..][..keys * dim]);
        let v = &v.data[head * keys * width..][..keys * width];
        let transposed: Vec<T> = (0..dim * keys).map(|at| k[at % keys * dim + at / keys]).collect();
        let blocks = q.par_chunks(BLOCK * dim).zip(out.par_chunks_mut(BLOCK * width)).enumerate();
        blocks.for_each_init(Vec::new, |scores, (block, (q, out))| {
            let mut scaled: Vec<T> = q.iter().map(|&x| x * scale).collect();
            scores.resize(q.len() / dim * keys, T::zero());
            if unfused {
                narrow(&mut scaled);
            }
            T::matmul(&scaled, &transposed, dim, keys, scores);
            if let Some(mask) = args.get(3) {
                scores
                    .iter_mut()
                    .zip(&mask.data[block * BLOCK * keys..])
                    .for_each(|(score, &added)| *score = *score + added);
            }
            for (first, group) in (block * BLOCK..).step_by(GROUP).zip(scores.chunks_mut(GROUP * keys)) {
                for (query, row) in (first..).zip(group.chunks_mut(keys)) {
                    if *op == Op::CausalSdpa {
                        row[keys.min(query + 1)..].fill(T::neg_infinity());
                    }
                    if unfused {
                        narrow(row);
                        rows::softmax(row);
                    } else {
                        rows::exponentials(row);
                    }
                }
                if unfused {
                    narrow(group);
                    continue;
                }
                let totals = rows::sums::<T, GROUP>(group, keys);
                narrow(group);
                group.chunks_mut(keys).zip(&totals).for_each(|(row, &total)| rows::divide(row, total));
            }
            T::matmul(scores, v, keys, width, out);
        });
    }
    out
}
