//! The ops.

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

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
    /// `Sdpa` in which the first query sees the first key alone, and each later one a key more.
    CausalSdpa,
    Neg,
    Abs,
    Sin,
    Cos,
    Erf,
    Rsqrt,
    Reciprocal,
    Floor,
    /// Halves go to the even neighbour.
    Round,
    Pow {
        exponent: f64,
    },
    Clamp {
        min: f64,
        max: f64,
    },
    Maximum,
    Minimum,
    /// `gelu` with `approximate="tanh"`.
    GeluTanh,
    LeakyRelu {
        negative_slope: f64,
    },
    Mish,
    Softplus,
    Hardswish,
    /// `a + value * b * c`
    Addcmul {
        value: f64,
    },
    /// The second tensor where the first is above 0, and the third elsewhere.
    Where,
    /// Input, weight, and optionally a bias.
    Linear,
    /// `Baddbmm` of two matrices.
    Addmm {
        beta: f64,
        alpha: f64,
    },
    /// A matrix and a vector.
    Mv,
    /// Input, weight, and optionally a bias.
    Conv1d(Sliding),
    /// `conv2d` with all its parameters, and optionally a bias.
    GroupedConv2d(Sliding),
    Conv3d(Sliding),
    ConvTranspose2d(Sliding),
    /// Over the last dimension. Input and weight.
    RmsNorm {
        eps: f64,
    },
    /// As in inference: the input, then each channel's mean and variance.
    BatchNorm {
        eps: f64,
    },
    Amax {
        dims: Vec<usize>,
    },
    Amin {
        dims: Vec<usize>,
    },
    /// With Bessel's correction.
    Var {
        dims: Vec<usize>,
    },
    Logsumexp {
        dims: Vec<usize>,
    },
    /// Over the last dimension.
    Cumprod,
    /// Over the last dimension; the values alone.
    Cummax,
    /// Over the last dimension, rising; the values alone.
    Sort,
    /// Over the last dimension, falling; the values alone.
    Topk {
        k: usize,
    },
    /// The stride is the kernel's size.
    MaxPool2d {
        kernel: usize,
    },
    /// `interpolate` in its bilinear mode, with corners not aligned.
    Bilinear {
        size: Vec<usize>,
    },
    IndexSelect {
        dim: usize,
        indices: Vec<usize>,
    },
    /// With the same `indices` at every place in the other dimensions.
    Gather {
        dim: usize,
        indices: Vec<usize>,
    },
    /// Rows of a matrix.
    Embedding {
        indices: Vec<usize>,
    },
    Flip {
        dims: Vec<usize>,
    },
    Roll {
        shift: usize,
        dim: usize,
    },
    /// Of two tensors.
    Cat {
        dim: usize,
    },
    Tril {
        diagonal: i64,
    },
    Triu {
        diagonal: i64,
    },
    /// Zeros on the left, right, top and bottom of `[batch, channels, height, width]`.
    Pad {
        pad: [usize; 4],
    },
    ReflectionPad {
        pad: [usize; 4],
    },
    ReplicationPad {
        pad: [usize; 4],
    },
    PixelShuffle {
        upscale_factor: usize,
    },
}

/// A convolution's parameters, the same in every dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sliding {
    pub padding: usize,
    pub stride: usize,
    pub dilation: usize,
    pub groups: usize,
}

impl Default for Sliding {
    fn default() -> Self {
        Self { padding: 0, stride: 1, dilation: 1, groups: 1 }
    }
}

fn one() -> usize {
    1
}

fn is_one(number: &usize) -> bool {
    *number == 1
}
