//! A call that the program made, or the graph of one of its compiled regions.

use std::collections::BTreeMap;
use std::path::Path;

use faultline_program::{Argument, DType, Operator, Program, Step};
use serde::Deserialize;

use crate::input::Tensor;
use crate::spool::Place;

#[derive(Debug, Deserialize)]
struct Laid {
    name: String,
    strides: Vec<usize>,
    offset: usize,
}

#[derive(Debug, Deserialize)]
struct Op {
    op: String,
    args: Vec<Argument>,
    kwargs: BTreeMap<String, Argument>,
    out: Vec<String>,
    #[serde(default)]
    is_list: bool,
}

/// As the tracer writes it.
#[derive(Debug, Deserialize)]
pub struct Recorded {
    #[serde(flatten)]
    pub place: Place,
    pub title: String,
    pub device: String,
    /// It is a custom function's backward.
    #[serde(default)]
    pub is_custom: bool,
    inputs: Vec<Laid>,
    steps: Vec<Op>,
    #[serde(default)]
    results: Vec<String>,
    compiler: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub inputs: Vec<Tensor>,
    pub steps: Vec<Operator>,
    pub results: Vec<String>,
    /// Its last step gives several tensors.
    pub is_list: bool,
    pub compiler: Option<String>,
}

impl Recorded {
    pub fn read(folder: &Path, name: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(format!("{name}.call"))).ok()?).ok()
    }

    pub fn call(&self, folder: &Path, name: &str) -> Result<Call, String> {
        let saved = faultline_protocol::tensors::load(&folder.join(format!("{name}.inputs")));
        let mut values = saved.map_err(|cause| cause.to_string())?;
        let input =
            |own: &Laid| Some(Tensor::new(&own.name, values.remove(&own.name)?, &own.strides, own.offset));
        let step = |own: &Op| {
            let out = if own.out.is_empty() { vec!["result".into()] } else { own.out.clone() };
            let mut operator = Operator::named(&own.op, out)?;
            (operator.args, operator.kwargs) = (own.args.clone(), own.kwargs.clone());
            Ok(operator)
        };
        Ok(Call {
            inputs: self.inputs.iter().map(input).collect::<Option<_>>().ok_or("an input was not saved")?,
            steps: self.steps.iter().map(step).collect::<Result<_, String>>()?,
            results: self.results.clone(),
            is_list: self.steps.last().is_some_and(|own| own.is_list),
            // A function of the program's own has no name that another process knows.
            compiler: self
                .compiler
                .as_ref()
                .map(|name| if name.is_empty() { "inductor".into() } else { name.clone() }),
        })
    }
}

/// `group_norm` for `torch.ops.aten.native_group_norm.default`, as for `torch.nn.functional.group_norm`.
pub fn short_name(name: &str) -> &str {
    let overload = name.strip_prefix("torch.ops.").and_then(|rest| rest.split('.').nth(1));
    let last = overload.or(name.rsplit('.').next()).unwrap_or(name).trim_matches('_');
    last.strip_prefix("native_").unwrap_or(last)
}

/// Changes each argument that is no list.
pub fn edit_arguments(operator: &mut Operator, change: &impl Fn(&mut Argument)) {
    fn edit(argument: &mut Argument, change: &impl Fn(&mut Argument)) {
        match argument {
            Argument::List(items) => items.iter_mut().for_each(|item| edit(item, change)),
            other => change(other),
        }
    }
    operator.args.iter_mut().chain(operator.kwargs.values_mut()).for_each(|own| edit(own, change));
}

impl Call {
    /// That of its first input with a fraction.
    pub fn dtype(&self) -> DType {
        let mut dtypes = self.inputs.iter().map(|input| input.dtype);
        dtypes.clone().find(|dtype| !dtype.is_exact()).or(dtypes.next()).unwrap_or(DType::F32)
    }

    /// With `is_timed`, all its steps are timed after the reads.
    pub fn program(&self, file: &Path, is_timed: bool) -> Program {
        let work = Vec::from_iter(self.steps.iter().cloned().map(Step::Operator));
        let timed = is_timed.then(|| Step::Bench { label: "call".into(), seconds: 0.2, steps: work.clone() });
        let reads = self.results.iter().map(|name| Step::Read { name: name.clone() });
        let inputs = self.inputs.iter().flat_map(|input| input.steps(file));
        Program { steps: inputs.chain(work).chain(reads).chain(timed).collect() }
    }
}
