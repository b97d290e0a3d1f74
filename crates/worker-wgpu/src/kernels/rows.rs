//! Ops along the last dimension.

use faultline_program::Op;
use faultline_protocol::Failure;

use super::{GROUP, LOOP_PASSES};
use crate::launch::Launch;
use crate::{Gpu, Tensor};

macro_rules! with_reduction {
    ($file:literal) => {
        concat!(include_str!("../shaders/reduce.wgsl"), include_str!($file))
    };
}

/// The most passes that a kernel makes over its row.
const PASSES: usize = 3;

pub fn run(gpu: &mut Gpu, op: &Op, out: &Tensor, args: &[&Tensor]) -> Result<(), Failure> {
    let (outer, width) = (args[0].leading(1), args[0].back(1));
    if outer.contains(&0) {
        return Ok(());
    }
    if width.div_ceil(GROUP) * PASSES > LOOP_PASSES {
        return Err(Failure::TooLarge(format!(
            "the WGSL kernels take rows of up to {} elements",
            LOOP_PASSES / PASSES * GROUP
        )));
    }
    let (source, defines, scalar) = match *op {
        Op::Softmax => (with_reduction!("../shaders/softmax.wgsl"), String::new(), 0.0),
        Op::LayerNorm { eps, weight, bias } => {
            let element =
                |name: &str, slot: usize| format!("f32({name}[offset({slot}u) + j * across({slot}u)])");
            let scaled = if weight { format!("x * {}", element("b", 2)) } else { "x".into() };
            let shift = match (weight, bias) {
                (_, false) => "0.0".into(),
                (true, true) => element("c", 3),
                (false, true) => element("b", 2),
            };
            (
                with_reduction!("../shaders/layer_norm.wgsl"),
                format!("fn affine(x: f32, j: u32) -> f32 {{ return {scaled} + {shift}; }}\n"),
                eps,
            )
        }
        Op::SerialSum => (include_str!("../shaders/serial_sum.wgsl"), String::new(), 0.0),
        _ => (with_reduction!("../shaders/sum.wgsl"), String::new(), 0.0),
    };
    let launch = Launch::new(source, [&[out], args].concat(), outer, &[width]);
    Launch {
        defines,
        scalars: [scalar as f32, 0.0],
        groups: outer.iter().product(),
        work_per_group: width * PASSES,
        ..launch
    }
    .run(gpu)
}
