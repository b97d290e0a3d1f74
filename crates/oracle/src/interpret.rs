//! Runs a program's steps on the host, with the aliasing that frameworks have.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use faultline_program::{Call, DType, HostTensor, Input, Layout, Op, Program, Step};

use crate::dense::Dense;
use crate::extremes;
use crate::kernels;
use crate::origin::Origin;
use crate::real::{Pass, Real};

/// What the ops that made a tensor mean for judging all of it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Past {
    /// The narrowest dtype that its values passed through.
    pub coarsest: DType,
    /// Some of its sums overflow in another order.
    pub fragile: bool,
    /// The size of its last op's results in general; 0 where that depends on the arguments.
    pub usual_size: f64,
}

pub struct Output<T> {
    pub name: String,
    pub dtype: DType,
    pub past: Past,
    pub values: Dense<T>,
    pub origin: Vec<Origin>,
}

struct Storage<T> {
    values: Vec<T>,
    origin: Vec<Origin>,
    past: Past,
}

#[derive(Clone)]
struct Tensor<T> {
    storage: Rc<RefCell<Storage<T>>>,
    layout: Layout,
    dtype: DType,
}

impl<T: Real> Tensor<T> {
    fn new(shape: &[usize], dtype: DType, storage: Storage<T>) -> Self {
        Self { storage: Rc::new(RefCell::new(storage)), layout: Layout::contiguous(shape), dtype }
    }

    fn dense(&self) -> Dense<T> {
        let storage = self.storage.borrow();
        Dense { shape: self.layout.shape.clone(), data: gather(&storage.values, &self.layout) }
    }

    fn origin(&self) -> Vec<Origin> {
        let storage = self.storage.borrow();
        gather(&storage.origin, &self.layout)
    }

    /// Which elements are conventions; empty if none is.
    fn conventions(&self) -> Vec<bool> {
        if !self.storage.borrow().origin.contains(&Origin::Convention) {
            return Vec::new();
        }
        self.origin().into_iter().map(|origin| origin == Origin::Convention).collect()
    }
}

fn gather<T: Copy>(storage: &[T], layout: &Layout) -> Vec<T> {
    match layout.elements() {
        0 => Vec::new(),
        count if layout.is_contiguous() => storage[layout.offset..][..count].to_vec(),
        _ => layout.positions().map(|at| storage[at]).collect(),
    }
}

/// With `jitter`, a seed, each op is as far off as roundings inside it could take it.
pub fn run<T: Real>(
    program: &Program,
    streams: &BTreeMap<String, HostTensor>,
    jitter: Option<u64>,
) -> Vec<Output<T>> {
    let program = program.values_only();
    let mut tensors: HashMap<&String, Tensor<T>> = HashMap::new();
    let mut outputs = Vec::new();
    for step in needed(&program) {
        let made = match step {
            Step::Input(input) => Some(load(input, streams)),
            Step::View { of, view, .. } => {
                let layout = tensors[of].layout.view(view).expect("a checked view");
                Some(Tensor { layout, ..tensors[of].clone() })
            }
            Step::Call(call) => evaluate(call, &tensors, jitter),
            Step::Read { name } => {
                let tensor = &tensors[name];
                let past = tensor.storage.borrow().past;
                outputs.push(Output {
                    name: name.clone(),
                    dtype: tensor.dtype,
                    past,
                    values: tensor.dense(),
                    origin: tensor.origin(),
                });
                None
            }
            Step::Free { names } => {
                tensors.retain(|name, _| !names.contains(name));
                None
            }
            _ => unreachable!("the oracle lacks `{step}`"),
        };
        tensors.extend(step.binds().zip(made));
    }
    outputs
}

/// The steps that a read depends on, of a program that has [`Program::values_only`].
pub fn needed(program: &Program) -> Vec<&Step> {
    let mut wanted: HashSet<&String> = HashSet::new();
    let mut steps: Vec<&Step> = program.steps.iter().collect();
    let mut read_later = false;
    steps.reverse();
    steps.retain(|step| {
        let keep = match step {
            Step::Read { .. } | Step::Free { .. } => true,
            // Any view of the written tensor may be the one that is read.
            Step::Call(call) if call.form.overwrites() => read_later,
            _ => step.binds().is_none_or(|name| wanted.remove(name)),
        };
        read_later |= matches!(step, Step::Read { .. });
        if keep {
            wanted.extend(step.uses());
        }
        keep
    });
    steps.reverse();
    steps
}

