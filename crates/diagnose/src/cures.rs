//! The usual ways round a wrong op, each as other steps that give the same result.

use faultline_program::{Argument, DType, Operator, Step};
use faultline_worker_torch::spelling::statement;

use crate::call::{Call, edit_arguments, short_name};
use crate::input::Tensor;

/// Their first dimension holds items that do not meet.
const BY_ITEMS: [&str; 9] = [
    "convolution",
    "conv2d",
    "conv3d",
    "group_norm",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "upsample_nearest2d",
    "upsample_bilinear2d",
    "linear",
];
const PARTS: usize = 4;

#[derive(Debug, Clone)]
pub struct Cure {
    /// As a control is named.
    pub name: &'static str,
    pub words: String,
    pub call: Call,
    pub on_cpu: bool,
}

fn step(name: &str, args: Vec<Argument>, out: &str) -> Operator {
    let mut operator = Operator::named(name, vec![out.into()]).expect("the name of an operator");
    operator.args = args;
    operator
}

fn tensor(name: &str) -> Argument {
    Argument::Tensor(name.into())
}

/// With each chosen input put through a step first.
fn prepared(call: &Call, is_chosen: impl Fn(&Tensor) -> bool, name: &str, more: &[Argument]) -> Option<Call> {
    let chosen = Vec::from_iter(call.inputs.iter().filter(|own| is_chosen(own)).map(|own| &own.name));
    let mut cured = call.clone();
    let rename = |own: &mut Argument| match own {
        Argument::Tensor(name) if chosen.contains(&&*name) => *name += "_copy",
        _ => {}
    };
    cured.steps.iter_mut().for_each(|step| edit_arguments(step, &rename));
    let copies = chosen.iter().map(|own| step(name, [&[tensor(own)], more].concat(), &format!("{own}_copy")));
    cured.steps.splice(0..0, copies);
    // The copy would take what is written into the argument.
    (!chosen.is_empty() && chosen.iter().all(|own| !call.results.contains(own))).then_some(cured)
}

fn wider(call: &Call, wide: DType) -> Option<Call> {
    let narrow = call.dtype();
    let mut cured = prepared(call, |own| own.dtype == narrow, "Tensor.to", &[Argument::Dtype(wide)])?;
    if let (false, [result]) = (call.is_list, &call.results[..]) {
        cured.steps.push(step("Tensor.to", vec![tensor(result), Argument::Dtype(narrow)], result));
    }
    Some(cured)
}

/// A product in parts of its inner dimension, and others in parts of their first.
fn sliced(call: &Call) -> Option<Call> {
    let ([whole], [result], false) = (&call.steps[..], &call.results[..], call.is_list) else { return None };
    let input = |at: usize| call.inputs.iter().find(|own| whole.args.get(at) == Some(&tensor(&own.name)));
    let (name, shape) = (short_name(whole.name()), input(0)?.shape());
    let is_product =
        ["mm", "bmm", "matmul"].contains(&name) && shape.len() > 1 && input(1)?.shape().len() > 1;
    let (dims, size): (&[i64], _) = match is_product {
        true => (&[-1, -2], *shape.last()?),
        false if BY_ITEMS.contains(&name) && shape.len() > 1 => (&[0], shape[0]),
        false => return None,
    };
    let (mut steps, mut parts) = (Vec::new(), Vec::new());
    for start in (0..size).step_by(size.div_ceil(PARTS).max(1)) {
        let (mut part, len) = (whole.clone(), size.div_ceil(PARTS).min(size - start));
        for (at, &dim) in dims.iter().enumerate() {
            let (own, range) = (format!("slice{at}"), [dim, start as i64, len as i64].map(Argument::Integer));
            steps.push(step("Tensor.narrow", [&whole.args[at..=at], &range].concat(), &own));
            part.args[at] = tensor(&own);
        }
        part.out = vec![format!("part{}", parts.len())];
        parts.push(tensor(&part.out[0]));
        steps.push(part);
    }
    let (count, joined) = (parts.len(), vec![Argument::List(parts)]);
    steps.push(step(if is_product { "torch.stack" } else { "torch.cat" }, joined, result));
    steps.extend(is_product.then(|| step("torch.sum", vec![tensor(result), Argument::Integer(0)], result)));
    (count > 1).then(|| Call { steps, ..call.clone() })
}

fn plain_attention(call: &Call) -> Option<Call> {
    let [fused] = &call.steps[..] else { return None };
    let mut plain = step("aten._scaled_dot_product_attention_math", fused.args.clone(), "result");
    (plain.kwargs, plain.out) = (fused.kwargs.clone(), vec!["result".into(), "weights".into()]);
    // It adds a mask, whatever its dtype.
    let is_its_case = call.inputs.iter().all(|own| own.dtype != DType::Bool);
    (short_name(fused.name()) == "scaled_dot_product_attention" && is_its_case)
        .then(|| Call { steps: vec![plain], ..call.clone() })
}

/// Those that apply, from the least intrusive.
pub fn all(call: &Call, is_on_cpu: bool) -> Vec<Cure> {
    let cure = |name, words: &str, call: Option<Call>| {
        Some(Cure { name, words: words.into(), call: call?, on_cpu: false })
    };
    if call.compiler.is_some() {
        return Vec::from_iter(cure(
            "eager",
            "leave this code uncompiled",
            Some(Call { compiler: None, ..call.clone() }),
        ));
    }
    let wide = match call.dtype() {
        DType::F16 | DType::Bf16 => Some(DType::F32),
        DType::F32 => Some(DType::F64),
        _ => None,
    };
    [
        cure(
            "contiguous",
            "make its inputs contiguous",
            prepared(call, |own| !own.is_plain(), "Tensor.contiguous", &[]),
        ),
        wide.and_then(|wide| cure("wider", &format!("compute it in {wide}"), wider(call, wide))),
        cure("sliced", "compute it in slices", sliced(call)),
        cure("plain-attention", "take torch's plain attention kernel", plain_attention(call)),
        cure("on-the-cpu", "compute it on the CPU", (!is_on_cpu).then(|| call.clone()))
            .map(|cure| Cure { on_cpu: true, ..cure }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

impl Cure {
    /// Python in which `x0`, `x1` and so on are the call's tensors.
    pub fn code(&self) -> String {
        if self.name == "eager" {
            return "function = torch.compiler.disable(function)".into();
        }
        let steps = self.call.steps.iter().map(|own| Step::Operator(own.clone()));
        let lines = steps.filter_map(|step| statement(&step, &mut str::to_owned).ok().flatten());
        let moved =
            self.call.inputs.iter().filter(|_| self.on_cpu).map(|own| format!("{0} = {0}.cpu()", own.name));
        let back = self.on_cpu.then(|| "# Then move the result back to the device.".into());
        Vec::from_iter(moved.chain(lines).chain(back)).join("\n")
    }
}
