//! How far roundings inside an op can move its result, whatever their order.
//!
//! The honest run is one draw of that error. Where terms cancel, a single draw may be small by luck.

use faultline_program::{DType, Op, mix};

use crate::dense::Dense;
use crate::extremes::{most_drift, terms};
use crate::kernels;
use crate::real::Real;
use crate::rounding::rounding;

/// The op's result for arguments that are each one rounding up or down.
pub fn apply<T: Real>(op: &Op, mut args: Vec<Dense<T>>, shape: &[usize], dtype: DType, seed: u64) -> Vec<T> {
    let mut draws =
        (0..).map(|draw| T::of(rounding(dtype) * if mix(seed, draw) & 1 == 0 { 1.0 } else { -1.0 }));
    // An op with one rounding has no such excuse: `round` has to see its argument as it is.
    if !op.is_indexing() && (!op.is_elementwise() || matches!(op, Op::Lerp { .. } | Op::Addcmul { .. })) {
        let values = args.iter_mut().flat_map(|arg| &mut arg.data);
        values.zip(&mut draws).for_each(|(value, draw)| *value = *value * (T::one() + draw));
    }
    let mut values = kernels::apply(op, &args, shape, dtype);
    // Roundings of a long sum may all go one way, and the honest one's may happen not to.
    let terms = terms(op, &args, values.len());
    let drift = T::of(1.0 + (terms as f64 * DType::F32.unit_roundoff() / 24.0).min(most_drift(terms)));
    values.iter_mut().for_each(|value| *value = *value * drift);
    let alone = match *op {
        Op::LayerNorm { eps, .. } if shape.last() == Some(&1) => Some(eps),
        Op::GroupNorm { groups, eps } if shape[1..].iter().product::<usize>() == groups => Some(eps),
        _ => None,
    };
    if let Some(eps) = alone {
        // A value less its own mean is 0, but kernels scale both first, in f32.
        let scale = T::of(rounding(DType::F32) / eps.sqrt());
        values.iter_mut().zip(&args[0].data).for_each(|(value, &x)| *value = *value + x * scale);
    } else if op.is_activation() || matches!(op, Op::LogSoftmax | Op::Logsumexp { .. }) {
        // These add to 1 or take a logarithm, which makes a rounding an absolute error.
        values.iter_mut().zip(draws).for_each(|(value, draw)| *value = *value + draw);
    }
    values
}
