//! Each op's kernel. What is absent here is unsupported.

mod attention;
mod elementwise;
mod products;
mod rows;

use faultline_program::Op;
use faultline_protocol::Failure;

pub use elementwise::fill;

use crate::tuning::LOOP_PASSES;
use crate::{Gpu, Tensor};

/// The invocations in a workgroup, as in every shader's `@workgroup_size`.
const GROUP: usize = 64;

pub fn call(gpu: &mut Gpu, op: &Op, args: &[&Tensor], target: Option<&Tensor>) -> Result<Tensor, Failure> {
    let first = args[0];
    if target.is_none() && op.is_identity(first.dtype, first.layout.is_contiguous()) {
        return Ok(first.clone());
    }
    // One buffer cannot be bound both to be read and to be written.
    if let Some(target) = target.filter(|target| args.iter().any(|arg| arg.buffer == target.buffer)) {
        let apart = gpu.allocate(target.dtype, &target.layout.shape)?;
        call(gpu, op, args, Some(&apart))?;
        return call(gpu, &Op::Copy, &[&apart], Some(target));
    }
    let shapes: Vec<&[usize]> = args.iter().map(|arg| &arg.layout.shape[..]).collect();
    let shape = op.result_shape(&shapes).map_err(Failure::Error)?;
    let out = match target {
        Some(target) => target.clone(),
        None => gpu.allocate(op.result_dtype(first.dtype), &shape)?,
    };
    let empty = out.layout.elements() == 0;
    match *op {
        Op::Matmul | Op::Baddbmm { .. } | Op::Conv2d { stride: 1, .. } | Op::Sdpa if empty => Ok(()),
        Op::Softmax | Op::LayerNorm { .. } if empty => Ok(()),
        Op::Matmul => products::matmul(gpu, &out, [args[0], args[1]], 1.0, None),
        Op::Baddbmm { beta, alpha } => {
            products::matmul(gpu, &out, [args[1], args[2]], alpha, (beta != 0.0).then_some((beta, args[0])))
        }
        Op::Conv2d { padding, stride: 1 } => products::conv2d(gpu, &out, args[0], args[1], padding),
        Op::Sum { .. } if op.reduced(shapes[0].len()) == Some(vec![shapes[0].len() - 1]) => {
            rows::run(gpu, op, &out, args)
        }
        Op::Softmax | Op::LayerNorm { .. } | Op::SerialSum => rows::run(gpu, op, &out, args),
        Op::Sdpa => attention::run(gpu, &out, [args[0], args[1], args[2]]),
        _ => elementwise::run(gpu, op, &out, args),
    }?;
    Ok(out)
}

impl Tensor {
    /// The size of a dimension, counted from the last, which is 1.
    fn back(&self, dim: usize) -> usize {
        self.layout.shape[self.layout.shape.len() - dim]
    }

    /// The dimensions before the last `dims`.
    fn leading(&self, dims: usize) -> &[usize] {
        &self.layout.shape[..self.layout.shape.len() - dims]
    }

    fn expanded(&self, shape: &[usize]) -> Result<Self, Failure> {
        Ok(Self { layout: self.layout.expand(shape).map_err(Failure::Error)?, ..self.clone() })
    }
}
