//! Ops on one element at a time.

use faultline_program::Op;

use crate::real::Real;

/// `x`, `y` and `z` are the elements of the arguments that the op has.
pub fn apply<T: Real>(op: &Op, [x, y, z]: [T; 3]) -> T {
    let (zero, one) = (T::zero(), T::one());
    match *op {
        Op::Add => x + y,
        Op::Sub => x - y,
        Op::Mul => x * y,
        Op::Div => x / y,
        Op::Scale { factor } => x * T::of(factor),
        Op::Lerp { weight } => x + weight.map_or(z, T::of) * (y - x),
        Op::Exp => x.exp(),
        Op::Log => x.ln(),
        Op::Log1p => x.ln_1p(),
        Op::Sqrt => x.sqrt(),
        Op::Tanh => x.tanh(),
        Op::Sigmoid => one / (one + (-x).exp()),
        Op::Relu if x < zero => zero,
        Op::Silu => x / (one + (-x).exp()),
        Op::Gelu => {
            x * T::of(0.5)
                * (one + T::of(libm::erf(x.to_f64().unwrap_or(f64::NAN) / std::f64::consts::SQRT_2)))
        }
        // Kernels commonly subtract 1 from the exponential, which loses small values' digits.
        Op::Elu if x < zero => x.exp() - one,
        Op::Softshrink { lambd } if x.abs() <= T::of(lambd) => zero,
        Op::Softshrink { lambd } => x - T::of(lambd).copysign(x),
        Op::Relu | Op::Elu | Op::Cast { .. } | Op::Contiguous | Op::Copy => x,
        _ => unreachable!("the oracle lacks `{}`", op.name()),
    }
}
