//! A program as the steps of a case file.

use faultline_program::{Call, DType, Fill, Form, Input, Program, Step, View};
use serde_json::json;
use toml_writer::{ToTomlValue, TomlStringBuilder};

/// A TOML array that reads back as `program`, in a case whose dtype is `cell`.
pub fn write_steps(program: &Program, cell: DType) -> String {
    block(&program.steps, cell, 0)
}

fn block(steps: &[Step], cell: DType, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let lines: String =
        steps.iter().map(|own| format!("{indent}  {{ {} }},\n", step(own, cell, depth))).collect();
    format!("[\n{lines}{indent}]")
}

/// JSON's numbers are TOML's too.
fn value(value: impl Into<serde_json::Value>) -> String {
    match value.into() {
        serde_json::Value::Array(items) => {
            format!("[{}]", items.into_iter().map(self::value).collect::<Vec<_>>().join(", "))
        }
        serde_json::Value::String(text) => TomlStringBuilder::new(&text).as_basic().to_toml_value(),
        other => other.to_string(),
    }
}

fn step(step: &Step, cell: DType, depth: usize) -> String {
    let body = || block(step.body(), cell, depth + 1);
    match step {
        Step::Input(input) => {
            format!("input = {}, shape = {:?}{}", value(&*input.name), input.shape, contents(input, cell))
        }
        Step::Call(own) => call(own),
        Step::View { out, of, view } => {
            let out = if out == of { String::new() } else { format!(", out = {}", value(&**out)) };
            let how = match view {
                View::Slice { dim, start, len, step } => {
                    format!("slice = {{ dim = {dim}, start = {start}, len = {len}, step = {step} }}")
                }
                View::Permute { dims } => format!("permute = {dims:?}"),
                View::Expand { shape } => format!("expand = {shape:?}"),
                View::Reshape { shape } => format!("reshape = {shape:?}"),
                _ => unreachable!("case files lack the view {view:?}"),
            };
            format!("view = {}{out}, {how}", value(&**of))
        }
        Step::Free { names } => format!("free = {}", value(names.clone())),
        Step::EmptyCache => "empty_cache = true".into(),
        Step::Sample { mark } => format!("sample = {}", json!(mark)),
        Step::Read { name } => format!("read = {}", value(&**name)),
        Step::Inspect { name } => format!("inspect = {}", value(&**name)),
        Step::Repeat { least, most, .. } if least == most => format!("repeat = {most}, steps = {}", body()),
        Step::Repeat { most, seconds, .. } => {
            format!("repeat = {most}, seconds = {seconds:?}, steps = {}", body())
        }
        Step::Each { input, shapes, .. } => {
            format!(
                "each = {}, shapes = {shapes:?}{}, steps = {}",
                value(&*input.name),
                contents(input, cell),
                body()
            )
        }
        Step::Lap { label, .. } => format!("lap = {}, steps = {}", value(&**label), body()),
        Step::Bench { label, seconds, .. } => {
            format!("bench = {}, seconds = {seconds:?}, steps = {}", value(&**label), body())
        }
        Step::Sync => "sync = true".into(),
        _ => unreachable!("case files lack the step `{step}`"),
    }
}

fn contents(input: &Input, cell: DType) -> String {
    let special = |value: f32| value.to_string().to_lowercase();
    let fill = match input.fill {
        Fill::Normal { mean: 0.0, std: 1.0 } => String::new(),
        Fill::Normal { mean, std } => format!(", mean = {mean:?}, std = {std:?}"),
        Fill::Uniform { low, high } => format!(", fill = \"uniform\", low = {low:?}, high = {high:?}"),
        Fill::Ramp { start, step } => format!(", fill = \"ramp\", start = {start:?}, step = {step:?}"),
        Fill::Window { before, after } => format!(", fill = \"window\", before = {before}, after = {after}"),
        Fill::Spiked { every, with } => {
            format!(", fill = \"spiked\", every = {every}, with = {}", special(with.value()))
        }
        Fill::Constant { value } => format!(", fill = {value:?}"),
        Fill::Empty => ", fill = \"empty\"".into(),
        other => format!(", fill = {}", special(other.constant().expect("a fill that case files have"))),
    };
    if input.dtype == cell { fill } else { format!("{fill}, dtype = \"{}\"", input.dtype) }
}

fn call(call: &Call) -> String {
    let mut text = format!("op = \"{}\", args = {}", call.op.name(), value(call.args.clone()));
    let fields = json!(call.op);
    for key in call.op.parameters().iter().filter(|&&key| !fields[key].is_null()) {
        text += &format!(", {key} = {}", value(fields[key].clone()));
    }
    if call.form != Form::InPlace && call.out != "out" {
        text += &format!(", out = {}", value(&*call.out));
    }
    if call.form != Form::Function {
        text += &format!(", form = {}", json!(call.form).to_string().replace('_', "-"));
    }
    text
}
