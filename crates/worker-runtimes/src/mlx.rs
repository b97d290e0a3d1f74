//! Each portable op as MLX's own call. It sees `mx` and `nn`.

use faultline_program::{DType, Input, Op, Sliding, View, python_number as number};

use crate::graphs::Spelling;
use crate::value::Value;

#[derive(Debug, Default)]
pub struct Graph {
    lines: Vec<String>,
}

fn element(dtype: DType) -> String {
    format!("mx.{}", dtype.torch_name())
}

/// MLX keeps the channels last.
fn channels_last(x: &str, work: impl FnOnce(String) -> String) -> String {
    format!("mx.moveaxis({}, -1, 1)", work(format!("mx.moveaxis({x}, 1, -1)")))
}

/// So that the result is rounded once, as by one op.
fn in_f32(args: &[Value], write: impl FnOnce(&[String]) -> String) -> String {
    let wide: Vec<String> = args.iter().map(|arg| format!("{}.astype(mx.float32)", arg.name)).collect();
    format!("({}).astype({})", write(&wide), element(args[0].dtype))
}

fn convolution(op: &Op, names: &[&str], by: Sliding, rank: usize) -> Option<String> {
    let Sliding { padding, stride, dilation, groups } = by;
    let (function, weight) = match op {
        Op::ConvTranspose2d(_) if groups > 1 => return None,
        Op::ConvTranspose2d(_) => ("conv_transpose", 0),
        _ => ("conv", 1),
    };
    let bias = names.get(2).map(|bias| format!(" + {bias}")).unwrap_or_default();
    Some(channels_last(names[0], |x| {
        let by = format!("stride={stride}, padding={padding}, dilation={dilation}, groups={groups}");
        format!("mx.{function}{rank}d({x}, mx.moveaxis({}, {weight}, -1), {by}){bias}", names[1])
    }))
}

fn expression(op: &Op, args: &[Value]) -> Option<String> {
    use Op::*;
    let names: Vec<&str> = args.iter().map(|arg| &*arg.name).collect();
    let (x, all, last) = (names[0], names.join(", "), names[names.len() - 1]);
    let over = format!("axis={:?}", op.reduced(args[0].rank()).unwrap_or_default());
    let pad = |[left, right, top, bottom]: [usize; 4], mode: &str| {
        format!("mx.pad({x}, [(0, 0), (0, 0), ({top}, {bottom}), ({left}, {right})], mode=\"{mode}\")")
    };
    let attend = |mask: &str| {
        let heads = names[..3].join(", ");
        format!("mx.fast.scaled_dot_product_attention({heads}, scale={x}.shape[-1] ** -0.5{mask})")
    };
    let taken =
        |indices: &[usize], dim: usize| format!("mx.take({x}, mx.array({indices:?}, mx.int32), axis={dim})");
    Some(match op {
        Add | Exp | Log | Log1p | Sqrt | Tanh | Sigmoid | Matmul | Abs | Sin | Cos | Erf | Rsqrt
        | Reciprocal | Floor | Round | Maximum | Minimum | Contiguous => format!("mx.{}({all})", op.name()),
        Relu | Silu | Gelu | Elu | Mish | Softplus | Hardswish => format!("nn.{}({x})", op.name()),
        Sub => format!("{x} - {last}"),
        Mul => format!("{x} * {last}"),
        Div => format!("{x} / {last}"),
        Neg => format!("-{x}"),
        Dot | Mv => format!("{x} @ {last}"),
        Copy => format!("mx.contiguous({x})"),
        Cast { dtype } => format!("{x}.astype({})", element(*dtype)),
        // MLX rounds a Python number to the array's dtype first.
        Scale { factor } if args[0].dtype.nearest(*factor) == *factor => format!("{x} * {}", number(*factor)),
        Scale { factor } => in_f32(args, |t| format!("{} * {}", t[0], number(*factor))),
        Pow { exponent } => format!("{x} ** {}", number(*exponent)),
        Lerp { weight } => in_f32(args, |t| {
            format!("{0} + {2} * ({1} - {0})", t[0], t[1], weight.map_or(t[t.len() - 1].clone(), number))
        }),
        Addcmul { value } => in_f32(args, |t| format!("{} + {} * {} * {}", t[0], number(*value), t[1], t[2])),
        GeluTanh => format!("nn.gelu_approx({x})"),
        Softshrink { lambd } => format!("nn.softshrink({x}, {})", number(*lambd)),
        LeakyRelu { negative_slope } => format!("nn.leaky_relu({x}, {})", number(*negative_slope)),
        Clamp { min, max } => format!("mx.clip({x}, {}, {})", number(*min), number(*max)),
        Where => format!("mx.where({x} > 0, {}, {last})", names[1]),
        // MLX does not promise to leave the first unread where `beta` is 0.
        Baddbmm { beta, alpha } | Addmm { beta, alpha } => {
            let start = if *beta == 0.0 { format!("mx.zeros_like({x})") } else { x.into() };
            format!("mx.addmm({start}, {}, {last}, {}, {})", names[1], number(*alpha), number(*beta))
        }
        Linear if names.len() == 2 => format!("{x} @ {last}.T"),
        Linear => format!("mx.addmm({last}, {x}, {}.T)", names[1]),
        Softmax | Cumsum | Cumprod | Cummax | Sort => format!("mx.{}({x}, axis=-1)", op.name()),
        LogSoftmax => format!("nn.log_softmax({x})"),
        Topk { k } => format!("mx.sort(mx.topk({x}, {k}), axis=-1)[..., ::-1]"),
        LayerNorm { eps, weight, bias } => {
            let (weight, bias) = (if *weight { names[1] } else { "None" }, if *bias { last } else { "None" });
            format!("mx.fast.layer_norm({x}, {weight}, {bias}, {})", number(*eps))
        }
        RmsNorm { eps } => format!("mx.fast.rms_norm({all}, {})", number(*eps)),
        GroupNorm { groups, eps } => channels_last(x, |own| {
            format!(
                "nn.GroupNorm({groups}, {x}.shape[1], {}, False, pytorch_compatible=True)({own})",
                number(*eps)
            )
        }),
        Sum { .. } | Mean { .. } | Logsumexp { .. } => format!("mx.{}({x}, {over})", op.name()),
        Amax { .. } => format!("mx.max({x}, {over})"),
        Amin { .. } => format!("mx.min({x}, {over})"),
        Var { .. } => format!("mx.var({x}, {over}, ddof=1)"),
        // Over two dimensions it would be a matrix's norm.
        Norm { ord, .. } => match op.reduced(args[0].rank())?[..] {
            [dim] => format!("mx.linalg.norm({x}, {}, axis={dim})", number(*ord)),
            _ => return None,
        },
        AvgPool2d { kernel } => channels_last(x, |x| format!("nn.AvgPool2d({kernel})({x})")),
        AvgPool3d { kernel } => channels_last(x, |x| format!("nn.AvgPool3d({kernel})({x})")),
        MaxPool2d { kernel } => channels_last(x, |x| format!("nn.MaxPool2d({kernel})({x})")),
        Interpolate { size } => {
            let shape = args[0].shape().ok()?;
            let factor =
                |(to, from): (&usize, &usize)| (*to > 0 && to.is_multiple_of(*from)).then(|| to / from);
            let factors: Vec<usize> = size.iter().zip(&shape[2..]).map(factor).collect::<Option<_>>()?;
            channels_last(x, |x| format!("nn.Upsample({factors:?})({x})"))
        }
        Sdpa => attend(""),
        MaskedSdpa => attend(&format!(", mask={last}")),
        // Its own causal mask starts from the last key, and the portable op's from the first.
        CausalSdpa if args[0].size(2).ok()? == args[1].size(2).ok()? => attend(", mask=\"causal\""),
        CausalSdpa => attend(&format!(", mask=mx.tri({x}.shape[2], {}.shape[2], 0, mx.bool_)", names[1])),
        IndexSelect { dim, indices } | Gather { dim, indices } => taken(indices, *dim),
        Embedding { indices } => taken(indices, 0),
        Flip { dims } => {
            let parts: String =
                (0..args[0].rank()).map(|dim| if dims.contains(&dim) { "::-1, " } else { ":, " }).collect();
            format!("{x}[{parts}...]")
        }
        Roll { shift, dim } => format!("mx.roll({x}, {shift}, {dim})"),
        Cat { dim } => format!("mx.concatenate([{all}], {dim})"),
        Tril { diagonal } | Triu { diagonal } => format!("mx.{}({x}, {diagonal})", op.name()),
        Pad { pad: sides } => pad(*sides, "constant"),
        ReplicationPad { pad: sides } => pad(*sides, "edge"),
        _ => return op.sliding().and_then(|(by, rank)| convolution(op, &names, by, rank)),
    })
}

