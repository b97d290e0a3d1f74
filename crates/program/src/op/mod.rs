//! The portable ops. An entry is all that this crate, the sweep and torch need to know of an op;
//! `entry.rs` says what an entry may hold.

mod drawn;
mod entry;
mod facts;
mod shapes;
mod torch;

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

use crate::{DType, broadcast};
use drawn::Draw;
use entry::{first, ops, with};
use facts::{Facts, activation, attention, convolution, elementwise, indexing, other, reduction, rows};
use shapes::{
    attended, matrices, padded, picked, pooled, product, replaced, resized, same_width, widened, without,
};
pub use torch::python_number;
use torch::{Home::*, index, over, python_number as number};

ops! {
    Add => elementwise(2, Everywhere);
    Sub => elementwise(2, Everywhere);
    Mul => elementwise(2, Everywhere);
    Div => elementwise(2, Everywhere);
    /// `mul` by a number.
    Scale { factor: f64 = 1.0 } => elementwise(1, Everywhere).named("mul"),
        torch: number(*factor),
        draw: |d| *factor = d.factor();
    /// Start, end and, where `weight` is `None`, a tensor of weights.
    Lerp { weight: Option<f64> = Some(0.5) } => match weight {
            Some(_) => elementwise(2, Everywhere),
            None => elementwise(3, Everywhere).with_parameters(&[]),
        },
        torch: weight.map(number).unwrap_or_default(),
        draw: |d| *weight = d.pick(&[None, None, Some(0.0), Some(0.3), Some(0.5), Some(1.0), Some(1.5)]);
    Exp => elementwise(1, Everywhere);
    Log => elementwise(1, Everywhere);
    #[serde(rename = "log1p")]
    #[strum(serialize = "log1p")]
    Log1p => elementwise(1, Everywhere);
    Sqrt => elementwise(1, Everywhere);
    Tanh => activation(Everywhere);
    Sigmoid => activation(Everywhere);
    Relu => elementwise(1, Activation).comparing();
    Silu => activation(Activation);
    /// The exact one.
    Gelu => activation(Builtin);
    Elu => activation(Activation);
    Softshrink { lambd: f64 = 0.5 } => elementwise(1, Builtin).unless(*lambd < 0.0),
        torch: number(*lambd),
        draw: |d| *lambd = d.pick(&[0.5, 0.0, 2.0]);
    Cast { dtype: DType } => elementwise(1, Method).named("to"),
        torch: format!("torch.{}", dtype.torch_name()),
        draw: |d| *dtype = d.other_dtype();
    Contiguous => elementwise(1, Method);
    /// A clone, or in the `out` form `copy_`.
    Copy => elementwise(1, Method).named("clone"),
        torch: "memory_format=torch.contiguous_format";
    /// Of two tensors with the same leading dimensions.
    Matmul => other(2, Torch).sizes(3..=5),
        shape: [a, b] => product(a, b),
        sizes: [batch @ .., m, k, n] => matrices(batch, &[[*m, *k], [*k, *n]]);
    /// Of two vectors.
    Dot => other(2, Torch).sizes(1..=1),
        shape: [a @ [_], b] => (a == b).then(Vec::new);
    /// `beta * input + alpha * (a @ b)`. With `beta = 0` the input must be ignored, NaN included.
    Baddbmm { beta: f64 = 1.0, alpha: f64 = 1.0 } => other(3, Everywhere).sizes(4..=4).ignoring_first(*beta == 0.0),
        shape: [input, a @ [_, _, _], b] => product(a, b).filter(|out| broadcast(input, out).as_ref() == Ok(out)),
        sizes: [batch @ .., m, k, n] => matrices(batch, &[[*m, *n], [*m, *k], [*k, *n]]),
        torch: format!("beta={}, alpha={}", number(*beta), number(*alpha)),
        draw: |d| (*beta, *alpha) = d.beta_and_alpha();
    /// Input and weight.
    Conv2d {
        padding: usize,
        #[serde(default = "one", skip_serializing_if = "is_one")]
        stride: usize = 1
    } => convolution(Sliding { padding: *padding, stride: *stride, ..Sliding::default() }, 2)
            .tensors(2..=2)
            .with_parameters(&["padding", "stride"]),
        torch: format!("padding={padding}, stride={stride}"),
        draw: |d| (*padding, *stride) = (d.between(0, 2), d.pick(&[1, 1, 2, 3]));
    /// Over the last dimension.
    Softmax => rows(Torch), torch: "-1";
    /// Over the last dimension.
    LogSoftmax => rows(Torch), torch: "-1";
    /// Over the last dimension.
    Cumsum => rows(Everywhere), torch: "-1";
    /// Over the last dimension. The input, then the weight and the bias if they are flagged.
    LayerNorm { eps: f64 = 1e-5, weight: bool, bias: bool }
        => other(1 + usize::from(*weight) + usize::from(*bias), Functional).with_parameters(&["eps"]),
        shape: [x, rest @ ..] => same_width(x, x.last(), rest),
        sizes: x @ [.., width] => vec![x.into(), vec![*width], vec![*width]],
        torch: format!("eps={}", number(*eps)),
        torch_tensors: |t| {
            let names = [("weight", *weight), ("bias", *bias)].into_iter().filter(|(_, given)| *given);
            let named = names.zip(&t[1..]).map(|((name, _), tensor)| format!(", {name}={tensor}"));
            format!("{0}, {0}.shape[-1:]{1}", t[0], named.collect::<String>())
        },
        draw: |d| (*weight, *bias) = d.pick(&[(false, false), (true, false), (true, true), (true, true)]);
    /// Without weight or bias.
    GroupNorm { groups: usize = 1, eps: f64 = 1e-5 } => other(1, Functional).sizes(2..=5),
        shape: [x @ [_, channels, ..]] => (channels.checked_rem(*groups) == Some(0)).then(|| x.to_vec()),
        sizes: x @ [_, _, ..] => vec![widened(x, *groups)],
        torch: format!("{groups}, eps={}", number(*eps)),
        draw: |d| *groups = d.pick(&[1, 2, 3, 8]);
    Sum {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        dims: Vec<usize>
    } => reduction(dims, Torch),
        torch: over(dims),
        draw: |d| *dims = d.some_dims();
    Mean { dims: Vec<usize> } => reduction(dims, Torch),
        torch: over(dims),
        draw: |d| *dims = d.some_dims();
    /// `linalg.vector_norm`.
    Norm { ord: f64 = 2.0, dims: Vec<usize> } => reduction(dims, Linalg).named("vector_norm").unless(*ord <= 0.0),
        torch: format!("{}, {}", number(*ord), over(dims)),
        draw: |d| (*ord, *dims) = (d.pick(&[2.0, 2.0, 1.0, 3.0]), d.some_dims());
    /// A sum over the last dimension, as one loop of one shader invocation.
    SerialSum => reduction(&[], Nowhere).named("sum");
    /// The stride is the kernel's size.
    AvgPool2d { kernel: usize } => other(1, Builtin).sizes(4..=4),
        shape: [x @ [_, _, _, _]] => pooled(x, *kernel),
        torch: kernel,
        draw: |d| *kernel = d.kernel();
    /// The stride is the kernel's size.
    AvgPool3d { kernel: usize } => other(1, Builtin).sizes(5..=5),
        shape: [x @ [_, _, _, _, _]] => pooled(x, *kernel),
        torch: kernel,
        draw: |d| *kernel = d.kernel();
    AdaptiveAvgPool2d { size: Vec<usize> } => other(1, Functional).sizes(4..=4),
        shape: [x @ [_, _, _, _]] => resized(x, size),
        torch: format!("{size:?}"),
        draw: |d| *size = d.pooled_size();
    AdaptiveAvgPool3d { size: Vec<usize> } => other(1, Functional).sizes(5..=5),
        shape: [x @ [_, _, _, _, _]] => resized(x, size),
        torch: format!("{size:?}"),
        draw: |d| *size = d.pooled_size();
    /// `interpolate` in its nearest mode, on `[batch, channels, height, width]`.
    Interpolate { size: Vec<usize> } => other(1, Functional).sizes(4..=4),
        shape: [x @ [_, _, _, _]] => resized(x, size),
        torch: format!("{size:?}"),
        draw: |d| *size = d.scaled_size();
    /// The framework's fused attention, on `[batch, heads, tokens, dim]`.
    Sdpa => attention(3),
        shape: [q @ [_, _, _, _], k, v] => attended(q, k, v);
    /// `Sdpa` with a fourth tensor, `[queries, keys]`, that is added to the scores.
    MaskedSdpa => attention(4),
        shape: [q @ [_, _, queries, _], k @ [_, _, keys, _], v, mask] =>
            attended(q, k, v).filter(|_| *mask == [*queries, *keys]);
    /// Attention as `matmul`, `softmax`, `matmul` on `[heads, tokens, dim]`, `slice` heads at a
    /// time. Workers get those steps. It is an op so that the oracle never holds a score matrix.
    BmmAttention { slice: Option<usize> } => other(3, Nowhere).unless(*slice == Some(0)),
        shape: [q @ [_, _, _], k, v] => attended(q, k, v);
    /// `Sdpa` in which the first query sees the first key alone, and each later one a key more.
    CausalSdpa => attention(3),
        shape: [q @ [_, _, _, _], k, v] => attended(q, k, v),
        torch: "is_causal=True";
    Neg => elementwise(1, Everywhere);
    Abs => elementwise(1, Everywhere);
    Sin => elementwise(1, Everywhere);
    Cos => elementwise(1, Everywhere);
    Erf => activation(Everywhere);
    Rsqrt => elementwise(1, Everywhere);
    Reciprocal => elementwise(1, Everywhere);
    Floor => elementwise(1, Everywhere);
    /// Halves go to the even neighbour.
    Round => elementwise(1, Everywhere);
    Pow { exponent: f64 = 2.0 } => elementwise(1, Everywhere),
        torch: number(*exponent),
        draw: |d| *exponent = d.pick(&[2.0, 3.0, 0.5, -0.5, -1.0, -2.0, 0.0, 1.0, 1.5]);
    Clamp { min: f64 = -1.0, max: f64 = 1.0 } => elementwise(1, Everywhere).comparing(),
        torch: format!("{}, {}", number(*min), number(*max)),
        draw: |d| (*min, *max) = d.pick(&[(-1.0, 1.0), (0.0, 6.0), (0.5, 0.5)]);
    Maximum => elementwise(2, Torch).comparing();
    Minimum => elementwise(2, Torch).comparing();
    /// `gelu` with `approximate="tanh"`.
    GeluTanh => activation(Builtin).named("gelu"), torch: "approximate=\"tanh\"";
    LeakyRelu { negative_slope: f64 = 0.01 } => elementwise(1, Activation).comparing(),
        torch: number(*negative_slope),
        draw: |d| *negative_slope = d.pick(&[0.01, 0.2]);
    Mish => activation(Activation);
    Softplus => activation(Builtin);
    Hardswish => activation(Activation);
    /// `a + value * b * c`
    Addcmul { value: f64 = 1.0 } => elementwise(3, Everywhere),
        torch: format!("value={}", number(*value)),
        draw: |d| *value = d.factor();
    /// The second tensor where the first is above 0, and the third elsewhere.
    Where => elementwise(3, Function),
        torch_tensors: |t| format!("{} > 0, {}", t[0], t[1..].join(", "));
    /// Input, weight, and optionally a bias.
    Linear => other(2, Functional).tensors(2..=3).sizes(2..=5),
        shape: [[batch @ .., inner], [outputs, inputs], bias @ ..] =>
            (inner == inputs && bias.iter().all(|bias| *bias == [*outputs])).then(|| [batch, &[*outputs]].concat()),
        sizes: [batch @ .., k, n] => vec![[batch, &[*k]].concat(), vec![*n, *k], vec![*n]];
    /// `Baddbmm` of two matrices.
    Addmm { beta: f64 = 1.0, alpha: f64 = 1.0 } => other(3, Everywhere).sizes(3..=3).ignoring_first(*beta == 0.0),
        shape: [input, a @ [_, _], b] => product(a, b).filter(|out| broadcast(input, out).as_ref() == Ok(out)),
        sizes: [batch @ .., m, k, n] => matrices(batch, &[[*m, *n], [*m, *k], [*k, *n]]),
        torch: format!("beta={}, alpha={}", number(*beta), number(*alpha)),
        draw: |d| (*beta, *alpha) = d.beta_and_alpha();
    /// A matrix and a vector.
    Mv => other(2, Torch).sizes(2..=2),
        shape: [[rows, inner], [length]] => (inner == length).then(|| vec![*rows]),
        sizes: [m, k] => vec![vec![*m, *k], vec![*k]];
    /// Input, weight, and optionally a bias.
    Conv1d(by: Sliding) => convolution(*by, 1),
        torch: by.in_python(),
        draw: |d| *by = d.sliding();
    /// `conv2d` with all its parameters, and optionally a bias.
    GroupedConv2d(by: Sliding) => convolution(*by, 2).named("conv2d"),
        torch: by.in_python(),
        draw: |d| *by = d.sliding();
    Conv3d(by: Sliding) => convolution(*by, 3),
        torch: by.in_python(),
        draw: |d| *by = d.sliding();
    ConvTranspose2d(by: Sliding) => convolution(*by, 2).transposed(),
        torch: by.in_python(),
        draw: |d| *by = d.sliding();
    /// Over the last dimension. Input and weight.
    RmsNorm { eps: f64 = 1e-5 } => other(2, Functional),
        shape: [x, rest @ ..] => same_width(x, x.last(), rest),
        sizes: x @ [.., width] => vec![x.into(), vec![*width]],
        torch: number(*eps),
        torch_tensors: |t| format!("{0}, {0}.shape[-1:], {1}", t[0], t[1]);
    /// As in inference: the input, then each channel's mean and variance.
    BatchNorm { eps: f64 = 1e-5 } => other(3, Functional).sizes(2..=5),
        shape: [x, rest @ ..] => same_width(x, x.get(1), rest),
        sizes: x @ [_, channels, ..] => vec![x.into(), vec![*channels], vec![*channels]],
        torch: format!("eps={}", number(*eps));
    Amax { dims: Vec<usize> } => reduction(dims, Torch).comparing(),
        torch: over(dims),
        draw: |d| *dims = d.some_dims();
    Amin { dims: Vec<usize> } => reduction(dims, Torch).comparing(),
        torch: over(dims),
        draw: |d| *dims = d.some_dims();
    /// With Bessel's correction.
    Var { dims: Vec<usize> } => reduction(dims, Torch),
        torch: over(dims),
        draw: |d| *dims = d.some_dims();
    Logsumexp { dims: Vec<usize> } => reduction(dims, Torch),
        torch: over(dims),
        draw: |d| *dims = d.some_dims();
    /// Over the last dimension.
    Cumprod => rows(Everywhere), torch: "-1";
    /// Over the last dimension; the values alone.
    Cummax => rows(WithIndices).comparing(), torch: "-1";
    /// Over the last dimension, rising; the values alone.
    Sort => rows(WithIndices).comparing(), torch: "-1";
    /// Over the last dimension, falling; the values alone.
    Topk { k: usize = 1 } => rows(WithIndices).comparing(),
        shape: [[batch @ .., width]] => (k <= width).then(|| [batch, &[*k]].concat()),
        torch: k,
        draw: |d| {
            let width = d.sizes[d.sizes.len() - 1];
            *k = d.pick(&[1, 2, 5, width / 2, width]).min(width);
        };
    /// The stride is the kernel's size.
    MaxPool2d { kernel: usize } => other(1, Functional).sizes(4..=4).comparing(),
        shape: [x @ [_, _, _, _]] => pooled(x, *kernel),
        torch: kernel,
        draw: |d| *kernel = d.kernel();
    /// `interpolate` in its bilinear mode, with corners not aligned.
    Bilinear { size: Vec<usize> } => other(1, Functional).named("interpolate").sizes(4..=4),
        shape: [x @ [_, _, _, _]] => resized(x, size),
        torch: format!("{size:?}, mode=\"bilinear\""),
        draw: |d| *size = d.scaled_size();
    IndexSelect { dim: usize, indices: Vec<usize> } => indexing(1, Torch),
        shape: [x] => picked(x, *dim, indices),
        torch_tensors: |t| format!("{}, {dim}, {}", t[0], index(indices, &t[0])),
        draw: |d| {
            *dim = d.dim();
            *indices = d.indices(*dim);
        };
    /// With the same `indices` at every place in the other dimensions.
    Gather { dim: usize, indices: Vec<usize> } => indexing(1, Torch),
        shape: [x] => picked(x, *dim, indices),
        torch_tensors: |t| {
            let (x, count, next) = (&t[0], indices.len(), dim + 1);
            let along = format!("{}.view([{count}] + [1] * ({x}.dim() - {next}))", index(indices, x));
            format!("{x}, {dim}, {along}.expand(*{x}.shape[:{dim}], {count}, *{x}.shape[{next}:])")
        },
        draw: |d| {
            *dim = d.dim();
            *indices = d.indices(*dim);
        };
    /// Rows of a matrix.
    Embedding { indices: Vec<usize> } => indexing(1, Functional).sizes(2..=2),
        shape: [x @ [_, _]] => picked(x, 0, indices),
        torch_tensors: |t| format!("{}, {}", index(indices, &t[0]), t[0]),
        draw: |d| *indices = d.indices(0);
    Flip { dims: Vec<usize> } => indexing(1, Plain),
        shape: [x] => without(x, dims).map(|_| x.to_vec()),
        torch: format!("{dims:?}"),
        draw: |d| *dims = d.some_dims();
    Roll { shift: usize, dim: usize } => indexing(1, Plain),
        shape: [x] => (*dim < x.len()).then(|| x.to_vec()),
        torch: format!("{shift}, {dim}"),
        draw: |d| {
            *dim = d.dim();
            *shift = d.between(0, d.sizes[*dim] + 1);
        };
    /// Of two tensors.
    Cat { dim: usize } => indexing(2, Function).sizes(2..=5),
        shape: [a, b] => {
            let (own, more) = (*a.get(*dim)?, *b.get(*dim)?);
            replaced(a, *dim, own + more).filter(|_| replaced(a, *dim, more).is_some_and(|other| other == *b))
        },
        sizes: [first @ .., more] => vec![first.into(), replaced(first, *dim, *more)?],
        torch: dim,
        torch_tensors: |t| format!("[{}]", t.join(", ")),
        draw: |d| *dim = d.between(0, d.sizes.len() - 2);
    Tril { diagonal: i64 } => indexing(1, Everywhere).sizes(2..=5),
        shape: [x @ [.., _, _]] => Some(x.to_vec()),
        torch: diagonal,
        draw: |d| *diagonal = d.pick(&[0, 0, 1, -1, 5, -5]);
    Triu { diagonal: i64 } => indexing(1, Everywhere).sizes(2..=5),
        shape: [x @ [.., _, _]] => Some(x.to_vec()),
        torch: diagonal,
        draw: |d| *diagonal = d.pick(&[0, 0, 1, -1, 5, -5]);
    /// Zeros on the left, right, top and bottom of `[batch, channels, height, width]`.
    Pad { pad: [usize; 4] } => indexing(1, Functional).sizes(4..=4),
        shape: [x] => padded(x, *pad, |_, _| true),
        torch: format!("{pad:?}"),
        draw: |d| pad.fill_with(|| d.between(0, 3));
    ReflectionPad { pad: [usize; 4] } => indexing(1, Functional).named("pad").sizes(4..=4),
        shape: [x] => padded(x, *pad, |len, pad| pad < len),
        torch: format!("{pad:?}, \"reflect\""),
        draw: |d| *pad = [3, 3, 2, 2].map(|dim| d.between(0, d.sizes[dim].clamp(1, 4) - 1));
    ReplicationPad { pad: [usize; 4] } => indexing(1, Functional).named("pad").sizes(4..=4),
        shape: [x] => padded(x, *pad, |len, _| len > 0),
        torch: format!("{pad:?}, \"replicate\""),
        draw: |d| pad.fill_with(|| d.between(0, 3));
    PixelShuffle { upscale_factor: usize }
        => indexing(1, Functional).sizes(4..=4).unless(!(1..=0xffff).contains(upscale_factor)),
        shape: &[&[n, c, height, width]] => {
            let by = *upscale_factor;
            (c % (by * by) == 0).then(|| vec![n, c / (by * by), height * by, width * by])
        },
        sizes: x @ [_, _, ..] => vec![widened(x, upscale_factor * upscale_factor)],
        torch: upscale_factor,
        draw: |d| *upscale_factor = d.between(1, 3);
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
