//! Ops that only move elements: for each place in the result, where its element comes from.

use faultline_program::{Layout, Op};

use super::Dense;
use crate::real::Real;

pub fn pick<T: Real>(op: &Op, args: &[Dense<T>], shape: &[usize]) -> Vec<T> {
    let layouts: Vec<Layout> = args.iter().map(|arg| Layout::contiguous(&arg.shape)).collect();
    let (output, mut index) = (Layout::contiguous(shape), vec![0; shape.len()]);
    let element = |place: usize| {
        (0..shape.len()).for_each(|dim| index[dim] = place / output.strides[dim] % shape[dim]);
        source(op, &args[0].shape, &mut index).map_or(T::zero(), |arg| {
            args[arg].data
                [index.iter().zip(&layouts[arg].strides).map(|(at, stride)| at * stride).sum::<usize>()]
        })
    };
    (0..output.elements()).map(element).collect()
}

/// Turns an index of the result into one of an argument, and says of which. `None` is a zero.
fn source(op: &Op, first: &[usize], index: &mut [usize]) -> Option<usize> {
    let above = |index: &[usize]| index[index.len() - 1] as i64 - index[index.len() - 2] as i64;
    match *op {
        Op::IndexSelect { dim, ref indices } | Op::Gather { dim, ref indices } => {
            index[dim] = indices[index[dim]]
        }
        Op::Embedding { ref indices } => index[0] = indices[index[0]],
        Op::Flip { ref dims } => dims.iter().for_each(|&dim| index[dim] = first[dim] - 1 - index[dim]),
        Op::Roll { shift, dim } => index[dim] = (index[dim] + first[dim] - shift % first[dim]) % first[dim],
        Op::Cat { dim } if index[dim] >= first[dim] => {
            index[dim] -= first[dim];
            return Some(1);
        }
        Op::Tril { diagonal } if above(index) > diagonal => return None,
        Op::Triu { diagonal } if above(index) < diagonal => return None,
        Op::Pad { pad } | Op::ReflectionPad { pad } | Op::ReplicationPad { pad } => {
            for (dim, before) in [(3, pad[0]), (2, pad[2])] {
                let (at, last) = (index[dim] as i64 - before as i64, first[dim] as i64 - 1);
                index[dim] = match op {
                    Op::ReflectionPad { .. } => last - (last - at.abs()).abs(),
                    Op::ReplicationPad { .. } => at.clamp(0, last),
                    _ => Some(at).filter(|at| (0..=last).contains(at))?,
                } as usize;
            }
        }
        Op::PixelShuffle { upscale_factor: factor } => {
            index[1] = (index[1] * factor + index[2] % factor) * factor + index[3] % factor;
            (index[2], index[3]) = (index[2] / factor, index[3] / factor);
        }
        _ => {}
    }
    Some(0)
}
