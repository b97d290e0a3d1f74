//! The shape that an op returns, and the rules that several ops share.

use super::facts::Family;
use crate::{Op, Sliding, broadcast};

impl Op {
    /// The shape of the result, or why these arguments do not fit.
    pub fn result_shape(&self, args: &[&[usize]]) -> Result<Vec<usize>, String> {
        if !self.arity().contains(&args.len()) {
            let counts: Vec<String> = self.arity().map(|count| count.to_string()).collect();
            return Err(format!("takes {} tensors, not {}", counts.join(" or "), args.len()));
        }
        let shape = match self.facts().valid {
            true if self.is_elementwise() => {
                return args.iter().try_fold(Vec::new(), |shape, next| broadcast(&shape, next));
            }
            true => self.shape(args),
            false => None,
        };
        let with = if self.parameters().is_empty() {
            String::new()
        } else {
            format!(" with that `{}`", self.parameters().join("` and `"))
        };
        shape.ok_or_else(|| format!("cannot take the shapes {args:?}{with}"))
    }

    pub(super) fn shape_in_family(&self, args: &[&[usize]]) -> Option<Vec<usize>> {
        match (self.facts().family, args) {
            (Family::Rows, [x @ [.., _]]) => Some(x.to_vec()),
            (Family::Reduction(_), [x]) => {
                // Nothing has no largest element.
                let dims = self.reduced(x.len())?;
                without(x, &dims).filter(|_| !self.compares() || dims.iter().all(|&dim| x[dim] > 0))
            }
            (Family::Convolution(..), [x, weight, bias @ ..]) => {
                convolved(self, x, weight).filter(|out| bias.iter().all(|bias| *bias == [out[1]]))
            }
            _ => None,
        }
    }
}

pub fn product(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    match (a, b) {
        ([batch @ .., m, k], [other @ .., inner, n]) if batch == other && k == inner => {
            Some([batch, &[*m, *n]].concat())
        }
        _ => None,
    }
}

pub fn attended(q: &[usize], k: &[usize], v: &[usize]) -> Option<Vec<usize>> {
    let [batch @ .., keys, dim] = k else { return None };
    product(&product(q, &[batch, &[*dim, *keys]].concat())?, v).filter(|_| *keys > 0 && *dim > 0)
}

/// `None` unless each of `dims` is a dimension, and is named once.
pub fn without(shape: &[usize], dims: &[usize]) -> Option<Vec<usize>> {
    let kept: Vec<usize> = (0..shape.len()).filter(|dim| !dims.contains(dim)).map(|dim| shape[dim]).collect();
    (kept.len() + dims.len() == shape.len()).then_some(kept)
}

/// The same batch and channels, at another size.
pub fn resized(shape: &[usize], size: &[usize]) -> Option<Vec<usize>> {
    (size.len() + 2 == shape.len() && !size.contains(&0) && !shape.contains(&0))
        .then(|| [&shape[..2], size].concat())
}

fn convolved(op: &Op, x: &[usize], weight: &[usize]) -> Option<Vec<usize>> {
    let (Sliding { padding, stride, dilation, groups }, rank) = op.sliding()?;
    let (&[batch, channels, ref size @ ..], &[first, second, ref kernel @ ..]) = (x, weight) else {
        return None;
    };
    let transposed = op.facts().transposed;
    let (inputs, outputs) =
        if transposed { (first, second.checked_mul(groups)?) } else { (second.checked_mul(groups)?, first) };
    if [stride, dilation, groups].contains(&0)
        || (size.len(), kernel.len(), channels, first % groups) != (rank, rank, inputs, 0)
    {
        return None;
    }
    let slid = |(&len, &taps): (&usize, &usize)| {
        let (reach, padding) = (taps.checked_sub(1)?.checked_mul(dilation)?, padding.checked_mul(2)?);
        let last = if transposed {
            len.checked_sub(1)?.checked_mul(stride)?.checked_add(reach)?.checked_sub(padding)?
        } else {
            len.checked_add(padding)?.checked_sub(1)?.checked_sub(reach)? / stride
        };
        last.checked_add(1)
    };
    [Some(batch), Some(outputs)].into_iter().chain(size.iter().zip(kernel).map(slid)).collect()
}

pub fn pooled(x: &[usize], kernel: usize) -> Option<Vec<usize>> {
    resized(x, &x[2..].iter().map(|size| size.checked_div(kernel).unwrap_or(0)).collect::<Vec<_>>())
}

/// `x`, if each of the others is a vector of that width.
pub fn same_width(x: &[usize], width: Option<&usize>, others: &[&[usize]]) -> Option<Vec<usize>> {
    let width = *width?;
    others.iter().all(|shape| *shape == [width]).then(|| x.to_vec())
}

/// With another size in one dimension.
pub fn replaced(x: &[usize], dim: usize, size: usize) -> Option<Vec<usize>> {
    (dim < x.len()).then(|| [&x[..dim], &[size], &x[dim + 1..]].concat())
}

pub fn picked(x: &[usize], dim: usize, indices: &[usize]) -> Option<Vec<usize>> {
    replaced(x, dim, indices.len()).filter(|_| indices.iter().all(|&index| index < x[dim]))
}

/// `fits` is asked about each padded dimension's size and its wider padding.
pub fn padded(x: &[usize], pad: [usize; 4], fits: fn(usize, usize) -> bool) -> Option<Vec<usize>> {
    let &[n, c, height, width] = x else { return None };
    let wider = |len: usize, before: usize, after: usize| {
        len.checked_add(before)?.checked_add(after).filter(|_| fits(len, before.max(after)))
    };
    Some(vec![n, c, wider(height, pad[2], pad[3])?, wider(width, pad[0], pad[1])?])
}

/// With so many times the channels.
pub fn widened(x: &[usize], times: usize) -> Vec<usize> {
    [&[x[0], x[1] * times], &x[2..]].concat()
}

pub fn matrices(batch: &[usize], matrices: &[[usize; 2]]) -> Vec<Vec<usize>> {
    matrices.iter().map(|matrix| [batch, matrix].concat()).collect()
}
