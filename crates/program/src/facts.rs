//! What each op is called, which parameters it has, and what kind of work it does.

use strum::IntoEnumIterator;

use crate::{DType, Op, Sliding};

impl Op {
    /// Over the last dimension.
    pub const SUM: Self = Self::Sum { dims: Vec::new() };

    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// PyTorch's name, which several ops may share.
    pub fn torch_name(&self) -> &'static str {
        match self {
            Self::Scale { .. } => "mul",
            Self::Cast { .. } => "to",
            Self::Copy => "clone",
            Self::Norm { .. } => "vector_norm",
            Self::SerialSum => "sum",
            Self::Sdpa | Self::MaskedSdpa | Self::CausalSdpa => "scaled_dot_product_attention",
            Self::GeluTanh => "gelu",
            Self::GroupedConv2d(_) => "conv2d",
            Self::Bilinear { .. } => "interpolate",
            Self::ReflectionPad { .. } | Self::ReplicationPad { .. } => "pad",
            _ => self.name(),
        }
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
            Self::Pow { .. } => Self::Pow { exponent: 2.0 },
            Self::Clamp { .. } => Self::Clamp { min: -1.0, max: 1.0 },
            Self::LeakyRelu { .. } => Self::LeakyRelu { negative_slope: 0.01 },
            Self::Addcmul { .. } => Self::Addcmul { value: 1.0 },
            Self::Addmm { .. } => Self::Addmm { beta: 1.0, alpha: 1.0 },
            Self::RmsNorm { .. } => Self::RmsNorm { eps: 1e-5 },
            Self::BatchNorm { .. } => Self::BatchNorm { eps: 1e-5 },
            Self::Topk { .. } => Self::Topk { k: 1 },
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
            Self::Pow { .. } => &["exponent"],
            Self::Clamp { .. } => &["min", "max"],
            Self::LeakyRelu { .. } => &["negative_slope"],
            Self::Addcmul { .. } => &["value"],
            Self::Addmm { .. } => &["beta", "alpha"],
            Self::RmsNorm { .. } | Self::BatchNorm { .. } => &["eps"],
            Self::Amax { .. } | Self::Amin { .. } | Self::Var { .. } => &["dims"],
            Self::Logsumexp { .. } | Self::Flip { .. } => &["dims"],
            Self::Topk { .. } => &["k"],
            Self::MaxPool2d { .. } => &["kernel"],
            Self::Bilinear { .. } => &["size"],
            Self::IndexSelect { .. } | Self::Gather { .. } => &["dim", "indices"],
            Self::Embedding { .. } => &["indices"],
            Self::Roll { .. } => &["shift", "dim"],
            Self::Cat { .. } => &["dim"],
            Self::Tril { .. } | Self::Triu { .. } => &["diagonal"],
            Self::Pad { .. } | Self::ReflectionPad { .. } | Self::ReplicationPad { .. } => &["pad"],
            Self::PixelShuffle { .. } => &["upscale_factor"],
            _ if self.sliding().is_some() => &["padding", "stride", "dilation", "groups"],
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
        use Op::*;
        let dims: &[usize] = match self {
            Sum { dims } | Mean { dims } | Norm { dims, .. } | Var { dims } => dims,
            Amax { dims } | Amin { dims } | Logsumexp { dims } => dims,
            SerialSum => &[],
            _ => return None,
        };
        Some(if dims.is_empty() { vec![rank.checked_sub(1)?] } else { dims.to_vec() })
    }

    /// Whether each element of the result comes from the arguments' elements in the same place.
    pub fn is_elementwise(&self) -> bool {
        use Op::*;
        self.is_activation()
            || matches!(self, Add | Sub | Mul | Div | Scale { .. } | Lerp { .. } | Addcmul { .. } | Where)
            || matches!(self, Cast { .. } | Contiguous | Copy | Neg | Abs | Floor | Round | Clamp { .. })
            || matches!(self, Exp | Log | Log1p | Sqrt | Rsqrt | Reciprocal | Pow { .. } | Maximum | Minimum)
            || matches!(self, Sin | Cos | Relu | LeakyRelu { .. } | Softshrink { .. })
    }

    /// Whether it is a smooth activation, or `erf`. Kernels get those right to a rounding of 1, and not of
    /// the tiny value in a tail.
    pub fn is_activation(&self) -> bool {
        use Op::*;
        matches!(self, Tanh | Sigmoid | Silu | Gelu | GeluTanh | Elu | Mish | Softplus | Hardswish | Erf)
    }

    /// Whether it only moves elements to other places, and fills the rest with zeros.
    pub fn is_indexing(&self) -> bool {
        use Op::*;
        matches!(self, IndexSelect { .. } | Gather { .. } | Embedding { .. } | Flip { .. } | Roll { .. })
            || matches!(self, Cat { .. } | Tril { .. } | Triu { .. } | PixelShuffle { .. })
            || matches!(self, Pad { .. } | ReflectionPad { .. } | ReplicationPad { .. })
    }

    /// Whether it promises not to read its first tensor's values.
    pub fn ignores_first(&self) -> bool {
        matches!(self, Self::Baddbmm { beta: 0.0, .. } | Self::Addmm { beta: 0.0, .. })
    }

    /// For a convolution, its parameters and the count of dimensions that it slides over.
    pub fn sliding(&self) -> Option<(Sliding, usize)> {
        match *self {
            Self::Conv1d(sliding) => Some((sliding, 1)),
            Self::Conv2d { padding, stride } => Some((Sliding { padding, stride, ..Sliding::default() }, 2)),
            Self::GroupedConv2d(sliding) | Self::ConvTranspose2d(sliding) => Some((sliding, 2)),
            Self::Conv3d(sliding) => Some((sliding, 3)),
            _ => None,
        }
    }
}
