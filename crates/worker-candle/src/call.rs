//! A call by the table of ops: made, or written as Rust.

use candle_core::Tensor;
use faultline_program::{Call, Op};
use faultline_protocol::Failure;

use crate::ops::{OVERWRITING, RETURNING};
use crate::table::{Stopped, Table, substituted};

/// The source of a module with the function `attend`, which the Rust for attention calls.
pub const ATTEND_SOURCE: &str = include_str!("attend.rs");

fn table(call: &Call) -> Table {
    if call.form.overwrites() { OVERWRITING } else { RETURNING }
}

fn lacking(call: &Call) -> String {
    match &call.op {
        Op::LayerNorm { weight: false, .. } => "candle's layer norm needs a weight".into(),
        op if call.form.overwrites() => format!("candle has no `{}` that writes into a tensor", op.name()),
        op => format!("candle has no such `{}` on this device", op.name()),
    }
}

pub fn make(call: &Call, args: &[&Tensor], target: Option<&Tensor>) -> Result<Tensor, Failure> {
    (table(call).call)(&call.op, args, target.unwrap_or(args[0])).map_err(|stopped| match stopped {
        Stopped::Unsupported(why) => Failure::Unsupported(why.map_or_else(|| lacking(call), Into::into)),
        Stopped::Failed(error) => crate::failure(error),
    })
}

/// The Rust that makes a call as the worker does, and the conditions without which the worker refuses it.
/// `out` and `args` are the variables of its tensors.
pub fn in_rust(call: &Call, out: &str, args: &[String]) -> Result<(String, Vec<String>), String> {
    let mut text = (table(call).text)(&call.op, args.len()).ok_or_else(|| lacking(call))?;
    let tensors = ["x", "y", "z"].into_iter().zip(args.iter().map(String::as_str)).chain([("out", out)]);
    text.parameters.extend(tensors.map(|(name, variable)| (name, format!("&{variable}"))));
    let written = |code: &&str| substituted(code, &text.parameters);
    Ok((written(&text.call), text.needs.iter().map(written).collect()))
}

#[cfg(test)]
mod tests {
    use faultline_program::Form;

    use super::*;

    #[test]
    fn the_text_has_the_tensors_the_parameters_and_the_guards() {
        let written = |op, form| {
            let args = ["y".to_owned(), "dim".to_owned()];
            in_rust(&Call::new("o".into(), op, args.to_vec(), form), "o", &args)
                .map(|(call, needs)| [vec![call], needs].concat().join(" | "))
        };
        for (op, text) in [
            (Op::Cat { dim: 1 }, "Tensor::cat(&[&y, &dim], 1)?"),
            (Op::Clamp { min: f64::NEG_INFINITY, max: 1.0 }, "y.clamp(-f64::INFINITY, 1.0)?"),
            (Op::Amax { dims: vec![2] }, "y.max(2)?"),
            (Op::Linear, "Linear::new(dim.clone(), None).forward(&y)? | y.rank() > 1"),
        ] {
            assert_eq!(written(op, Form::Function).unwrap(), text);
        }
        assert!(written(Op::Copy, Form::Out).unwrap().ends_with("| o.is_contiguous() && y.is_contiguous()"));
        assert!(written(Op::Add, Form::InPlace).unwrap_err().contains("that writes into a tensor"));
    }
}
