//! Each op as candle's own call. What is absent here is unsupported.

use candle_core::{D, DType, Module, Result, Tensor};
use candle_nn::attention::{AttnMask, flash_attn};
use candle_nn::{LayerNorm, ops};
use faultline_program::{Call, Op};
use faultline_protocol::Failure;

use crate::{failure, theirs};

pub fn call(call: &Call, args: &[&Tensor], target: Option<&Tensor>) -> std::result::Result<Tensor, Failure> {
    let x = args[0];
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
        (Op::Sum { .. }, None) => x.sum(call.op.reduced(x.rank()).unwrap_or_default()),
        (Op::Mean { .. }, None) => x.mean(call.op.reduced(x.rank()).unwrap_or_default()),
        (Op::LogSoftmax, None) => ops::log_softmax(x, D::Minus1),
        (Op::Cumsum, None) => x.cumsum(D::Minus1),
        (Op::Dot, None) => x.dot(args[1]),
        (Op::AvgPool2d { kernel }, None) => x.avg_pool2d(*kernel),
        (Op::Interpolate { size }, None) => x.upsample_nearest2d(size[0], size[1]),
        (Op::Sdpa, None) if !x.device().is_cuda() => sdpa(x, args[1], args[2]),
        (op, None) => {
            return Err(Failure::Unsupported(format!("candle has no `{}` on this device", op.name())));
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

fn sdpa(q: &Tensor, k: &Tensor, v: &Tensor) -> Result<Tensor> {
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
        _ => flash_attn::<f32>,
    };
    // It returns f32 whatever it is given.
    attend(&fold(q)?, &fold(k)?, &fold(v)?, scale, AttnMask::None, None, None)?
        .to_dtype(q.dtype())?
        .reshape((batch, heads, queries, ()))
}
