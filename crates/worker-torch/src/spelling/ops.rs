//! Each op as torch's own call. What is absent here is unsupported.

use faultline_program::{Call, Form, Op};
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
}

/// The op's name, its home, and the arguments that follow the first tensor.
fn spelling(op: &Op, args: &[String]) -> Option<(&'static str, Home, Vec<String>)> {
    let then = |more: &[String]| [&args[1..], more].concat();
    let over = |dims: &[usize]| if dims.is_empty() { "-1".into() } else { format!("{dims:?}") };
    Some(match *op {
        Op::Add | Op::Mul | Op::Lerp { weight: None } => (op.name(), Home::Everywhere, then(&[])),
        Op::Scale { factor } => ("mul", Home::Everywhere, vec![number(factor)]),
        Op::Lerp { weight: Some(weight) } => ("lerp", Home::Everywhere, then(&[number(weight)])),
        Op::Baddbmm { beta, alpha } => {
            ("baddbmm", Home::Everywhere, then(&[format!("beta={}, alpha={}", number(beta), number(alpha))]))
        }
        Op::Sub | Op::Div | Op::Exp | Op::Log | Op::Log1p | Op::Sqrt | Op::Tanh | Op::Sigmoid => {
            (op.name(), Home::Everywhere, then(&[]))
        }
        Op::Matmul | Op::Dot => (op.name(), Home::Torch, then(&[])),
        Op::Softmax | Op::LogSoftmax => (op.name(), Home::Torch, vec!["-1".into()]),
        Op::Cumsum => ("cumsum", Home::Everywhere, vec!["-1".into()]),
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
        Op::Silu | Op::Relu | Op::Elu => (op.name(), Home::Functional, Vec::new()),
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
    let (first, all, rest) = (&args[0], [&args[..1], &rest].concat().join(", "), rest.join(", "));
    Ok(match (call.form, home) {
        (Form::Out, _) if call.op == Op::Copy => format!("{out}.copy_({first})"),
        (Form::InPlace, _) if matches!(call.op, Op::Silu | Op::Relu | Op::Elu) => {
            format!("F.{name}({first}, inplace=True)")
        }
        (Form::Out, Home::Builtin) => format!("F.{name}({all}, out={out})"),
        (Form::Function, Home::Functional | Home::Builtin) => format!("F.{name}({all})"),
        (Form::Function, Home::Everywhere | Home::Torch | Home::Function) => format!("torch.{name}({all})"),
        (Form::Function | Form::Method, Home::Everywhere | Home::Torch | Home::Method) => {
            format!("{first}.{name}({rest})")
        }
        (Form::InPlace, Home::Everywhere) => format!("{first}.{name}_({rest})"),
        (Form::Out, Home::Everywhere | Home::Torch | Home::Function) => {
            format!("torch.{name}({all}, out={out})")
        }
        _ => return Err(lacks("such form of ")),
    })
}
