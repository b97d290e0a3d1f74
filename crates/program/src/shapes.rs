//! The shape that each op returns.

use std::ops::RangeInclusive;

use crate::{Op, Sliding, broadcast};

impl Op {
    /// How many tensors it takes.
    pub fn arity(&self) -> RangeInclusive<usize> {
        use Op::*;
        let count = match *self {
            Linear | Conv1d(_) | GroupedConv2d(_) | Conv3d(_) | ConvTranspose2d(_) => return 2..=3,
            Add | Sub | Mul | Div | Lerp { weight: Some(_) } | Maximum | Minimum => 2,
            Matmul | Dot | Mv | Conv2d { .. } | RmsNorm { .. } | Cat { .. } => 2,
            Lerp { weight: None } | Addcmul { .. } | Where | Baddbmm { .. } | Addmm { .. } => 3,
            BatchNorm { .. } | Sdpa | CausalSdpa | BmmAttention { .. } => 3,
            MaskedSdpa => 4,
            LayerNorm { weight, bias, .. } => 1 + usize::from(weight) + usize::from(bias),
            _ => 1,
        };
        count..=count
    }

    /// The shape of the result, or why these arguments do not fit.
    pub fn result_shape(&self, args: &[&[usize]]) -> Result<Vec<usize>, String> {
        if !self.arity().contains(&args.len()) {
            let counts: Vec<String> = self.arity().map(|count| count.to_string()).collect();
            return Err(format!("takes {} tensors, not {}", counts.join(" or "), args.len()));
        }
        let shape = match (self, args) {
            (&Self::Softshrink { lambd: ..0.0 } | &Self::Norm { ord: ..=0.0, .. }, _) => None,
            _ if self.is_elementwise() => {
                return args.iter().try_fold(Vec::new(), |shape, next| broadcast(&shape, next));
            }
            (Self::Matmul, [a, b]) => product(a, b),
            (Self::Dot, [a @ [_], b]) => (a == b).then(Vec::new),
            (Self::Baddbmm { .. }, [input, a @ [_, _, _], b])
            | (Self::Addmm { .. }, [input, a @ [_, _], b]) => {
                product(a, b).filter(|out| broadcast(input, out).as_ref() == Ok(out))
            }
            (Self::Mv, [[rows, inner], [length]]) => (inner == length).then(|| vec![*rows]),
            (Self::Linear, [[batch @ .., inner], [outputs, inputs], bias @ ..]) => (inner == inputs
                && bias.iter().all(|bias| *bias == [*outputs]))
            .then(|| [batch, &[*outputs]].concat()),
            (_, [x, weight, bias @ ..]) if self.sliding().is_some() => {
                convolved(self, x, weight).filter(|out| bias.iter().all(|bias| *bias == [out[1]]))
            }
            (Self::BatchNorm { .. }, [x @ [_, channels, ..], rest @ ..]) => {
                rest.iter().all(|shape| *shape == [*channels]).then(|| x.to_vec())
            }
            (Self::Topk { k }, [[batch @ .., width]]) => (k <= width).then(|| [batch, &[*k]].concat()),
            _ if self.is_indexing() => indexed(self, args),
            (Self::LayerNorm { .. } | Self::RmsNorm { .. }, [x @ [.., width], rest @ ..]) => {
                rest.iter().all(|shape| *shape == [*width]).then(|| x.to_vec())
            }
            (&Self::GroupNorm { groups: groups @ 1.., .. }, [x @ [_, channels, ..]]) => {
                (channels % groups == 0).then(|| x.to_vec())
            }
            (
                Self::Softmax | Self::LogSoftmax | Self::Cumsum | Self::Cumprod | Self::Cummax | Self::Sort,
                [x @ [.., _]],
            ) => Some(x.to_vec()),
            (_, [x]) if let Some(dims) = self.reduced(x.len()) => {
                let needs_one = matches!(self, Self::Amax { .. } | Self::Amin { .. });
                without(x, &dims).filter(|_| !needs_one || dims.iter().all(|&dim| x[dim] > 0))
            }
            (&Self::AvgPool2d { kernel } | &Self::MaxPool2d { kernel }, [x @ [_, _, _, _]])
            | (&Self::AvgPool3d { kernel }, [x @ [_, _, _, _, _]]) => resized(
                x,
                &x[2..].iter().map(|size| size.checked_div(kernel).unwrap_or(0)).collect::<Vec<_>>(),
            ),
            (
                Self::AdaptiveAvgPool2d { size } | Self::Interpolate { size } | Self::Bilinear { size },
                [x @ [_, _, _, _]],
            )
            | (Self::AdaptiveAvgPool3d { size }, [x @ [_, _, _, _, _]]) => resized(x, size),
            (Self::Sdpa | Self::CausalSdpa, [q @ [_, _, _, _], k, v]) => attention(q, k, v),
            (Self::MaskedSdpa, [q @ [_, _, queries, _], k @ [_, _, keys, _], v, mask]) => {
                attention(q, k, v).filter(|_| *mask == [*queries, *keys])
            }
            (Self::BmmAttention { slice }, [q @ [_, _, _], k, v]) if *slice != Some(0) => attention(q, k, v),
            _ => None,
        };
        let with = if self.parameters().is_empty() {
            String::new()
        } else {
            format!(" with that `{}`", self.parameters().join("` and `"))
        };
        shape.ok_or_else(|| format!("cannot take the shapes {args:?}{with}"))
    }
}

