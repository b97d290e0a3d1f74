//! Each op as the Rust that calls candle.

use faultline_program::{DType, Op};

pub fn dtype(dtype: DType) -> String {
    format!("DType::{}", dtype.to_string().to_uppercase())
}

/// As `ops.rs` of the candle worker calls it.
pub fn expression(op: &Op, args: &[String], metal: bool) -> Option<String> {
    let (x, y) = (&args[0], args.get(1).map_or("", String::as_str));
    let over = |dims: &[usize]| if dims.is_empty() { "D::Minus1".into() } else { format!("vec!{dims:?}") };
    let one =
        |dims: &[usize]| (dims.len() < 2).then(|| dims.first().map_or("D::Minus1".into(), usize::to_string));
    let index = |indices: &[usize]| format!("Tensor::from_iter::<u32>({indices:?}, device)?");
    Some(match op {
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Maximum | Op::Minimum => {
            format!("{x}.broadcast_{}(&{y})?", op.name())
        }
        Op::Exp | Op::Log | Op::Sqrt | Op::Tanh | Op::Relu | Op::Silu | Op::Contiguous => {
            format!("{x}.{}()?", op.name())
        }
        Op::Matmul | Op::Dot | Op::Mv => format!("{x}.{}(&{y})?", op.name()),
        Op::Scale { factor } => format!("{x}.affine({factor:?}, 0.0)?"),
        Op::Sigmoid => format!("ops::sigmoid(&{x})?"),
        Op::Gelu => format!("{x}.gelu_erf()?"),
        Op::Elu => format!("{x}.elu(1.0)?"),
        Op::Cast { dtype: to } => format!("{x}.to_dtype({})?", dtype(*to)),
        Op::Copy => format!("{x}.force_contiguous()?"),
        Op::Conv2d { padding, stride } => format!("{x}.conv2d(&{y}, {padding}, {stride}, 1, 1)?"),
        Op::Softmax => format!(
            "if {x}.is_contiguous() {{ ops::softmax_last_dim(&{x})? }} else {{ ops::softmax(&{x}, D::Minus1)? }}"
        ),
        Op::LogSoftmax => format!("ops::log_softmax(&{x}, D::Minus1)?"),
        Op::Cumsum => format!("{x}.cumsum(D::Minus1)?"),
        Op::LayerNorm { eps, weight: true, bias: true } => {
            format!("LayerNorm::new({y}.clone(), {}.clone(), {eps:?}).forward(&{x})?", args[2])
        }
        Op::LayerNorm { eps, weight: true, .. } => {
            format!("LayerNorm::new_no_bias({y}.clone(), {eps:?}).forward(&{x})?")
        }
        Op::Sum { dims } | Op::Mean { dims } => format!("{x}.{}({})?", op.name(), over(dims)),
        Op::AvgPool2d { kernel } => format!("{x}.avg_pool2d({kernel})?"),
        Op::Interpolate { size } => format!("{x}.upsample_nearest2d({}, {})?", size[0], size[1]),
        Op::Sdpa if metal => {
            format!("ops::sdpa(&{x}, &{y}, &{}, None, false, ({x}.dim(3)? as f32).powf(-0.5), 1.0)?", args[2])
        }
        Op::Sdpa | Op::CausalSdpa => format!("attend(&{x}, &{y}, &{}, {})?", args[2], *op == Op::CausalSdpa),
        Op::Neg | Op::Abs | Op::Sin | Op::Cos | Op::Erf | Op::Floor => format!("{x}.{}()?", op.name()),
        Op::Reciprocal => format!("{x}.recip()?"),
        Op::Pow { exponent } => format!("{x}.powf({exponent:?})?"),
        Op::Clamp { min, max } => format!("{x}.clamp({min:?}, {max:?})?"),
        Op::GeluTanh => format!("{x}.gelu()?"),
        Op::LeakyRelu { negative_slope } => format!("ops::leaky_relu(&{x}, {negative_slope:?})?"),
        Op::Mish => format!("ops::mish(&{x})?"),
        Op::Where => format!("{x}.gt(0.0)?.where_cond(&{y}, &{})?", args[2]),
        Op::Linear => {
            let bias = args.get(2).map_or("None".into(), |bias| format!("Some({bias}.clone())"));
            format!("Linear::new({y}.clone(), {bias}).forward(&{x})?")
        }
        Op::Conv1d(by) | Op::GroupedConv2d(by) if args.len() == 2 => {
            format!(
                "{x}.{}(&{y}, {}, {}, {}, {})?",
                op.torch_name(),
                by.padding,
                by.stride,
                by.dilation,
                by.groups
            )
        }
        Op::ConvTranspose2d(by) if args.len() == 2 && by.groups == 1 => {
            format!("{x}.conv_transpose2d(&{y}, {}, 0, {}, {})?", by.padding, by.stride, by.dilation)
        }
        Op::RmsNorm { eps } => format!("RmsNorm::new({y}.clone(), {eps:?}).forward(&{x})?"),
        Op::BatchNorm { eps } => format!(
            "BatchNorm::new_no_bias({x}.dim(1)?, {y}.clone(), {}.clone(), {eps:?})?.forward_t(&{x}, false)?",
            args[2]
        ),
        Op::Amax { dims } => format!("{x}.max({})?", one(dims)?),
        Op::Amin { dims } => format!("{x}.min({})?", one(dims)?),
        Op::Var { dims } => format!("{x}.var({})?", one(dims)?),
        Op::Logsumexp { dims } => format!("{x}.log_sum_exp({})?", over(dims)),
        Op::Sort => format!("{x}.sort_last_dim(true)?.0"),
        Op::MaxPool2d { kernel } => format!("{x}.max_pool2d({kernel})?"),
        Op::Bilinear { size } => format!("{x}.upsample_bilinear2d({}, {}, false)?", size[0], size[1]),
        Op::IndexSelect { dim, indices } => format!("{x}.index_select(&{}, {dim})?", index(indices)),
        Op::Embedding { indices } => format!("{x}.embedding(&{})?", index(indices)),
        Op::Flip { dims } => format!("{x}.flip(&{dims:?})?"),
        Op::Roll { shift, dim } => format!("{x}.roll({shift}, {dim})?"),
        Op::Cat { dim } => format!("Tensor::cat(&[&{x}, &{y}], {dim})?"),
        Op::Pad { pad: [left, right, top, bottom] }
        | Op::ReplicationPad { pad: [left, right, top, bottom] } => {
            let with = if matches!(op, Op::Pad { .. }) { "zeros" } else { "same" };
            format!("{x}.pad_with_{with}(3, {left}, {right})?.pad_with_{with}(2, {top}, {bottom})?")
        }
        Op::PixelShuffle { upscale_factor } => format!("ops::pixel_shuffle(&{x}, {upscale_factor})?"),
        _ => return None,
    })
}
