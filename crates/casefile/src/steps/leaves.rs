//! Inputs, views and calls.

use std::path::Path;

use faultline_program::{Call, DType, Fill, Form, HostTensor, Input, Layout, Op, Special, Step, View};
use faultline_record::UnknownName;
use serde_json::{Value, json};

use super::form::{dtype, shape};
use super::given;
use crate::node::{self, Node, Result, fold};

/// `others` are the keys that the step has besides those of its fill.
pub fn fill(node: &Node, others: &[&str]) -> Result<Fill> {
    let only = |own: &[&str]| node.only(&[others, own, &["fill"]].concat());
    let number = |key, default| Ok::<_, node::Fault>(node.maybe(key, Node::number)?.unwrap_or(default));
    let fills = ["normal", "uniform", "ones", "zeros", "nan", "empty", "ramp", "window", "spiked"]
        .map(|name| (name, name));
    let name = match node.get("fill").map(|fill| (fill, &fill.value)) {
        None => "normal",
        Some((_, &node::Value::Number(value))) if value.is_nan() => "nan",
        Some((_, &node::Value::Number(value))) if value.is_infinite() => {
            return only(&[]).map(|_| Fill::Infinite { negative: value < 0.0 });
        }
        Some((fill, node::Value::Number(_) | node::Value::Integer(_))) => {
            return Ok(Fill::Constant { value: only(&[]).and_then(|_| fill.number())? });
        }
        Some((fill, node::Value::Text(text))) if text.parse::<f64>().is_ok_and(|value| !value.is_nan()) => {
            return fill.fail("write a number without quotes");
        }
        Some((fill, _)) => fill.choice("fill", &fills)?,
    };
    Ok(match name {
        "normal" => Fill::Normal {
            mean: only(&["mean", "std"]).and_then(|_| number("mean", 0.0))?,
            std: number("std", 1.0)?,
        },
        "uniform" => Fill::Uniform {
            low: only(&["low", "high"]).and_then(|_| number("low", 0.0))?,
            high: number("high", 1.0)?,
        },
        "ramp" => Fill::Ramp {
            start: only(&["start", "step"]).and_then(|_| number("start", 0.0))?,
            step: number("step", 1.0)?,
        },
        "window" => Fill::Window {
            before: only(&["before", "after"])?.need("before")?.size()?,
            after: node.maybe("after", Node::size)?.unwrap_or(0),
        },
        "spiked" => {
            let (every, with) = (only(&["every", "with"])?.need("every")?, node.need("with")?);
            let with = match with.value {
                node::Value::Number(f64::INFINITY) => Special::Infinity,
                node::Value::Number(f64::NEG_INFINITY) => Special::MinusInfinity,
                node::Value::Number(value) if value.is_nan() => Special::Nan,
                _ => return with.fail("write nan, inf or -inf, without quotes"),
            };
            match every.size()? {
                0 => return every.fail("write a whole number above 0"),
                every => Fill::Spiked { every, with },
            }
        }
        "ones" => only(&[]).map(|_| Fill::ONES)?,
        "zeros" => only(&[]).map(|_| Fill::ZEROS)?,
        "nan" => only(&[]).map(|_| Fill::Nan)?,
        _ => only(&[]).map(|_| Fill::Empty)?,
    })
}

/// The input, and the view that gives it its `layout` if it has one.
pub fn input(node: &Node, cell: DType, folder: &Path) -> Result<Vec<Step>> {
    let name = node.need("input")?.text()?;
    let input = if node.get("values").is_some() {
        given::values(node, &name, cell)?
    } else if node.get("file").is_some() {
        given::file(node, &name, cell, folder)?
    } else {
        let fill = fill(node, &["input", "shape", "dtype", "layout", "values", "file"])?;
        let dtype = node.maybe("dtype", dtype)?.unwrap_or(cell);
        holds(node, dtype, fill)?;
        Input::new(&name, &shape(node.need("shape")?)?, dtype, fill)
    };
    node.get("layout").map_or(Ok(vec![Step::Input(input.clone())]), |layout| laid_out(layout, input))
}

pub fn holds(node: &Node, dtype: DType, fill: Fill) -> Result<()> {
    let fits = match fill {
        Fill::Constant { value } => dtype.nearest(value) == value && value.abs() <= 2_f64.powi(53),
        Fill::Nan | Fill::Infinite { .. } | Fill::Window { .. } | Fill::Spiked { .. } => false,
        _ => true,
    };
    if fits || !dtype.is_exact() {
        Ok(())
    } else {
        node.fail(format!("{dtype} cannot hold this fill exactly; use `values`"))
    }
}