impl Spelling for Graph {
    fn call(&mut self, op: &Op, args: &[Value], out: &Value) -> Result<(), String> {
        let value = expression(op, args).ok_or_else(|| format!("MLX has no call for this {}", op.name()))?;
        self.lines.push(format!("{} = {value}", out.name));
        Ok(())
    }

    fn view(&mut self, view: &View, Value { name: of, .. }: &Value, out: &Value) -> Result<(), String> {
        let value = match view {
            View::Permute { dims } => format!("mx.transpose({of}, {dims:?})"),
            View::Slice { dim, start, len, step } => {
                format!("{of}[{}{start}:{}:{step}]", ":, ".repeat(*dim), start + len * step)
            }
            View::Expand { shape } => format!("mx.broadcast_to({of}, {shape:?})"),
            View::Reshape { shape } => format!("mx.reshape({of}, {shape:?})"),
            _ => return Err("MLX has no call for this view".into()),
        };
        self.lines.push(format!("{} = {value}", out.name));
        Ok(())
    }

    fn paste(
        &mut self,
        whole: &Value,
        part: &Value,
        (dim, start): (usize, usize),
        out: &Value,
    ) -> Result<(), String> {
        self.lines.push(format!(
            "{} = mx.slice_update({}, {}, mx.array([{start}]), [{dim}])",
            out.name, whole.name, part.name
        ));
        Ok(())
    }

    fn define(self, [inputs, outputs]: [&[Value]; 2], _weights: &[(Value, Input)], _widest: DType) -> String {
        let names = |values: &[Value]| values.iter().map(|own| &*own.name).collect::<Vec<_>>().join(", ");
        let body: String = self.lines.iter().map(|line| format!("    {line}\n")).collect();
        format!("@run.function\ndef GRAPH({}):\n{body}    return [{}]\n", names(inputs), names(outputs))
    }
}
