//! The ops, and the ways to call them.

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::DType;

/// Ops carry PyTorch's names and meaning. An op with `dims` drops them, and with none, the last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, IntoStaticStr, EnumIter)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    /// `mul` by a number.
    Scale {
        factor: f64,
    },
    /// Start, end and, where `weight` is `None`, a tensor of weights.
    Lerp {
        weight: Option<f64>,
    },
    Exp,
    Log,
    #[serde(rename = "log1p")]
    #[strum(serialize = "log1p")]
    Log1p,
    Sqrt,
    Tanh,
    Sigmoid,
    Relu,
    Silu,
    /// The exact one.
    Gelu,
    Elu,
    Softshrink {
        lambd: f64,
    },
    Cast {
        dtype: DType,
    },
    Contiguous,
    /// A clone, or in the `out` form `copy_`.
    Copy,
    /// Of two tensors with the same leading dimensions.
    Matmul,
    /// Of two vectors.
    Dot,
    /// `beta * input + alpha * (a @ b)`. With `beta = 0` the input must be ignored, NaN included.
    Baddbmm {
        beta: f64,
        alpha: f64,
    },
    /// Input and weight.
    Conv2d {
        padding: usize,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        stride: usize,
    },
    /// Over the last dimension.
    Softmax,
    /// Over the last dimension.
    LogSoftmax,
    /// Over the last dimension.
    Cumsum,
    /// Over the last dimension. The input, then the weight and the bias if they are flagged.
    LayerNorm {
        eps: f64,
        weight: bool,
        bias: bool,
    },
    /// Without weight or bias.
    GroupNorm {
        groups: usize,
        eps: f64,
    },
    Sum {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        dims: Vec<usize>,
    },
    Mean {
        dims: Vec<usize>,
    },
    /// `linalg.vector_norm`.
    Norm {
        ord: f64,
        dims: Vec<usize>,
    },
    /// A sum over the last dimension, as one loop of one shader invocation.
    SerialSum,
    /// The stride is the kernel's size.
    AvgPool2d {
        kernel: usize,
    },
    /// The stride is the kernel's size.
    AvgPool3d {
        kernel: usize,
    },
    AdaptiveAvgPool2d {
        size: Vec<usize>,
    },
    AdaptiveAvgPool3d {
        size: Vec<usize>,
    },
    /// `interpolate` in its nearest mode, on `[batch, channels, height, width]`.
    Interpolate {
        size: Vec<usize>,
    },
    /// The framework's fused attention, on `[batch, heads, tokens, dim]`.
    Sdpa,
    /// `Sdpa` with a fourth tensor, `[queries, keys]`, that is added to the scores.
    MaskedSdpa,
    /// Attention as `matmul`, `softmax`, `matmul` on `[heads, tokens, dim]`, `slice` heads at a
    /// time. Workers get those steps. It is an op so that the oracle never holds a score matrix.
    BmmAttention {
        slice: Option<usize>,
    },
}

fn one() -> usize {
    1
}

fn is_one(number: &usize) -> bool {
    *number == 1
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

impl Call {
    pub fn new(out: String, op: Op, args: Vec<String>, form: Form) -> Self {
        Self { out, op, args, form }
    }
}

impl Op {
    /// Over the last dimension.
    pub const SUM: Self = Self::Sum { dims: Vec::new() };

    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Every op, with PyTorch's default parameters where it has any.
    pub fn all() -> Vec<Self> {
        let usual = |op| match op {
            Self::Scale { .. } => Self::Scale { factor: 1.0 },
            Self::Lerp { .. } => Self::Lerp { weight: Some(0.5) },
            Self::Softshrink { .. } => Self::Softshrink { lambd: 0.5 },
            Self::Baddbmm { .. } => Self::Baddbmm { beta: 1.0, alpha: 1.0 },
            Self::Conv2d { .. } => Self::Conv2d { padding: 0, stride: 1 },
            Self::LayerNorm { .. } => Self::LayerNorm { eps: 1e-5, weight: false, bias: false },
            Self::GroupNorm { .. } => Self::GroupNorm { groups: 1, eps: 1e-5 },
            Self::Norm { dims, .. } => Self::Norm { ord: 2.0, dims },
            op => op,
        };
        Self::iter().map(usual).collect()
    }

    /// The fields that a caller chooses, as they are serialised.
    pub fn parameters(&self) -> &'static [&'static str] {
        match self {
            Self::Scale { .. } => &["factor"],
            Self::Lerp { weight: Some(_) } => &["weight"],
            Self::Softshrink { .. } => &["lambd"],
            Self::Cast { .. } => &["dtype"],
            Self::Baddbmm { .. } => &["beta", "alpha"],
            Self::Conv2d { .. } => &["padding", "stride"],
            Self::LayerNorm { .. } => &["eps"],
            Self::GroupNorm { .. } => &["groups", "eps"],
            Self::Sum { .. } | Self::Mean { .. } => &["dims"],
            Self::Norm { .. } => &["ord", "dims"],
            Self::AvgPool2d { .. } | Self::AvgPool3d { .. } => &["kernel"],
            Self::AdaptiveAvgPool2d { .. } | Self::AdaptiveAvgPool3d { .. } | Self::Interpolate { .. } => {
                &["size"]
            }
            Self::BmmAttention { .. } => &["slice"],
            _ => &[],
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

    /// For a reduction of a tensor of this rank, the dimensions that go.
    pub fn reduced(&self, rank: usize) -> Option<Vec<usize>> {
        match self {
            Self::Sum { dims } | Self::Mean { dims } | Self::Norm { dims, .. } if !dims.is_empty() => {
                Some(dims.clone())
            }
            Self::Sum { .. } | Self::Mean { .. } | Self::Norm { .. } | Self::SerialSum => {
                Some(vec![rank.checked_sub(1)?])
            }
            _ => None,
        }
    }
}
