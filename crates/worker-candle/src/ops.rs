//! Each op as candle's own call, which the worker makes and an exported program repeats. What is
//! absent here is unsupported. `table.rs` says what an entry may hold.

use candle_core::{D, Module, ModuleT, Tensor};
use candle_nn::{BatchNorm, GroupNorm, LayerNorm, Linear, RmsNorm, ops};
use faultline_program::{Op, Sliding};

use crate::attend::attend;
use crate::table::table;

table! {
    RETURNING(x, y, z, out, tensors)
    Op::Add => x.broadcast_add(y)?;
    Op::Sub => x.broadcast_sub(y)?;
    Op::Mul => x.broadcast_mul(y)?;
    Op::Div => x.broadcast_div(y)?;
    Op::Maximum => x.broadcast_maximum(y)?;
    Op::Minimum => x.broadcast_minimum(y)?;
    Op::Scale { factor }, with factor => x.affine(factor, 0.0)?;
    Op::Exp => x.exp()?;
    Op::Log => x.log()?;
    Op::Sqrt => x.sqrt()?;
    Op::Neg => x.neg()?;
    Op::Abs => x.abs()?;
    Op::Sin => x.sin()?;
    Op::Cos => x.cos()?;
    Op::Erf => x.erf()?;
    Op::Reciprocal => x.recip()?;
    Op::Floor => x.floor()?;
    Op::Pow { exponent }, with exponent => x.powf(exponent)?;
    Op::Clamp { min, max }, with min, max => x.clamp(min, max)?;
    Op::Tanh => x.tanh()?;
    Op::Sigmoid => ops::sigmoid(x)?;
    Op::Relu => x.relu()?;
    Op::LeakyRelu { negative_slope }, with negative_slope => ops::leaky_relu(x, negative_slope)?;
    Op::Gelu => x.gelu_erf()?;
    Op::GeluTanh => x.gelu()?;
    Op::Elu => x.elu(1.0)?;
    Op::Silu => x.silu()?;
    Op::Mish => ops::mish(x)?;
    Op::Where => x.gt(0.0)?.where_cond(y, z)?, needs y.dims() == x.dims() && z.dims() == x.dims();
    Op::Cast { dtype }, with to = crate::theirs(dtype) => x.to_dtype(to)?;
    Op::Contiguous => x.contiguous()?;
    Op::Copy => x.force_contiguous()?;

    Op::Matmul => x.matmul(y)?;
    Op::Dot => x.dot(y)?;
    Op::Mv => x.mv(y)?;
    Op::Linear if tensors == 2 => Linear::new(y.clone(), None).forward(x)?, needs x.rank() > 1;
    Op::Linear => Linear::new(y.clone(), Some(z.clone())).forward(x)?, needs x.rank() > 1;
    Op::Conv2d { padding, stride }, with padding, stride => x.conv2d(y, padding, stride, 1, 1)?;
    Op::Conv1d(Sliding { padding, stride, dilation, groups }) if tensors == 2, with padding, stride, dilation, groups
        => x.conv1d(y, padding, stride, dilation, groups)?;
    Op::GroupedConv2d(Sliding { padding, stride, dilation, groups }) if tensors == 2, with padding, stride, dilation, groups
        => x.conv2d(y, padding, stride, dilation, groups)?;
    Op::ConvTranspose2d(Sliding { padding, stride, dilation, groups: 1 }) if tensors == 2, with padding, stride, dilation
        => x.conv_transpose2d(y, padding, 0, stride, dilation)?;
    Op::Sdpa => attend(x, y, z, false)?,
        needs z.dims().last() == x.dims().last() => "candle's attention needs values as wide as the queries",
        needs !x.device().is_cuda();
    // With fewer queries than keys, candle takes them for the last tokens, and PyTorch for the first.
    Op::CausalSdpa => attend(x, y, z, true)?,
        needs z.dims().last() == x.dims().last() => "candle's attention needs values as wide as the queries",
        needs x.device().is_cpu() && x.dims() == y.dims();

    Op::Softmax => if x.is_contiguous() { ops::softmax_last_dim(x)? } else { ops::softmax(x, D::Minus1)? };
    Op::LogSoftmax => ops::log_softmax(x, D::Minus1)?;
    Op::Cumsum => x.cumsum(D::Minus1)?;
    Op::Sort => x.sort_last_dim(true)?.0;
    Op::LayerNorm { eps, weight: true, bias: true }, with eps => LayerNorm::new(y.clone(), z.clone(), eps).forward(x)?;
    Op::LayerNorm { eps, weight: true, bias: false }, with eps => LayerNorm::new_no_bias(y.clone(), eps).forward(x)?;
    Op::GroupNorm { groups, eps }, with groups, eps
        => GroupNorm::new(Tensor::ones(x.dim(1)?, x.dtype(), x.device())?, Tensor::zeros(x.dim(1)?, x.dtype(), x.device())?, x.dim(1)?, groups, eps)?.forward(x)?,
        needs x.rank() > 2;
    Op::RmsNorm { eps }, with eps => RmsNorm::new(y.clone(), eps).forward(x)?;
    Op::BatchNorm { eps }, with eps => BatchNorm::new_no_bias(x.dim(1)?, y.clone(), z.clone(), eps)?.forward_t(x, false)?;

    Op::Sum { ref dims } if dims.is_empty() => x.sum(D::Minus1)?;
    Op::Sum { ref dims }, with dims => x.sum(dims.as_slice())?;
    Op::Mean { ref dims } if dims.is_empty() => x.mean(D::Minus1)?;
    Op::Mean { ref dims }, with dims => x.mean(dims.as_slice())?;
    Op::Logsumexp { ref dims } if dims.is_empty() => x.log_sum_exp(D::Minus1)?;
    Op::Logsumexp { ref dims }, with dims => x.log_sum_exp(dims.as_slice())?;
    Op::Amax { ref dims } if dims.is_empty() => x.max(D::Minus1)?;
    Op::Amax { ref dims } if dims.len() == 1, with dim = dims[0] => x.max(dim)?;
    Op::Amin { ref dims } if dims.is_empty() => x.min(D::Minus1)?;
    Op::Amin { ref dims } if dims.len() == 1, with dim = dims[0] => x.min(dim)?;
    Op::Var { ref dims } if dims.is_empty() => x.var(D::Minus1)?;
    Op::Var { ref dims } if dims.len() == 1, with dim = dims[0] => x.var(dim)?;

    Op::AvgPool2d { kernel }, with kernel => x.avg_pool2d(kernel)?;
    Op::MaxPool2d { kernel }, with kernel => x.max_pool2d(kernel)?;
    Op::Interpolate { ref size }, with height = size[0], width = size[1] => x.upsample_nearest2d(height, width)?;
    Op::Bilinear { ref size }, with height = size[0], width = size[1] => x.upsample_bilinear2d(height, width, false)?;

    Op::IndexSelect { dim, ref indices }, with dim, indices = narrow(indices)
        => x.index_select(&Tensor::from_iter::<u32>(indices.iter().copied(), x.device())?, dim)?;
    Op::Embedding { ref indices }, with indices = narrow(indices)
        => x.embedding(&Tensor::from_iter::<u32>(indices.iter().copied(), x.device())?)?;
    Op::Flip { ref dims }, with dims => x.flip(dims)?;
    Op::Roll { shift, dim }, with shift = shift as i32, dim => x.roll(shift, dim)?;
    Op::Cat { dim }, with dim => Tensor::cat(&[x, y], dim)?;
    Op::Pad { pad: [left, right, top, bottom] }, with left, right, top, bottom
        => x.pad_with_zeros(3, left, right)?.pad_with_zeros(2, top, bottom)?;
    Op::ReplicationPad { pad: [left, right, top, bottom] }, with left, right, top, bottom
        => x.pad_with_same(3, left, right)?.pad_with_same(2, top, bottom)?;
    Op::PixelShuffle { upscale_factor }, with upscale_factor => ops::pixel_shuffle(x, upscale_factor)?;
}

table! {
    OVERWRITING(x, y, z, out, tensors)
    Op::Copy => out.slice_set(x, 0, 0).map(|()| out.clone())?, needs out.is_contiguous() && x.is_contiguous();
}

fn narrow(indices: &[usize]) -> Vec<u32> {
    indices.iter().map(|&index| index as u32).collect()
}
