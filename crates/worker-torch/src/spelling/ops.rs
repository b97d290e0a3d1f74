//! Each op as torch's own call. What is absent here is unsupported.

use faultline_program::{Call, Form, Op, Sliding};
use faultline_protocol::Failure;

use super::{dtype, number};

/// Where torch keeps an op, which decides the forms that it has.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// A function with `out=`, a method and an in-place method.
    Everywhere,
    /// The same without the in-place method.
    Torch,
    /// A function with `out=`, and no method.
    Function,
    /// In `torch.nn.functional`, with `out=`.
    Builtin,
    /// There too, without it.
    Functional,
    Method,
    /// A function and a method, without `out=`.
    Plain,
    /// In `torch.nn.functional`, with `inplace=True`.
    Activation,
}

/// The op's name, its home, and the arguments that follow the first tensor.
fn spelling(op: &Op, args: &[String]) -> Option<(&'static str, Home, Vec<String>)> {
    let then = |more: &[String]| [&args[1..], more].concat();
    let over = |dims: &[usize]| if dims.is_empty() { "-1".into() } else { format!("{dims:?}") };
    let index =
        |indices: &[usize]| format!("torch.tensor({indices:?}, dtype=torch.long, device={}.device)", args[0]);
    Some(match *op {
        Op::Add | Op::Mul | Op::Lerp { weight: None } => (op.name(), Home::Everywhere, then(&[])),
        Op::Scale { factor } => ("mul", Home::Everywhere, vec![number(factor)]),
        Op::Lerp { weight: Some(weight) } => ("lerp", Home::Everywhere, then(&[number(weight)])),
        Op::Baddbmm { beta, alpha } | Op::Addmm { beta, alpha } => {
            (op.name(), Home::Everywhere, then(&[format!("beta={}, alpha={}", number(beta), number(alpha))]))
        }
        Op::Sub | Op::Div | Op::Exp | Op::Log | Op::Log1p | Op::Sqrt | Op::Tanh | Op::Sigmoid => {
            (op.name(), Home::Everywhere, then(&[]))
        }
        Op::Matmul | Op::Dot => (op.name(), Home::Torch, then(&[])),
        Op::Softmax | Op::LogSoftmax => (op.name(), Home::Torch, vec!["-1".into()]),
        Op::Cumsum | Op::Cumprod => (op.name(), Home::Everywhere, vec!["-1".into()]),
        Op::Sum { ref dims } | Op::Mean { ref dims } => (op.name(), Home::Torch, vec![over(dims)]),
        Op::Norm { ord, ref dims } => ("linalg.vector_norm", Home::Function, vec![number(ord), over(dims)]),
        Op::AvgPool2d { kernel } | Op::AvgPool3d { kernel } => {
            (op.name(), Home::Builtin, vec![kernel.to_string()])
        }
        Op::AdaptiveAvgPool2d { ref size }
        | Op::AdaptiveAvgPool3d { ref size }
        | Op::Interpolate { ref size } => (op.name(), Home::Functional, vec![format!("{size:?}")]),
        Op::GroupNorm { groups, eps } => {
            ("group_norm", Home::Functional, vec![format!("{groups}, eps={}", number(eps))])
        }
        Op::Gelu => ("gelu", Home::Builtin, Vec::new()),
        Op::Softshrink { lambd } => ("softshrink", Home::Builtin, vec![number(lambd)]),
        Op::Cast { dtype: to } => ("to", Home::Method, vec![dtype(to).into()]),
        Op::Contiguous => ("contiguous", Home::Method, Vec::new()),
        Op::Copy => ("clone", Home::Method, vec!["memory_format=torch.contiguous_format".into()]),
        Op::Silu | Op::Relu | Op::Elu | Op::Mish | Op::Hardswish => (op.name(), Home::Activation, Vec::new()),
        Op::LeakyRelu { negative_slope } => ("leaky_relu", Home::Activation, vec![number(negative_slope)]),
        Op::Softplus => ("softplus", Home::Builtin, Vec::new()),
        Op::GeluTanh => ("gelu", Home::Builtin, vec!["approximate=\"tanh\"".into()]),
        Op::Neg
        | Op::Abs
        | Op::Sin
        | Op::Cos
        | Op::Erf
        | Op::Rsqrt
        | Op::Reciprocal
        | Op::Floor
        | Op::Round => (op.name(), Home::Everywhere, Vec::new()),
        Op::Pow { exponent } => ("pow", Home::Everywhere, vec![number(exponent)]),
        Op::Clamp { min, max } => ("clamp", Home::Everywhere, vec![number(min), number(max)]),
        Op::Addcmul { value } => ("addcmul", Home::Everywhere, then(&[format!("value={}", number(value))])),
        Op::Maximum | Op::Minimum | Op::Mv => (op.name(), Home::Torch, then(&[])),
        Op::Where => ("where", Home::Function, then(&[])),
        Op::Linear => ("linear", Home::Functional, then(&[])),
        Op::Conv1d(by) | Op::GroupedConv2d(by) | Op::Conv3d(by) | Op::ConvTranspose2d(by) => {
            let Sliding { padding, stride, dilation, groups } = by;
            let named = format!("padding={padding}, stride={stride}, dilation={dilation}, groups={groups}");
            (op.torch_name(), Home::Functional, then(&[named]))
        }
        Op::RmsNorm { eps } => (
            "rms_norm",
            Home::Functional,
            vec![format!("{}.shape[-1:]", args[0]), args[1].clone(), number(eps)],
        ),
        Op::BatchNorm { eps } => ("batch_norm", Home::Functional, then(&[format!("eps={}", number(eps))])),
        Op::Amax { ref dims } | Op::Amin { ref dims } | Op::Var { ref dims } | Op::Logsumexp { ref dims } => {
            (op.name(), Home::Torch, vec![over(dims)])
        }
        Op::Cummax | Op::Sort => (op.name(), Home::Plain, vec!["-1".into()]),
        Op::Topk { k } => ("topk", Home::Plain, vec![k.to_string()]),
        Op::MaxPool2d { kernel: by } | Op::PixelShuffle { upscale_factor: by } => {
            (op.name(), Home::Functional, vec![by.to_string()])
        }
        Op::Bilinear { ref size } => {
            ("interpolate", Home::Functional, vec![format!("{size:?}, mode=\"bilinear\"")])
        }
        Op::IndexSelect { dim, ref indices } => {
            ("index_select", Home::Torch, vec![dim.to_string(), index(indices)])
        }
        Op::Gather { dim, ref indices } => {
            let (x, count) = (&args[0], indices.len());
            let spread = format!(
                ".view([{count}] + [1] * ({x}.dim() - {0})).expand(*{x}.shape[:{dim}], {count}, *{x}.shape[{0}:])",
                dim + 1
            );
            ("gather", Home::Torch, vec![dim.to_string(), index(indices) + &spread])
        }
        Op::Embedding { ref indices } => ("embedding", Home::Functional, vec![index(indices)]),
        Op::Flip { ref dims } => ("flip", Home::Plain, vec![format!("{dims:?}")]),
        Op::Roll { shift, dim } => ("roll", Home::Plain, vec![format!("{shift}, {dim}")]),
        Op::Cat { dim } => ("cat", Home::Function, vec![dim.to_string()]),
        Op::Tril { diagonal } | Op::Triu { diagonal } => {
            (op.name(), Home::Everywhere, vec![diagonal.to_string()])
        }
        Op::Pad { pad } => ("pad", Home::Functional, vec![format!("{pad:?}")]),
        Op::ReflectionPad { pad } => ("pad", Home::Functional, vec![format!("{pad:?}, \"reflect\"")]),
        Op::ReplicationPad { pad } => ("pad", Home::Functional, vec![format!("{pad:?}, \"replicate\"")]),
        Op::CausalSdpa => (op.torch_name(), Home::Functional, then(&["is_causal=True".into()])),
        Op::Conv2d { padding, stride } => {
            ("conv2d", Home::Functional, then(&[format!("padding={padding}, stride={stride}")]))
        }
        Op::Sdpa | Op::MaskedSdpa => ("scaled_dot_product_attention", Home::Functional, then(&[])),
        Op::LayerNorm { eps, weight, bias } => {
            let named =
                [("weight", weight), ("bias", bias)].into_iter().filter(|(_, given)| *given).zip(&args[1..]);
            let rest =
                named.map(|((name, _), arg)| format!("{name}={arg}")).chain([format!("eps={}", number(eps))]);
            (
                "layer_norm",
                Home::Functional,
                std::iter::once(format!("{}.shape[-1:]", args[0])).chain(rest).collect(),
            )
        }
        _ => return None,
    })
}

