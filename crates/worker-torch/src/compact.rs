//! A short program as data for `batch.py`, since Python takes longer to compile one than to run it. Only each
//! different call is compiled, once in a batch.

use faultline_program::{Fill, Program, Step, View};
use serde_json::{Value, json};

use crate::spelling::computations::computed;

/// Each step as its kind, the variable that it sets, and what that kind needs. `None` if it has a step of another kind.
pub fn compact(program: &Program) -> Option<String> {
    let (mut reads, tensors) = (0.., ["a", "b", "c", "d", "e"].map(String::from));
    let step = |step: &Step| -> Option<Value> {
        Some(match step {
            Step::Input(own) => match own.fill {
                Fill::Constant { value } => {
                    json!(["full", own.name, own.shape, own.dtype, value.to_string()])
                }
                Fill::Empty => return None,
                fill => match fill.constant() {
                    Some(value) => json!(["full", own.name, own.shape, own.dtype, value.to_string()]),
                    None => json!(["input", own.name, own.shape, own.stream, own.elements()]),
                },
            },
            Step::View { out, of, view } => match view {
                View::Permute { dims } => json!(["permute", out, of, dims, null]),
                View::Expand { shape } => json!(["expand", out, of, shape, null]),
                View::Reshape { shape } => json!(["view", out, of, shape, null]),
                View::Slice { dim, start, len, step: 1 } => {
                    json!(["narrow", out, of, [dim, start, len], null])
                }
                View::Slice { dim, start, len, step } => {
                    json!(["slice", out, of, dim, [start, start + len * step, step]])
                }
                _ => return None,
            },
            Step::Call(call) => {
                let tensors = tensors.get(..step.uses().len())?;
                let function = format!("lambda {}: {}", tensors.join(","), computed(step, tensors).ok()??);
                json!(["call", call.out, function, step.uses(), call.form.overwrites()])
            }
            Step::Read { name } => json!(["read", name, reads.next(), null, null]),
            Step::Free { names } if names.len() == 1 => json!(["free", names[0], null, null, null]),
            _ => return None,
        })
    };
    Some(Value::Array(program.steps.iter().map(step).collect::<Option<_>>()?).to_string())
}
