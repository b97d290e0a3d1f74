//! Ops on one element at a time.

use faultline_program::Op;

use super::Dense;
use crate::real::Real;

pub fn apply<T: Real>(op: &Op, args: &[Dense<T>], shape: &[usize]) -> Vec<T> {
    let all: Vec<_> = args.iter().map(|arg| arg.expanded(shape)).collect();
    let elements = |at: usize| [0, 1, 2].map(|index| all.get(index).map_or(T::zero(), |arg| arg[at]));
    (0..all[0].len()).map(|at| element(op, elements(at))).collect()
}

/// `x`, `y` and `z` are the elements of the arguments that the op has.
fn element<T: Real>(op: &Op, [x, y, z]: [T; 3]) -> T {
    let (zero, one) = (T::zero(), T::one());
    match *op {
        Op::Add => x + y,
        Op::Sub => x - y,
        Op::Mul => x * y,
        Op::Div => x / y,
        Op::Scale { factor } => x * T::of(factor),
        // From the nearer end, or a far larger start would swallow the end even in f64.
        Op::Lerp { weight } => match weight.map_or(z, T::of) {
            weight if T::TRUTH && weight > T::of(0.5) => y - (y - x) * (one - weight),
            weight => x + weight * (y - x),
        },
        Op::Exp => x.exp(),
        Op::Log => x.ln(),
        Op::Log1p => x.ln_1p(),
        Op::Sqrt => x.sqrt(),
        Op::Tanh => x.tanh(),
        Op::Sigmoid => one / (one + (-x).exp()),
        Op::Relu if x < zero => zero,
        Op::Silu => x / (one + (-x).exp()),
        // The truth keeps the digits of a tail, which the usual formulas lose.
        Op::Gelu if T::TRUTH => x * T::of(0.5) * wide(x, |x| libm::erfc(-x / std::f64::consts::SQRT_2)),
        Op::Elu if T::TRUTH && x < zero => x.exp_m1(),
        Op::Gelu => x * T::of(0.5) * (one + wide(x, |x| libm::erf(x / std::f64::consts::SQRT_2))),
        // Kernels commonly subtract 1 from the exponential, which loses small values' digits.
        Op::Elu if x < zero => x.exp() - one,
        Op::Softshrink { lambd } if x.abs() <= T::of(lambd) => zero,
        Op::Softshrink { lambd } => x - T::of(lambd).copysign(x),
        Op::Neg => -x,
        Op::Abs => x.abs(),
        Op::Sin => x.sin(),
        Op::Cos => x.cos(),
        Op::Erf => wide(x, libm::erf),
        Op::Rsqrt => one / x.sqrt(),
        Op::Reciprocal => one / x,
        Op::Floor => x.floor(),
        Op::Round => wide(x, f64::round_ties_even),
        // PyTorch takes a root for these, and C does not. They differ at minus infinity and minus 0.
        Op::Pow { exponent: 0.5 } if T::TRUTH => x.sqrt(),
        Op::Pow { exponent: -0.5 } if T::TRUTH => one / x.sqrt(),
        Op::Pow { exponent } => x.powf(T::of(exponent)),
        Op::Clamp { min, max } => -maximum(-maximum(x, T::of(min)), T::of(-max)),
        Op::Maximum => maximum(x, y),
        Op::Minimum => -maximum(-x, -y),
        Op::GeluTanh => {
            let inner = T::of((2.0 / std::f64::consts::PI).sqrt()) * (x + T::of(0.044715) * x * x * x);
            if T::TRUTH { x / (one + (-inner - inner).exp()) } else { x * T::of(0.5) * (one + inner.tanh()) }
        }
        Op::LeakyRelu { negative_slope } if x < zero => x * T::of(negative_slope),
        Op::Mish => x * softplus(x).tanh(),
        Op::Softplus => softplus(x),
        Op::Hardswish => x * ((x + T::of(3.0)).max(zero).min(T::of(6.0)) / T::of(6.0)),
        Op::Addcmul { value } => x + T::of(value) * y * z,
        Op::Where if x > zero => y,
        Op::Where => z,
        Op::LeakyRelu { .. } | Op::Relu | Op::Elu | Op::Cast { .. } | Op::Contiguous | Op::Copy => x,
        _ => unreachable!("the oracle lacks `{}`", op.name()),
    }
}

fn wide<T: Real>(x: T, function: impl Fn(f64) -> f64) -> T {
    T::of(function(x.wide()))
}

/// NaN wins, as in PyTorch.
pub fn maximum<T: Real>(x: T, y: T) -> T {
    if x.is_nan() || x > y { x } else { y }
}

fn softplus<T: Real>(x: T) -> T {
    maximum(x, T::zero()) + (-x.abs()).exp().ln_1p()
}
