//! Where an op meets very long sums, the ends of f32's range, or infinities.
//!
//! A plain f32 kernel can be far off there, and that excuses no backend.

use faultline_program::{DType, Op};

use crate::dense::Dense;
use crate::kernels;

/// Up to this many terms, a sum in order cannot be far off.
const LONG: usize = 1 << 14;
/// A sum of equal terms drifts one way, by up to about this many roundings while it still grows as it should.
const DRIFT: f64 = 4096.0;
/// From here up, and from its inverse down, a square or a cube leaves f32's range.
const HUGE: f64 = (1_u64 << 40) as f64;
/// An error of this share of the answer comes from overflow or underflow, and not from rounding.
const GROSS: f64 = 1.0 / 16.0;

/// How many terms go into each element of the result.
pub fn terms<T>(op: &Op, args: &[Dense<T>], results: usize) -> usize {
    let last = |arg: usize| args[arg].shape.last().copied().unwrap_or(1);
    match op {
        _ if op.is_elementwise() || op.is_indexing() => 0,
        Op::Baddbmm { .. } | Op::Addmm { .. } => last(1),
        Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa => args[1].shape[2],
        Op::Matmul | Op::Mv | Op::Linear | Op::Cumsum | Op::Cumprod | Op::Softmax | Op::LogSoftmax => last(0),
        _ if op.sliding().is_some() => args[1].shape[1..].iter().product(),
        _ => args[0].data.len() / results.max(1),
    }
}

/// The relative error that an f32 sum of so many terms may have.
pub fn most_drift(terms: usize) -> f64 {
    (terms as f64).sqrt().max(DRIFT) * DType::F32.unit_roundoff()
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).fold(0.0, |most, size| if size > most && size.is_finite() { size } else { most })
}

/// The op in f64, on arguments that `change` has gone over.
fn wide<T: Copy>(op: &Op, args: &[Dense<T>], shape: &[usize], change: impl Fn(T) -> f64) -> Vec<f64> {
    let widen = |arg: &Dense<T>| Dense {
        shape: arg.shape.clone(),
        data: arg.data.iter().map(|&x| change(x)).collect(),
    };
    kernels::apply(op, &args.iter().map(widen).collect::<Vec<_>>(), shape, DType::F32)
}

/// Takes from the honest `values` what no right kernel has: an overflow or underflow inside the op, and the
/// error of a sum that has stopped growing.
pub fn mend(op: &Op, args: &[Dense<f32>], shape: &[usize], values: &mut [f32]) {
    let normalised = match *op {
        Op::LayerNorm { .. } | Op::RmsNorm { .. } => shape.last().copied().unwrap_or(0),
        Op::GroupNorm { groups, .. } => shape[1..].iter().product::<usize>() / groups,
        _ => 0,
    };
    let terms = terms(op, args, values.len()).max(normalised);
    let long = terms > LONG && !matches!(op, Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa);
    let is_extreme = |arg: &Dense<f32>| {
        let most = largest(arg.data.iter().map(|&x| x.into()));
        most > HUGE || (most > 0.0 && most < 1.0 / HUGE)
    };
    let extreme = !op.is_elementwise() && args.iter().any(is_extreme);
    if op.is_indexing() || !(long || extreme || values.iter().any(|value| !value.is_finite())) {
        return;
    }
    let exact = wide(op, args, shape, f64::from);
    // Where terms cancel, their own size sets the error.
    let uncancelled = std::cell::LazyCell::new(|| wide(op, args, shape, |x| x.abs().into()));
    let finite = || exact.iter().filter(|exact| exact.is_finite());
    let usual = (finite().map(|exact| exact * exact).sum::<f64>() / finite().count().max(1) as f64).sqrt();
    let share = if long { most_drift(terms) } else { GROSS };
    for (at, (value, &exact)) in values.iter_mut().zip(&exact).enumerate() {
        let (error, size) = (f64::from(*value) - exact, exact.abs().max(usual));
        if !value.is_finite() {
            *value = exact as f32;
        } else if (long || extreme) && error.abs() > share * size {
            let limit = share * size.max(uncancelled[at].abs());
            if error.abs() > limit {
                *value = (exact + if long { limit.copysign(error) } else { 0.0 }) as f32;
            }
        }
    }
}

/// Whether terms that cancel would pass f32's range if they were added in another order.
pub fn has_fragile_sums(op: &Op, args: &[Dense<f64>], shape: &[usize], values: &[f64]) -> bool {
    let overflows = |(sum, value): (f64, &f64)| sum > f32::MAX.into() && sum.is_finite() && sum > value.abs();
    terms(op, args, values.len()) > 1
        && args.iter().any(|arg| largest(arg.data.iter().copied()) > HUGE)
        && wide(op, args, shape, f64::abs).into_iter().zip(values).any(overflows)
}

/// Which of the true `values` are a NaN that the op made from infinities, or depend on an earlier one. `earlier`
/// marks those in each argument, and is empty for an argument that has none. So is the answer.
pub fn conventions(
    op: &Op,
    args: &[Dense<f64>],
    earlier: &[Vec<bool>],
    shape: &[usize],
    values: &[f64],
) -> Vec<bool> {
    let inherits = earlier.iter().any(|marks| !marks.is_empty());
    let may_make =
        values.iter().any(|x| x.is_nan()) && args.iter().flat_map(|arg| &arg.data).any(|x| x.is_infinite());
    if !inherits && !may_make {
        return Vec::new();
    }
    let mut settled = args.to_vec();
    for (arg, marks) in settled.iter_mut().zip(earlier) {
        arg.data.iter_mut().zip(marks).filter(|(_, marked)| **marked).for_each(|(x, _)| *x = 1.0);
    }
    let otherwise = inherits.then(|| wide(op, &settled, shape, |x| x));
    // Minus infinity to the power 0.5 is infinity in IEEE 754, and NaN in a framework that takes the root.
    let tamed = |x: f64| if matches!(op, Op::Pow { .. }) { 1.0 } else { x.signum() };
    let finite = wide(op, &settled, shape, |x| if x.is_infinite() { tamed(x) } else { x });
    let is_convention = |at: usize| {
        (values[at].is_nan() && !finite[at].is_nan())
            || otherwise.as_ref().is_some_and(|other| !crate::element::same(other[at], values[at]))
    };
    (0..values.len()).map(is_convention).collect()
}
