//! Each op as candle's own call. What is absent here is unsupported.

use candle_core::{D, DType, Module, ModuleT, Result, Tensor};
use candle_nn::attention::{AttnMask, flash_attn};
use candle_nn::{BatchNorm, LayerNorm, Linear, RmsNorm, ops};
use faultline_program::{Call, Op};
use faultline_protocol::Failure;

use crate::{failure, theirs};

pub fn call(call: &Call, args: &[&Tensor], target: Option<&Tensor>) -> std::result::Result<Tensor, Failure> {
    let x = args[0];
    let reduced = call.op.reduced(x.rank()).unwrap_or_default();
    let index = |indices: &[usize]| Tensor::from_iter(indices.iter().map(|&index| index as u32), x.device());
    let result = match (&call.op, target) {
        (Op::Copy, Some(target)) if target.is_contiguous() && x.is_contiguous() => {
            target.slice_set(x, 0, 0).map(|()| target.clone())
        }
        (Op::Add, None) => x.broadcast_add(args[1]),
        (Op::Mul, None) => x.broadcast_mul(args[1]),
        (Op::Scale { factor }, None) => x.affine(*factor, 0.0),
        (Op::Sub, None) => x.broadcast_sub(args[1]),
        (Op::Div, None) => x.broadcast_div(args[1]),
        (Op::Exp, None) => x.exp(),
        (Op::Log, None) => x.log(),
        (Op::Sqrt, None) => x.sqrt(),
        (Op::Tanh, None) => x.tanh(),
        (Op::Sigmoid, None) => ops::sigmoid(x),
        (Op::Relu, None) => x.relu(),
        (Op::Gelu, None) => x.gelu_erf(),
        (Op::Elu, None) => x.elu(1.0),
        (Op::Silu, None) => x.silu(),
        (Op::Cast { dtype }, None) => x.to_dtype(theirs(*dtype)),
        (Op::Contiguous, None) => x.contiguous(),
        (Op::Copy, None) => x.force_contiguous(),
        (Op::Matmul, None) => x.matmul(args[1]),
        (&Op::Conv2d { padding, stride }, None) => x.conv2d(args[1], padding, stride, 1, 1),
        (Op::Softmax, None) if x.is_contiguous() => ops::softmax_last_dim(x),
        (Op::Softmax, None) => ops::softmax(x, D::Minus1),
        (&Op::LayerNorm { eps, weight: true, bias: true }, None) => {
            LayerNorm::new(args[1].clone(), args[2].clone(), eps).forward(x)
        }
        (&Op::LayerNorm { eps, weight: true, bias: false }, None) => {
            LayerNorm::new_no_bias(args[1].clone(), eps).forward(x)
        }
        (Op::LayerNorm { weight: false, .. }, _) => {
            return Err(Failure::Unsupported("candle's layer norm needs a weight".into()));
        }
        (Op::Sum { .. }, None) => x.sum(reduced),
        (Op::Mean { .. }, None) => x.mean(reduced),
        (Op::LogSoftmax, None) => ops::log_softmax(x, D::Minus1),
        (Op::Cumsum, None) => x.cumsum(D::Minus1),
        (Op::Dot, None) => x.dot(args[1]),
        (Op::AvgPool2d { kernel }, None) => x.avg_pool2d(*kernel),
        (Op::Interpolate { size }, None) => x.upsample_nearest2d(size[0], size[1]),
        (Op::Sdpa | Op::CausalSdpa, None) if args[2].dims().last() != x.dims().last() => {
            return Err(Failure::Unsupported(
                "candle's attention needs values as wide as the queries".into(),
            ));
        }
        (Op::Sdpa, None) if !x.device().is_cuda() => sdpa(x, args[1], args[2], false),
        // With fewer queries than keys, candle takes them for the last tokens, and PyTorch for the first.
        (Op::CausalSdpa, None) if x.device().is_cpu() && x.dims() == args[1].dims() => {
            sdpa(x, args[1], args[2], true)
        }
        (Op::Neg, None) => x.neg(),
        (Op::Abs, None) => x.abs(),
        (Op::Sin, None) => x.sin(),
        (Op::Cos, None) => x.cos(),
        (Op::Erf, None) => x.erf(),
        (Op::Reciprocal, None) => x.recip(),
        (Op::Floor, None) => x.floor(),
        (Op::Pow { exponent }, None) => x.powf(*exponent),
        (Op::Clamp { min, max }, None) => x.clamp(*min, *max),
        (Op::Maximum, None) => x.broadcast_maximum(args[1]),
        (Op::Minimum, None) => x.broadcast_minimum(args[1]),
        (Op::GeluTanh, None) => x.gelu(),
        (Op::LeakyRelu { negative_slope }, None) => ops::leaky_relu(x, *negative_slope),
        (Op::Mish, None) => ops::mish(x),
        (Op::Where, None) if args.iter().all(|arg| arg.dims() == x.dims()) => {
            x.gt(0.0).and_then(|chosen| chosen.where_cond(args[1], args[2]))
        }
        (Op::Linear, None) if x.rank() > 1 => {
            Linear::new(args[1].clone(), args.get(2).copied().cloned()).forward(x)
        }
        (Op::Mv, None) => x.mv(args[1]),
        (Op::Conv1d(by), None) if args.len() == 2 => {
            x.conv1d(args[1], by.padding, by.stride, by.dilation, by.groups)
        }
        (Op::GroupedConv2d(by), None) if args.len() == 2 => {
            x.conv2d(args[1], by.padding, by.stride, by.dilation, by.groups)
        }
        (Op::ConvTranspose2d(by), None) if args.len() == 2 && by.groups == 1 => {
            x.conv_transpose2d(args[1], by.padding, 0, by.stride, by.dilation)
        }
        (Op::RmsNorm { eps }, None) => RmsNorm::new(args[1].clone(), *eps).forward(x),
        (Op::BatchNorm { eps }, None) => {
            BatchNorm::new_no_bias(x.dims()[1], args[1].clone(), args[2].clone(), *eps)
                .and_then(|norm| norm.forward_t(x, false))
        }
        (Op::Amax { .. }, None) if let [dim] = reduced[..] => x.max(dim),
        (Op::Amin { .. }, None) if let [dim] = reduced[..] => x.min(dim),
        (Op::Var { .. }, None) if let [dim] = reduced[..] => x.var(dim),
        (Op::Logsumexp { .. }, None) => x.log_sum_exp(reduced),
        (Op::Sort, None) => x.sort_last_dim(true).map(|(values, _)| values),
        (Op::MaxPool2d { kernel }, None) => x.max_pool2d(*kernel),
        (Op::Bilinear { size }, None) => x.upsample_bilinear2d(size[0], size[1], false),
        (Op::IndexSelect { dim, indices }, None) => {
            index(indices).and_then(|index| x.index_select(&index, *dim))
        }
        (Op::Embedding { indices }, None) => index(indices).and_then(|index| x.embedding(&index)),
        (Op::Flip { dims }, None) => x.flip(dims),
        (Op::Roll { shift, dim }, None) => x.roll(*shift as i32, *dim),
        (Op::Cat { dim }, None) => Tensor::cat(args, *dim),
        (Op::Pad { pad }, None) => {
            x.pad_with_zeros(3, pad[0], pad[1]).and_then(|x| x.pad_with_zeros(2, pad[2], pad[3]))
        }
        (Op::ReplicationPad { pad }, None) => {
            x.pad_with_same(3, pad[0], pad[1]).and_then(|x| x.pad_with_same(2, pad[2], pad[3]))
        }
        (Op::PixelShuffle { upscale_factor }, None) => ops::pixel_shuffle(x, *upscale_factor),
        (op, None) => {
            return Err(Failure::Unsupported(format!("candle has no such `{}` on this device", op.name())));
        }
        (op, Some(_)) => {
            return Err(Failure::Unsupported(format!(
                "candle has no `{}` that writes into a tensor",
                op.name()
            )));
        }
    };
    result.map_err(failure)
}

fn sdpa(q: &Tensor, k: &Tensor, v: &Tensor, causal: bool) -> Result<Tensor> {
    let (batch, heads, queries, dim) = q.dims4()?;
    let scale = 1.0 / (dim as f32).sqrt();
    if q.device().is_metal() {
        return ops::sdpa(q, k, v, None, false, scale, 1.0);
    }
    // The CPU kernel takes `[1, tokens, heads, dim]` in every dtype, so the batch joins the heads.
    let fold = |x: &Tensor| x.flatten_to(1)?.unsqueeze(0)?.transpose(1, 2);
    let attend = match q.dtype() {
        DType::F16 => flash_attn::<half::f16>,
        DType::BF16 => flash_attn::<half::bf16>,
        DType::F32 => flash_attn::<f32>,
        other => candle_core::bail!("attention does not support {other:?}"),
    };
    let mask = if causal { AttnMask::causal() } else { AttnMask::None };
    // It returns f32 whatever it is given.
    attend(&fold(q)?, &fold(k)?, &fold(v)?, scale, mask, None, None)?.to_dtype(q.dtype())?.reshape((
        batch,
        heads,
        queries,
        v.dim(3)?,
    ))
}
