//! The shape that each op returns.

use crate::{Op, broadcast};

impl Op {
    fn arity(&self) -> usize {
        match *self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Lerp { weight: Some(_) } => 2,
            Self::Matmul | Self::Dot | Self::Conv2d { .. } => 2,
            Self::Lerp { weight: None } | Self::Baddbmm { .. } | Self::Sdpa | Self::BmmAttention { .. } => 3,
            Self::MaskedSdpa => 4,
            Self::LayerNorm { weight, bias, .. } => 1 + usize::from(weight) + usize::from(bias),
            _ => 1,
        }
    }

    /// Whether each element of the result comes from the arguments' elements in the same place.
    pub fn is_elementwise(&self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | Div | Scale { .. } | Lerp { .. } | Cast { .. } | Contiguous | Copy)
            || matches!(
                self,
                Exp | Log | Log1p | Sqrt | Tanh | Sigmoid | Relu | Silu | Gelu | Elu | Softshrink { .. }
            )
    }

    /// The shape of the result, or why these arguments do not fit.
    pub fn result_shape(&self, args: &[&[usize]]) -> Result<Vec<usize>, String> {
        if args.len() != self.arity() {
            return Err(format!("takes {} tensors, not {}", self.arity(), args.len()));
        }
        let shape = match (self, args) {
            (&Self::Softshrink { lambd: ..0.0 } | &Self::Norm { ord: ..=0.0, .. }, _) => None,
            _ if self.is_elementwise() => {
                return args.iter().try_fold(Vec::new(), |shape, next| broadcast(&shape, next));
            }
            (Self::Matmul, [a, b]) => product(a, b),
            (Self::Dot, [a @ [_], b]) => (a == b).then(Vec::new),
            (Self::Baddbmm { .. }, [input, a @ [_, _, _], b]) => {
                product(a, b).filter(|out| broadcast(input, out).as_ref() == Ok(out))
            }
            (&Self::Conv2d { padding, stride: stride @ 1.. }, &[&[n, c, h, w], &[o, i, kh, kw]])
                if c == i && kh * kw > 0 =>
            {
                let size = |len: usize, kernel| {
                    len.saturating_add(padding.saturating_mul(2))
                        .checked_sub(kernel)
                        .map(|n: usize| n / stride + 1)
                };
                size(h, kh).zip(size(w, kw)).map(|(h, w)| vec![n, o, h, w])
            }
            (Self::LayerNorm { .. }, [x @ [.., width], rest @ ..]) => {
                rest.iter().all(|shape| *shape == [*width]).then(|| x.to_vec())
            }
            (&Self::GroupNorm { groups: groups @ 1.., .. }, [x @ [_, channels, ..]]) => {
                (channels % groups == 0).then(|| x.to_vec())
            }
            (Self::Softmax | Self::LogSoftmax | Self::Cumsum, [x @ [.., _]]) => Some(x.to_vec()),
            (Self::Sum { .. } | Self::Mean { .. } | Self::Norm { .. } | Self::SerialSum, [x]) => {
                self.reduced(x.len()).and_then(|dims| without(x, &dims))
            }
            (&Self::AvgPool2d { kernel }, [x @ [_, _, _, _]])
            | (&Self::AvgPool3d { kernel }, [x @ [_, _, _, _, _]]) => resized(
                x,
                &x[2..].iter().map(|size| size.checked_div(kernel).unwrap_or(0)).collect::<Vec<_>>(),
            ),
            (Self::AdaptiveAvgPool2d { size } | Self::Interpolate { size }, [x @ [_, _, _, _]])
            | (Self::AdaptiveAvgPool3d { size }, [x @ [_, _, _, _, _]]) => resized(x, size),
            (Self::Sdpa, [q @ [_, _, _, _], k, v]) => attention(q, k, v),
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
