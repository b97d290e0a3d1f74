//! The ops, and the shape and dtype that each returns.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::{DType, broadcast};

/// Ops carry PyTorch's names and meaning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Op {
    Add,
    Mul,
    /// `mul` by a number.
    Scale {
        factor: f64,
    },
    Silu,
    /// Start, end and, where `weight` is `None`, a tensor of weights.
    Lerp {
        weight: Option<f64>,
    },
    Cast {
        dtype: DType,
    },
    Contiguous,
    /// A clone, or in the `out` form `copy_`.
    Copy,
    /// Of two tensors with the same leading dimensions.
    Matmul,
    /// `beta * input + alpha * (a @ b)`. With `beta = 0` the input must be ignored, NaN included.
    Baddbmm {
        beta: f64,
        alpha: f64,
    },
    /// Input and weight, stride 1.
    Conv2d {
        padding: usize,
    },
    /// Over the last dimension.
    Softmax,
    /// Over the last dimension. The input, then the weight and the bias if they are flagged.
    LayerNorm {
        eps: f64,
        weight: bool,
        bias: bool,
    },
    /// Over the last dimension, which is dropped.
    Sum,
    /// `Sum` as one loop of one shader invocation.
    SerialSum,
    /// The framework's fused attention, on `[batch, heads, tokens, dim]`.
    Sdpa,
    /// Attention as `matmul`, `softmax`, `matmul` on `[heads, tokens, dim]`, `slice` heads at a
    /// time. Workers get those steps. It is an op so that the oracle never holds a score matrix.
    BmmAttention {
        slice: Option<usize>,
    },
}

/// How an op is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Form {
    /// `torch.lerp(a, b, w)`
    Function,
    /// `a.lerp(b, w)`
    Method,
    /// `a.lerp_(b, w)`
    InPlace,
    /// `torch.lerp(a, b, w, out=c)`
    Out,
}

impl Form {
    /// Whether the result goes into a tensor that exists.
    pub fn overwrites(self) -> bool {
        matches!(self, Self::InPlace | Self::Out)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The result's name. In the overwriting forms, the tensor that is written.
    pub out: String,
    pub op: Op,
    pub args: Vec<String>,
    pub form: Form,
}

impl Op {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    fn arity(&self) -> usize {
        match *self {
            Self::Add | Self::Mul | Self::Matmul | Self::Conv2d { .. } | Self::Lerp { weight: Some(_) } => 2,
            Self::Lerp { weight: None } | Self::Baddbmm { .. } | Self::Sdpa | Self::BmmAttention { .. } => 3,
            Self::LayerNorm { weight, bias, .. } => 1 + usize::from(weight) + usize::from(bias),
            _ => 1,
        }
    }

    /// The dtype of the result, given that of the arguments.
    pub fn result_dtype(&self, args: DType) -> DType {
        if let Self::Cast { dtype } = self { *dtype } else { args }
    }

    /// Whether the op returns its argument itself, as frameworks do where there is nothing to do.
    pub fn is_identity(&self, dtype: DType, contiguous: bool) -> bool {
        *self == Self::Cast { dtype } || (*self == Self::Contiguous && contiguous)
    }

    /// The shape of the result, or why these arguments do not fit.
    pub fn result_shape(&self, args: &[&[usize]]) -> Result<Vec<usize>, String> {
        if args.len() != self.arity() {
            return Err(format!("takes {} tensors, not {}", self.arity(), args.len()));
        }
        let shape = match (self, args) {
            (Self::Matmul, [a, b]) => product(a, b),
            (Self::Baddbmm { .. }, [input, a @ [_, _, _], b]) => {
                product(a, b).filter(|out| broadcast(input, out).as_ref() == Ok(out))
            }
            (&Self::Conv2d { padding }, &[&[n, c, h, w], &[o, i, kh, kw]]) if c == i && kh * kw > 0 => {
                let size = |len: usize, kernel| {
                    len.saturating_add(padding.saturating_mul(2)).checked_sub(kernel).map(|n: usize| n + 1)
                };
                size(h, kh).zip(size(w, kw)).map(|(h, w)| vec![n, o, h, w])
            }
            (Self::LayerNorm { .. }, [x @ [.., width], rest @ ..]) => {
                rest.iter().all(|shape| *shape == [*width]).then(|| x.to_vec())
            }
            (Self::Softmax, [x @ [.., _]]) => Some(x.to_vec()),
            (Self::Sum | Self::SerialSum, [[rest @ .., _]]) => Some(rest.to_vec()),
            (Self::Sdpa, [q @ [_, _, _, _], k, v]) => attention(q, k, v),
            (Self::BmmAttention { slice }, [q @ [_, _, _], k, v]) if *slice != Some(0) => attention(q, k, v),
            (
                Self::Add
                | Self::Mul
                | Self::Scale { .. }
                | Self::Silu
                | Self::Lerp { .. }
                | Self::Cast { .. }
                | Self::Contiguous
                | Self::Copy,
                _,
            ) => return args.iter().try_fold(Vec::new(), |shape, next| broadcast(&shape, next)),
            _ => None,
        };
        shape.ok_or_else(|| format!("cannot take the shapes {args:?}"))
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
