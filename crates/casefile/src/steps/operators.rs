//! `call`, `grad` and `jvp`.

use faultline_program::{Argument, Derivative, Operator, Step};

use super::form::dtype;
use super::given::complex;
use crate::node::{Node, Result, Value};

const FORMS: [&str; 6] = ["dtype", "text", "none", "memory_format", "re", "im"];

/// `tensors` are the names that earlier steps have given.
fn argument(node: &Node, tensors: &[String]) -> Result<Argument> {
    Ok(match &node.value {
        Value::Text(name) if tensors.contains(name) => Argument::Tensor(name.clone()),
        Value::Text(text) => Argument::Text(text.clone()),
        Value::Integer(number) => Argument::Integer(*number),
        Value::Number(number) => Argument::Number(*number),
        Value::Flag(flag) => Argument::Flag(*flag),
        Value::List(items) => {
            Argument::List(items.iter().map(|item| argument(item, tensors)).collect::<Result<_>>()?)
        }
        Value::Table(_) => match FORMS.into_iter().find_map(|key| Some((key, node.get(key)?))) {
            Some(("re" | "im", _)) => {
                complex(node).map(|[real, imaginary]| Argument::Complex(real, imaginary))?
            }
            Some((key, own)) => match node.only(&[key]).map(|_| key)? {
                "dtype" => Argument::Dtype(dtype(own)?),
                "text" => Argument::Text(own.text()?),
                "none" if own.flag()? => Argument::None,
                "none" => return own.fail("write true"),
                _ => {
                    let formats =
                        ["contiguous_format", "channels_last", "channels_last_3d", "preserve_format"];
                    Argument::MemoryFormat(
                        own.choice("memory format", &formats.map(|name| (name, name.into())))?,
                    )
                }
            },
            None => return node.only(&FORMS)?.fail("an empty table is no argument; None is { none = true }"),
        },
    })
}

fn out(node: &Node, default: Vec<String>) -> Result<Vec<String>> {
    let names = node.each("out", Node::text)?;
    match (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
        Some(twice) => {
            node.fail(format!("`out` has `{}` twice; give each result a name of its own", names[twice]))
        }
        None => Ok(if names.is_empty() { default } else { names }),
    }
}

pub fn call(node: &Node, tensors: &[String]) -> Result<Step> {
    let name = node.only(&["call", "args", "kwargs", "out"])?.need("call")?;
    let mut operator =
        Operator::named(&name.text()?, out(node, vec!["out".into()])?).or_else(|why| name.fail(why))?;
    operator.args = node.each("args", |own| argument(own, tensors))?;
    for (key, own) in node.get("kwargs").map(Node::entries).transpose()?.unwrap_or_default() {
        if key.starts_with(|c: char| c.is_ascii_digit())
            || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            || key.is_empty()
        {
            return own.fail(format!("`{key}` cannot be an argument's name"));
        }
        if key == "device" {
            return own.fail("every step runs on the backend's device; leave `device` out");
        }
        operator.kwargs.insert(key.clone(), argument(own, tensors)?);
    }
    operator.line = Some(name.line);
    Ok(Step::Operator(operator))
}

/// `kind` is `grad` or `jvp`.
pub fn derivative(node: &Node, kind: &str) -> Result<Step> {
    let (forward, direction) = if kind == "jvp" { (true, "tangent") } else { (false, "cotangent") };
    let result = node.only(&[kind, "of", "out", direction])?.need(kind)?.text()?;
    let of = node.need("of").and_then(|_| node.each("of", Node::text))?;
    let usual =
        if forward { vec![format!("d{result}")] } else { of.iter().map(|name| format!("d{name}")).collect() };
    let mut derivative = Derivative::new(forward, result, of, out(node, usual)?);
    (derivative.directions, derivative.line) = (node.each(direction, Node::text)?, Some(node.line));
    Ok(Step::Derivative(derivative))
}