fn product(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    match (a, b) {
        ([batch @ .., m, k], [other @ .., inner, n]) if batch == other && k == inner => {
            Some([batch, &[*m, *n]].concat())
        }
        _ => None,
    }
}

fn attention(q: &[usize], k: &[usize], v: &[usize]) -> Option<Vec<usize>> {
    let [batch @ .., keys, dim] = k else { return None };
    product(&product(q, &[batch, &[*dim, *keys]].concat())?, v).filter(|_| *keys > 0 && *dim > 0)
}

/// `None` unless each of `dims` is a dimension, and is named once.
fn without(shape: &[usize], dims: &[usize]) -> Option<Vec<usize>> {
    let kept: Vec<usize> = (0..shape.len()).filter(|dim| !dims.contains(dim)).map(|dim| shape[dim]).collect();
    (kept.len() + dims.len() == shape.len()).then_some(kept)
}

/// The same batch and channels, at another size.
fn resized(shape: &[usize], size: &[usize]) -> Option<Vec<usize>> {
    (size.len() + 2 == shape.len() && !size.contains(&0) && !shape.contains(&0))
        .then(|| [&shape[..2], size].concat())
}

fn convolved(op: &Op, x: &[usize], weight: &[usize]) -> Option<Vec<usize>> {
    let (Sliding { padding, stride, dilation, groups }, rank) = op.sliding()?;
    let (&[batch, channels, ref size @ ..], &[first, second, ref kernel @ ..]) = (x, weight) else {
        return None;
    };
    let transposed = matches!(op, Op::ConvTranspose2d(_));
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

fn indexed(op: &Op, args: &[&[usize]]) -> Option<Vec<usize>> {
    let x = args[0];
    let with =
        |dim: usize, size: usize| (dim < x.len()).then(|| [&x[..dim], &[size], &x[dim + 1..]].concat());
    let picked = |dim: usize, indices: &[usize]| {
        with(dim, indices.len()).filter(|_| indices.iter().all(|&index| index < x[dim]))
    };
    match (op, x) {
        (Op::IndexSelect { dim, indices } | Op::Gather { dim, indices }, _) => picked(*dim, indices),
        (Op::Embedding { indices }, [_, _]) => picked(0, indices),
        (Op::Flip { dims }, _) => without(x, dims).map(|_| x.to_vec()),
        (Op::Roll { dim, .. }, _) => with(*dim, *x.get(*dim)?),
        (&Op::Cat { dim }, _) => {
            let more = *args[1].get(dim)?;
            with(dim, x.get(dim)? + more).filter(|_| with(dim, more).is_some_and(|other| other == args[1]))
        }
        (Op::Tril { .. } | Op::Triu { .. }, [.., _, _]) => Some(x.to_vec()),
        (
            Op::Pad { pad } | Op::ReflectionPad { pad } | Op::ReplicationPad { pad },
            &[n, c, height, width],
        ) => {
            let wider = |len: usize, before: usize, after: usize| {
                let fits = match op {
                    Op::ReflectionPad { .. } => before.max(after) < len,
                    Op::ReplicationPad { .. } => len > 0,
                    _ => true,
                };
                len.checked_add(before)?.checked_add(after).filter(|_| fits)
            };
            Some(vec![n, c, wider(height, pad[2], pad[3])?, wider(width, pad[0], pad[1])?])
        }
        (&Op::PixelShuffle { upscale_factor: factor @ 1..=0xffff }, &[n, c, height, width]) => {
            (c % (factor * factor) == 0)
                .then(|| vec![n, c / (factor * factor), height * factor, width * factor])
        }
        _ => None,
    }
}
