//! Runs a program's steps on the host, with the aliasing that frameworks have.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use faultline_program::{Call, DType, HostTensor, Input, Layout, Op, Program, Step};

use crate::kernels::{self, Dense};
use crate::real::Real;

/// Where an element's value came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// It is an input's own, never written.
    Input,
    /// It was copied from an input, so it has to be exact too.
    Copied,
    Computed,
}

pub struct Output<T> {
    pub name: String,
    pub dtype: DType,
    pub coarsest: DType,
    pub values: Dense<T>,
    pub origin: Vec<Origin>,
}

struct Storage<T> {
    values: Vec<T>,
    origin: Vec<Origin>,
    coarsest: DType,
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
    let mut tensors: HashMap<&String, Tensor<T>> = HashMap::new();
    let mut outputs = Vec::new();
    for step in needed(program) {
        let made = match step {
            Step::Input(input) => Some(load(input, streams)),
            Step::Each { input, shapes, .. } => {
                shapes.last().map(|shape| load(&input.with_shape(shape), streams))
            }
            Step::View { of, view, .. } => {
                let layout = tensors[of].layout.view(view).expect("a checked view");
                Some(Tensor { layout, ..tensors[of].clone() })
            }
            Step::Call(call) => evaluate(call, &tensors, jitter),
            Step::Read { name } => {
                let tensor = &tensors[name];
                let coarsest = tensor.storage.borrow().coarsest;
                outputs.push(Output {
                    name: name.clone(),
                    dtype: tensor.dtype,
                    coarsest,
                    values: tensor.dense(),
                    origin: tensor.origin(),
                });
                None
            }
            Step::Free { names } => {
                tensors.retain(|name, _| !names.contains(name));
                None
            }
            _ => None,
        };
        tensors.extend(step.binds().zip(made));
    }
    outputs
}

/// The steps that a read depends on. A loop's passes are all alike, so its last stands for all.
pub fn needed(program: &Program) -> Vec<&Step> {
    let mut wanted: HashSet<&String> = HashSet::new();
    let mut steps: Vec<&Step> = program.flatten().collect();
    let mut read_later = false;
    steps.reverse();
    steps.retain(|step| {
        let keep = match step {
            Step::Read { .. } | Step::Free { .. } => true,
            // Any view of the written tensor may be the one that is read.
            Step::Call(call) if call.form.overwrites() => read_later,
            _ => step.binds().is_some_and(|name| wanted.remove(name)),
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
        Storage { values, origin: vec![Origin::Input; count], coarsest: DType::F32 },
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
    let dense: Vec<Dense<T>> = args.iter().map(|arg| arg.dense()).collect();
    let mut values = match jitter {
        Some(seed) => crate::jitter::apply(&call.op, dense, &shape, first.dtype, seed),
        None => kernels::apply(&call.op, &dense, &shape, first.dtype),
    };
    T::store(&mut values, dtype);
    let origin = if matches!(call.op, Op::Contiguous | Op::Copy | Op::Cast { dtype: DType::F32 }) {
        first
            .origin()
            .into_iter()
            .map(|origin| if origin == Origin::Input { Origin::Copied } else { origin })
            .collect()
    } else if call.op.is_indexing() && args.iter().all(|arg| !arg.origin().contains(&Origin::Computed)) {
        vec![Origin::Copied; values.len()]
    } else {
        vec![Origin::Computed; values.len()]
    };
    let coarsest = args.iter().map(|arg| arg.storage.borrow().coarsest).fold(dtype, coarser);
    if !call.form.overwrites() {
        return Some(Tensor::new(&shape, dtype, Storage { values, origin, coarsest }));
    }
    let target = &tensors[&call.out];
    let mut storage = target.storage.borrow_mut();
    storage.coarsest = coarser(storage.coarsest, coarsest);
    for ((at, value), origin) in target.layout.positions().zip(values).zip(origin) {
        (storage.values[at], storage.origin[at]) = (value, origin);
    }
    None
}