fn load<T: Real>(input: &Input, streams: &BTreeMap<String, HostTensor>) -> Tensor<T> {
    let count = input.elements();
    let values = match input.fill.constant() {
        Some(value) => vec![T::of(input.dtype.round(value).into()); count],
        None => {
            streams[&input.stream].first_values(count).into_iter().map(|value| T::of(value.into())).collect()
        }
    };
    Tensor::new(
        &input.shape,
        input.dtype,
        Storage { values, origin: vec![Origin::Input; count], past: Past::default() },
    )
}

fn coarser(a: DType, b: DType) -> DType {
    if a.unit_roundoff() > b.unit_roundoff() { a } else { b }
}

/// The new tensor that the call makes, or `None` where it overwrites one.
fn evaluate<T: Real>(
    call: &Call,
    tensors: &HashMap<&String, Tensor<T>>,
    jitter: Option<u64>,
) -> Option<Tensor<T>> {
    let args: Vec<&Tensor<T>> = call.args.iter().map(|name| &tensors[name]).collect();
    let first = args[0];
    if !call.form.overwrites() && call.op.is_identity(first.dtype, first.layout.is_contiguous()) {
        return Some(first.clone());
    }
    let shapes: Vec<&[usize]> = args.iter().map(|arg| &arg.layout.shape[..]).collect();
    let shape = call.op.result_shape(&shapes).expect("checked shapes");
    let dtype = call.op.result_dtype(first.dtype);
    let mut dense: Vec<Dense<T>> = args.iter().map(|arg| arg.dense()).collect();
    dense.iter_mut().for_each(|arg| T::overflow(&mut arg.data, first.dtype));
    let pasts = || args.iter().map(|arg| arg.storage.borrow().past);
    let normalises = matches!(call.op, Op::LayerNorm { .. } | Op::GroupNorm { .. } | Op::BatchNorm { .. });
    let mut past = Past {
        coarsest: pasts().map(|past| past.coarsest).fold(dtype, coarser),
        fragile: pasts().any(|past| past.fragile),
        usual_size: if normalises { 1.0 } else { 0.0 },
    };
    let mut conventions = Vec::new();
    let mut values = match jitter {
        Some(seed) => crate::jitter::apply(&call.op, dense, &shape, first.dtype, seed),
        None => {
            let mut values = kernels::apply(&call.op, &dense, &shape, first.dtype);
            match T::pass(&dense, &mut values) {
                Pass::Honest(dense, values) => extremes::mend(&call.op, dense, &shape, values),
                Pass::Truth(dense, values) => {
                    let earlier: Vec<_> = args.iter().map(|arg| arg.conventions()).collect();
                    conventions = extremes::conventions(&call.op, dense, &earlier, &shape, values);
                    past.fragile |= extremes::has_fragile_sums(&call.op, dense, &shape, values);
                }
            }
            values
        }
    };
    T::store(&mut values, dtype);
    let is_exact = |origin: &Origin| matches!(origin, Origin::Input | Origin::Copied);
    let mut origin = if matches!(call.op, Op::Contiguous | Op::Copy | Op::Cast { dtype: DType::F32 }) {
        first
            .origin()
            .into_iter()
            .map(|origin| if origin == Origin::Input { Origin::Copied } else { origin })
            .collect()
    } else if call.op.is_indexing() && args.iter().all(|arg| arg.origin().iter().all(is_exact)) {
        vec![Origin::Copied; values.len()]
    } else {
        vec![Origin::Computed; values.len()]
    };
    let marked = origin.iter_mut().zip(conventions).filter(|(_, marked)| *marked);
    marked.for_each(|(origin, _)| *origin = Origin::Convention);
    if !call.form.overwrites() {
        return Some(Tensor::new(&shape, dtype, Storage { values, origin, past }));
    }
    let target = &tensors[&call.out];
    let mut storage = target.storage.borrow_mut();
    past.coarsest = coarser(past.coarsest, storage.past.coarsest);
    past.fragile |= storage.past.fragile;
    storage.past = past;
    for ((at, value), origin) in target.layout.positions().zip(values).zip(origin) {
        (storage.values[at], storage.origin[at]) = (value, origin);
    }
    None
}
