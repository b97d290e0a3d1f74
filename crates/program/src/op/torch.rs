//! An op as torch's own call.

use crate::{Form, Op, Sliding};

/// Where torch keeps an op, which decides the forms that it has.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// A function with `out=`, a method and an in-place method.
    Everywhere,
    /// The same without the in-place method.
    Torch,
    /// A function with `out=`, and no method.
    Function,
    /// The same in `torch.linalg`.
    Linalg,
    /// In `torch.nn.functional`, with `out=`.
    Builtin,
    /// There too, without it.
    Functional,
    /// There too, with `inplace=True`.
    Activation,
    Method,
    /// A function and a method, without `out=`.
    Plain,
    /// The same, and they return indices beside the values.
    WithIndices,
    Nowhere,
}

/// The Python expression for a number.
pub fn python_number(value: f64) -> String {
    if value.is_finite() {
        format!("{value:?}")
    } else {
        format!("float(\"{}\")", value.to_string().to_lowercase())
    }
}

/// The dimensions of a reduction.
pub fn over(dims: &[usize]) -> String {
    if dims.is_empty() { "-1".into() } else { format!("{dims:?}") }
}

pub fn index(indices: &[usize], beside: &str) -> String {
    format!("torch.tensor({indices:?}, dtype=torch.long, device={beside}.device)")
}

impl Sliding {
    pub(super) fn in_python(self) -> String {
        let Self { padding, stride, dilation, groups } = self;
        format!("padding={padding}, stride={stride}, dilation={dilation}, groups={groups}")
    }
}

impl Op {
    pub(crate) fn in_torch(&self, form: Form, out: &str, args: &[String]) -> Result<String, String> {
        use Home::*;
        let (name, home, first) = (self.torch_name(), self.facts().home, &args[0]);
        let [tensors, others] = self.torch_arguments(args);
        let all = if others.is_empty() { tensors } else { format!("{tensors}, {others}") };
        let rest =
            || all.strip_prefix(first).expect("a method's tensor comes first").trim_start_matches(", ");
        let module = match home {
            Builtin | Functional | Activation => "F",
            Linalg => "torch.linalg",
            _ => "torch",
        };
        let written = match (form, home) {
            (_, Nowhere) => return Err(format!("torch has no `{}`", self.name())),
            (Form::Out, _) if *self == Op::Copy => format!("{out}.copy_({first})"),
            (Form::Function, Method) | (Form::Method, Everywhere | Torch | Method | Plain | WithIndices) => {
                format!("{first}.{name}({})", rest())
            }
            (Form::Function, _) => format!("{module}.{name}({all})"),
            (Form::InPlace, Activation) => format!("{module}.{name}({all}, inplace=True)"),
            (Form::InPlace, Everywhere) => format!("{first}.{name}_({})", rest()),
            (Form::Out, Everywhere | Torch | Function | Linalg | Builtin) => {
                format!("{module}.{name}({all}, out={out})")
            }
            _ => return Err(format!("torch has no such form of `{}`", self.name())),
        };
        Ok(if home == WithIndices { written + ".values" } else { written })
    }
}
