use faultline_program::{Layout, Op};
use faultline_protocol::Failure;

use super::GROUP;
use crate::launch::Launch;
use crate::{Gpu, Tensor};

pub fn run(gpu: &mut Gpu, op: &Op, out: &Tensor, args: &[&Tensor]) -> Result<(), Failure> {
    let (expression, scalar) = match *op {
        Op::Add => ("x + y", 0.0),
        Op::Sub => ("x - y", 0.0),
        Op::Mul => ("x * y", 0.0),
        Op::Scale { factor } => ("x * p.scalars.x", factor),
        Op::Silu => ("x / (1.0 + exp(-x))", 0.0),
        Op::Lerp { weight: Some(weight) } => ("mix(x, y, p.scalars.x)", weight),
        Op::Lerp { weight: None } => ("mix(x, y, z)", 0.0),
        Op::Cast { .. } | Op::Contiguous | Op::Copy => ("x", 0.0),
        _ => return Err(Failure::Unsupported(format!("there is no WGSL kernel for such a `{}`", op.name()))),
    };
    map(gpu, expression, scalar as f32, out, args)
}

pub fn fill(gpu: &mut Gpu, out: &Tensor, value: f32) -> Result<(), Failure> {
    map(gpu, "p.scalars.x", out.dtype.round(value), out, &[])
}

/// `out = expression`, in which `x`, `y` and `z` are the arguments' elements.
pub fn map(
    gpu: &mut Gpu,
    expression: &str,
    scalar: f32,
    out: &Tensor,
    args: &[&Tensor],
) -> Result<(), Failure> {
    let count = out.layout.elements();
    if count == 0 {
        return Ok(());
    }
    let mut tensors = std::iter::once(&out)
        .chain(args)
        .map(|tensor| tensor.expanded(&out.layout.shape))
        .collect::<Result<Vec<_>, _>>()?;
    if tensors.iter().all(|tensor| tensor.layout.is_contiguous()) {
        for tensor in &mut tensors {
            tensor.layout = Layout { offset: tensor.layout.offset, ..Layout::contiguous(&[count]) };
        }
    }
    let loads = [
        "let x = f32(a[locate(1u, i)]);",
        "let y = f32(b[locate(2u, i)]);",
        "let z = f32(c[locate(3u, i)]);",
    ];
    let defines =
        format!("fn value(i: u32) -> f32 {{ {} return {expression}; }}\n", loads[..args.len()].concat());
    let launch = Launch::new(
        include_str!("../shaders/elementwise.wgsl"),
        tensors.iter().collect(),
        &tensors[0].layout.shape,
        &[count],
    );
    Launch { defines, scalars: [scalar, 0.0], groups: count.div_ceil(GROUP), work_per_group: GROUP, ..launch }
        .run(gpu)
}
