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
    /// `torch.nn.functional` alone.
    Functional,
    Method,
}

/// The op's name, its home, and the arguments that follow the first tensor.
fn spelling(op: &Op, args: &[String]) -> Option<(&'static str, Home, Vec<String>)> {
    let then = |more: &[String]| [&args[1..], more].concat();
    Some(match *op {
        Op::Add | Op::Mul | Op::Lerp { weight: None } => (op.name(), Home::Everywhere, then(&[])),
        Op::Scale { factor } => ("mul", Home::Everywhere, vec![number(factor)]),
        Op::Lerp { weight: Some(weight) } => ("lerp", Home::Everywhere, then(&[number(weight)])),
        Op::Baddbmm { beta, alpha } => {
            ("baddbmm", Home::Everywhere, then(&[format!("beta={}, alpha={}", number(beta), number(alpha))]))
        }
        Op::Matmul => ("matmul", Home::Torch, then(&[])),
        Op::Softmax | Op::Sum => (op.name(), Home::Torch, vec!["-1".into()]),
        Op::Cast { dtype: to } => ("to", Home::Method, vec![dtype(to).into()]),
        Op::Contiguous => ("contiguous", Home::Method, Vec::new()),
        Op::Copy => ("clone", Home::Method, vec!["memory_format=torch.contiguous_format".into()]),
        Op::Silu => ("silu", Home::Functional, Vec::new()),
        Op::Conv2d { padding } => ("conv2d", Home::Functional, then(&[format!("padding={padding}")])),
        Op::Sdpa => ("scaled_dot_product_attention", Home::Functional, then(&[])),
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

pub fn expression(call: &Call, out: &str, args: &[String]) -> Result<String, Failure> {
    let lacks = |what: &str| Failure::Unsupported(format!("torch has no {what}`{}`", call.op.name()));
    let (name, home, rest) = spelling(&call.op, args).ok_or_else(|| lacks(""))?;
    let (first, all, rest) = (&args[0], [&args[..1], &rest].concat().join(", "), rest.join(", "));
    Ok(match (call.form, home) {
        (Form::Out, _) if call.op == Op::Copy => format!("{out}.copy_({first})"),
        (Form::InPlace, _) if call.op == Op::Silu => format!("F.silu({first}, inplace=True)"),
        (Form::Function, Home::Functional) => format!("F.{name}({all})"),
        (Form::Function, Home::Everywhere | Home::Torch) => format!("torch.{name}({all})"),
        (Form::Function | Form::Method, Home::Everywhere | Home::Torch | Home::Method) => {
            format!("{first}.{name}({rest})")
        }
        (Form::InPlace, Home::Everywhere) => format!("{first}.{name}_({rest})"),
        (Form::Out, Home::Everywhere | Home::Torch) => format!("torch.{name}({all}, out={out})"),
        _ => return Err(lacks("such form of ")),
    })
}