fn laid_out(layout: &Node, input: Input) -> Result<Vec<Step>> {
    let names = ["contiguous", "channels-last", "transposed"].map(|name| (name, name));
    // The dimensions, in the order in which they lie in memory.
    let order: Vec<usize> = match (layout.choice("layout", &names)?, input.shape.len()) {
        ("contiguous", _) => return Ok(vec![Step::Input(input)]),
        ("channels-last", rank @ 3..) => [0].into_iter().chain(2..rank).chain([1]).collect(),
        ("transposed", rank @ 2..) => (0..rank - 2).chain([rank - 1, rank - 2]).collect(),
        (name, rank) => return layout.fail(format!("a tensor of {rank} dimensions cannot be {name}")),
    };
    let stored =
        Layout::contiguous(&input.shape).view(&View::permute(&order)).or_else(|why| layout.fail(why))?;
    let made = match input.fill {
        // Their values depend on their places.
        Fill::Given | Fill::Ramp { .. } | Fill::Window { .. } => {
            let (flat, size) = (input.values(0), input.dtype.bytes());
            let bytes = stored.positions().flat_map(|at| &flat.bytes[at * size..][..size]).copied().collect();
            let file = input.given.as_ref().and_then(|given| given.file.clone());
            Input::of_values(&input.name, HostTensor { shape: stored.shape, bytes, ..flat }, file)
        }
        _ => input.with_shape(&stored.shape),
    };
    let dims = (0..order.len()).filter_map(|dim| order.iter().position(|&own| own == dim)).collect();
    Ok(vec![
        Step::Input(made),
        Step::View { out: input.name.clone(), of: input.name, view: View::Permute { dims } },
    ])
}

pub fn view(node: &Node) -> Result<Step> {
    node.only(&["view", "out", "permute", "expand", "reshape", "slice"])?;
    let slice = |slice: &Node| {
        let part = |key, default| {
            Ok::<_, node::Fault>(
                slice.only(&["dim", "start", "len", "step"])?.maybe(key, Node::size)?.unwrap_or(default),
            )
        };
        Ok(View::Slice {
            start: part("start", 0)?,
            step: part("step", 1)?,
            dim: slice.need("dim")?.size()?,
            len: slice.need("len")?.size()?,
        })
    };
    let views = [
        node.maybe("permute", |dims| Ok(View::Permute { dims: dims.sizes()? }))?,
        node.maybe("expand", |to| Ok(View::Expand { shape: shape(to)? }))?,
        node.maybe("reshape", |to| Ok(View::Reshape { shape: shape(to)? }))?,
        node.maybe("slice", slice)?,
    ];
    let of = node.need("view")?.text()?;
    match &views.into_iter().flatten().collect::<Vec<_>>()[..] {
        [view] => Ok(Step::View {
            out: node.maybe("out", Node::text)?.unwrap_or(of.clone()),
            of,
            view: view.clone(),
        }),
        _ => node.fail("a view takes one of permute, slice, expand and reshape"),
    }
}

/// The op that a name means, with its default parameters. Some follow from the count of tensors.
fn template(name: &Node, tensors: usize) -> Result<Op> {
    let written = fold(&name.text()?);
    let plain = written.rsplit('.').next().unwrap_or_default();
    let plain = match (plain, tensors) {
        ("sdpa" | "scaled_dot_product_attention", 4) => "masked_sdpa",
        ("scaled_dot_product_attention", _) => "sdpa",
        ("bmm" | "mm", _) => "matmul",
        ("clone", _) => "copy",
        ("to", _) => "cast",
        ("vector_norm", _) => "norm",
        _ => plain,
    };
    let all = Op::all();
    match all.iter().find(|op| op.name() == plain) {
        Some(Op::Lerp { .. }) if tensors == 3 => Ok(Op::Lerp { weight: None }),
        Some(&Op::LayerNorm { eps, .. }) => Ok(Op::LayerNorm { eps, weight: tensors > 1, bias: tensors > 2 }),
        Some(op) => Ok(op.clone()),
        None => name.fail(format!(
            "{}. Any other of torch's operators is written with `call`",
            UnknownName::new("op", &name.text()?, all.iter().map(Op::name))
        )),
    }
}

pub fn call(node: &Node) -> Result<Step> {
    let args = node.each("args", Node::text)?;
    let template = template(node.need("op")?, args.len())?;
    let (mut op, parameters) = (json!(template), template.parameters());
    node.only(&[&["op", "args", "out", "form"], parameters].concat())?;
    for (&key, given) in parameters.iter().filter_map(|key| Some((key, node.get(key)?))) {
        op[key] = match key {
            "dtype" => json!(dtype(given)?),
            "dims" | "size" | "indices" | "pad" => json!(given.sizes()?),
            _ if matches!(given.value, node::Value::Integer(1..)) => json!(given.size()?),
            _ => given.json()?,
        };
        serde_json::from_value::<Op>(Value::clone(&op))
            .map_err(|cause| (given.line, format!("`{key}` cannot be that: {cause}")))?;
    }
    let op = serde_json::from_value(op).map_err(|cause| (node.line, cause.to_string()))?;
    let forms = [
        ("function", Form::Function),
        ("method", Form::Method),
        ("in-place", Form::InPlace),
        ("inplace", Form::InPlace),
        ("out", Form::Out),
    ];
    let form = node.maybe("form", |form| form.choice("form", &forms))?.unwrap_or(Form::Function);
    let Some(first) = args.first() else { return node.fail("`args` is missing here: name the op's tensors") };
    let out = node.maybe("out", Node::text)?.unwrap_or(if form == Form::InPlace {
        first.clone()
    } else {
        "out".into()
    });
    Ok(Step::Call(Call::new(out, op, args, form)))
}