/// The call, where `out` and `args` are the variables of its tensors.
pub fn expression(call: &Call, out: &str, args: &[String]) -> Result<String, Failure> {
    let lacks = |what: &str| Failure::Unsupported(format!("torch has no {what}`{}`", call.op.name()));
    let (name, home, rest) = spelling(&call.op, args).ok_or_else(|| lacks(""))?;
    let first = &args[0];
    let all = match call.op {
        Op::Where => [vec![format!("{first} > 0")], rest.clone()].concat(),
        Op::Cat { .. } => [vec![format!("[{}]", args.join(", "))], rest.clone()].concat(),
        Op::Embedding { .. } => [&rest, &args[..1]].concat(),
        _ => [&args[..1], &rest].concat(),
    };
    let (all, rest) = (all.join(", "), rest.join(", "));
    let written = match (call.form, home) {
        (Form::Out, _) if call.op == Op::Copy => format!("{out}.copy_({first})"),
        (Form::InPlace, Home::Activation) => format!("F.{name}({all}, inplace=True)"),
        (Form::Out, Home::Builtin) => format!("F.{name}({all}, out={out})"),
        (Form::Function, Home::Functional | Home::Builtin | Home::Activation) => format!("F.{name}({all})"),
        (Form::Function, Home::Everywhere | Home::Torch | Home::Function | Home::Plain) => {
            format!("torch.{name}({all})")
        }
        (Form::Function | Form::Method, Home::Everywhere | Home::Torch | Home::Method | Home::Plain) => {
            format!("{first}.{name}({rest})")
        }
        (Form::InPlace, Home::Everywhere) => format!("{first}.{name}_({rest})"),
        (Form::Out, Home::Everywhere | Home::Torch | Home::Function) => {
            format!("torch.{name}({all}, out={out})")
        }
        _ => return Err(lacks("such form of ")),
    };
    Ok(if matches!(call.op, Op::Cummax | Op::Sort | Op::Topk { .. }) { written + ".values" } else { written })
}
