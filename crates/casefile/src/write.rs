//! A program as the steps of a case file.

use faultline_program::{Argument, Call, DType, Fill, Form, Given, Input, Program, Step, View};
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
        Step::Input(Input { name, dtype, given: Some(Given { file: Some(file), .. }), .. })
            if file.is_relative() =>
        {
            format!(
                "input = {0}, file = {1}, tensor = {0}, dtype = \"{dtype}\"",
                value(&**name),
                value(file.to_string_lossy())
            )
        }
        Step::Input(input @ Input { given: Some(given), .. }) => {
            let (name, tensor) = (value(&*input.name), &given.tensor);
            let items: Vec<String> = match tensor.to_i64() {
                Some(whole) => whole.iter().map(i64::to_string).collect(),
                None if input.dtype.is_complex() => tensor
                    .to_f64()
                    .chunks(2)
                    .map(|own| argument(&Argument::Complex(own[0], own[1])))
                    .collect(),
                None => tensor.to_f64().into_iter().map(number).collect(),
            };
            // Values are repeated until they fill the shape.
            let repeats = |period: &usize| {
                items.len() > 64
                    && items.len().is_multiple_of(*period)
                    && items[*period..].iter().zip(&items).all(|(a, b)| a == b)
            };
            let period = (1..items.len().min(4096)).find(repeats).unwrap_or(items.len());
            format!(
                "input = {name}, values = [{}], shape = {:?}, dtype = \"{}\"",
                items[..period].join(", "),
                input.shape,
                input.dtype
            )
        }
        Step::Operator(own) => {
            let named: Vec<String> =
                own.kwargs.iter().map(|(key, own)| format!("{key} = {}", argument(own))).collect();
            let kwargs = if named.is_empty() {
                String::new()
            } else {
                format!(", kwargs = {{ {} }}", named.join(", "))
            };
            let args = argument(&Argument::List(own.args.clone()));
            format!("call = {}, args = {args}{kwargs}, out = {}", value(own.name()), value(own.out.clone()))
        }
        Step::Derivative(own) => {
            let (kind, direction) = if own.forward { ("jvp", "tangent") } else { ("grad", "cotangent") };
            let [of, directions, out] =
                [&own.of, &own.directions, &own.out].map(|names| value(names.clone()));
            format!("{kind} = {}, of = {of}, {direction} = {directions}, out = {out}", value(&*own.result))
        }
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

fn number(value: f64) -> String {
    format!("{value:?}").to_lowercase()
}

fn argument(own: &Argument) -> String {
    match own {
        Argument::Tensor(name) => value(&**name),
        Argument::Integer(whole) => whole.to_string(),
        Argument::Number(real) => number(*real),
        Argument::Complex(real, imaginary) => {
            format!("{{ re = {}, im = {} }}", number(*real), number(*imaginary))
        }
        Argument::Flag(flag) => flag.to_string(),
        Argument::Text(text) => format!("{{ text = {} }}", value(&**text)),
        Argument::Dtype(dtype) => format!("{{ dtype = \"{dtype}\" }}"),
        Argument::MemoryFormat(name) => format!("{{ memory_format = {} }}", value(&**name)),
        Argument::None => "{ none = true }".into(),
        Argument::List(items) => format!("[{}]", items.iter().map(argument).collect::<Vec<_>>().join(", ")),
        _ => unreachable!("case files lack the argument {own:?}"),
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
