//! Validation and the memory estimate: one walk over the program with layouts for tensors.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::{Call, DType, Fill, Form, Input, Layout, Op, Program, Step};

const MAX_RANK: usize = 6;
const MAX_ELEMENTS: usize = 1 << 40;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{step}`: {why}")]
pub struct ProgramError {
    pub step: String,
    pub why: String,
}

impl Step {
    pub(crate) fn error(&self, why: String) -> ProgramError {
        ProgramError { step: self.to_string(), why }
    }
}

/// The device memory that a program needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// The most bytes that its tensors take at one time.
    pub tensors: u64,
    /// With the scratch space that its ops certainly need.
    pub least: u64,
    /// With the scratch space of the hungriest honest kernels, such as unfused attention.
    pub most: u64,
}

impl Program {
    /// Validates every step, and estimates the memory of the whole.
    pub fn check(&self) -> Result<Estimate, ProgramError> {
        let mut checker = Checker::default();
        checker.block(&self.steps)?;
        Ok(checker.estimate)
    }
}

/// Counts toward the live bytes for as long as a tensor refers to it.
struct Storage {
    bytes: u64,
    live: Rc<Cell<u64>>,
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.live.set(self.live.get() - self.bytes);
    }
}

#[derive(Clone)]
pub(crate) struct Tensor {
    pub layout: Layout,
    pub dtype: DType,
    _storage: Rc<Storage>,
}

#[derive(Default)]
pub(crate) struct Checker {
    tensors: HashMap<String, Tensor>,
    /// The tensors whose shapes only torch knows. They are no part of the estimate.
    opaque: HashSet<String>,
    streams: HashMap<String, (DType, Fill, Vec<usize>)>,
    live: Rc<Cell<u64>>,
    estimate: Estimate,
}

impl Checker {
    fn block(&mut self, steps: &[Step]) -> Result<(), ProgramError> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    pub fn step(&mut self, step: &Step) -> Result<(), ProgramError> {
        let fail = |why| step.error(why);
        match step {
            Step::Each { input, shapes, steps } => {
                check_loop(step).map_err(fail)?;
                shapes.iter().try_for_each(|shape| {
                    self.input(&input.with_shape(shape)).map_err(fail)?;
                    self.block(steps)
                })
            }
            // The second pass allocates while the first one's results are still alive.
            Step::Repeat { steps, .. } | Step::Bench { steps, .. } => {
                check_loop(step).map_err(fail)?;
                self.block(steps).and_then(|()| self.block(steps))
            }
            Step::Lap { steps, .. } => self.block(steps),
            _ => self.leaf(step).map_err(fail),
        }
    }

    fn leaf(&mut self, step: &Step) -> Result<(), String> {
        if self.is_opaque(step) {
            return self.bind_opaque(step);
        }
        step.results().into_iter().for_each(|name| _ = self.opaque.remove(name));
        match step {
            Step::Input(input) => self.input(input)?,
            Step::Call(call) => self.call(call)?,
            Step::View { out, of, view } => {
                let base = self.get(of)?;
                let layout = base.layout.view(view)?;
                elements(&layout.shape)?;
                self.tensors.insert(out.clone(), Tensor { layout, ..base });
            }
            Step::Free { names } => {
                for name in names {
                    if !self.opaque.remove(name) {
                        self.get(name)?;
                        self.tensors.remove(name);
                    }
                }
            }
            Step::Read { name } | Step::Inspect { name } => drop(self.get(name)?),
            Step::EmptyCache | Step::Sync | Step::Sample { .. } | Step::Operator(_) | Step::Derivative(_) => {
            }
            Step::Each { .. } | Step::Repeat { .. } | Step::Lap { .. } | Step::Bench { .. } => {
                unreachable!("a block is no leaf")
            }
        }
        Ok(())
    }

    fn is_opaque(&self, step: &Step) -> bool {
        let is_other = |dtype: DType| !DType::FLOATS.contains(&dtype);
        match step {
            Step::Operator(_) | Step::Derivative(_) => true,
            _ if step.uses().iter().any(|&name| self.opaque.contains(name)) => true,
            // torch promotes these by rules of its own.
            Step::Call(call) => {
                call.args.iter().any(|arg| self.get(arg).is_ok_and(|arg| is_other(arg.dtype)))
            }
            _ => false,
        }
    }

    fn bind_opaque(&mut self, step: &Step) -> Result<(), String> {
        if let Step::Derivative(derivative) = step {
            derivative.check()?;
        }
        if let Step::Call(call) = step
            && !call.op.arity().contains(&call.args.len())
        {
            return call.op.result_shape(&vec![&[][..]; call.args.len()]).map(drop);
        }
        for name in step.uses().into_iter().filter(|&name| !self.opaque.contains(name)) {
            self.get(name)?;
        }
        // An operator may resize what it writes.
        for name in step.results().into_iter().chain(step.writes()) {
            self.tensors.remove(name);
            self.opaque.insert(name.clone());
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<Tensor, String> {
        if self.opaque.contains(name) {
            return Err(format!("only torch knows the shape of `{name}`; write this step with `call`"));
        }
        self.tensors.get(name).cloned().ok_or_else(|| format!("there is no tensor `{name}` here"))
    }

    fn input(&mut self, input: &Input) -> Result<(), String> {
        // A window depends on the shape, so one stream cannot serve two.
        let shaped = if matches!(input.fill, Fill::Window { .. }) { input.shape.clone() } else { Vec::new() };
        let kind = (input.dtype, input.fill, shaped);
        if input.fill.constant().is_none()
            && *self.streams.entry(input.stream.clone()).or_insert(kind.clone()) != kind
        {
            return Err(format!(
                "`{}` is made with another dtype or fill elsewhere; give it a name of its own",
                input.stream
            ));
        }
        self.allocate(&input.name, &input.shape, input.dtype, (0, 0))
    }

    fn call(&mut self, call: &Call) -> Result<(), String> {
        let args = call.args.iter().map(|name| self.get(name)).collect::<Result<Vec<_>, _>>()?;
        let shapes: Vec<&[usize]> = args.iter().map(|arg| &arg.layout.shape[..]).collect();
        let shape = call.op.result_shape(&shapes)?;
        let first = &args[0];
        if args.iter().any(|arg| arg.dtype != first.dtype) {
            return Err("its tensors differ in dtype: cast them first".into());
        }
        let dtype = call.op.result_dtype(first.dtype);
        if call.form.overwrites() {
            let out = self.get(&call.out)?;
            if call.form == Form::InPlace && call.out != call.args[0] {
                return Err("an in-place op writes its first argument".into());
            }
            if out.layout.shape != shape || out.dtype != dtype {
                return Err(format!("the result is {shape:?} {dtype}, and `{}` is not", call.out));
            }
            if shape.iter().zip(&out.layout.strides).any(|(&size, &stride)| size > 1 && stride == 0) {
                return Err("an expanded view cannot be written".into());
            }
        } else if call.op.is_identity(first.dtype, first.layout.is_contiguous()) {
            self.tensors.insert(call.out.clone(), first.clone());
        } else {
            self.allocate(&call.out, &shape, dtype, scratch(&call.op, &shapes, dtype))?;
        }
        Ok(())
    }

    fn allocate(
        &mut self,
        name: &str,
        shape: &[usize],
        dtype: DType,
        (needed, possible): (u64, u64),
    ) -> Result<(), String> {
        self.opaque.remove(name);
        let bytes = (elements(shape)? * dtype.bytes()) as u64;
        self.live.set(self.live.get() + bytes);
        self.estimate.tensors = self.estimate.tensors.max(self.live.get());
        self.estimate.least = self.estimate.least.max(self.live.get().saturating_add(needed));
        self.estimate.most = self.estimate.most.max(self.live.get().saturating_add(possible));
        let storage = Rc::new(Storage { bytes, live: self.live.clone() });
        self.tensors
            .insert(name.into(), Tensor { layout: Layout::contiguous(shape), dtype, _storage: storage });
        Ok(())
    }
}

fn elements(shape: &[usize]) -> Result<usize, String> {
    let span = shape.iter().try_fold(1_usize, |n, &size| n.checked_mul(size.max(1)));
    if shape.len() > MAX_RANK || span.is_none_or(|span| span > MAX_ELEMENTS) {
        return Err(format!("{shape:?} is past the limit of {MAX_RANK} dimensions and 2^40 elements"));
    }
    Ok(shape.iter().product())
}

/// The scratch bytes that an op certainly needs, and those that it may.
fn scratch(op: &Op, shapes: &[&[usize]], dtype: DType) -> (u64, u64) {
    let size = |factors: &[usize]| factors.iter().fold(1_u64, |n, &factor| n.saturating_mul(factor as u64));
    match (op, shapes) {
        (Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa, &[&[batch, heads, queries, _], k, ..]) => {
            (0, size(&[batch, heads, queries, k[2], 3, 4]))
        }
        (Op::BmmAttention { slice }, &[&[heads, queries, _], k, _]) => {
            let scores = size(&[slice.map_or(heads, |slice| slice.min(heads)), queries, k[1], dtype.bytes()]);
            (scores.saturating_mul(2), scores.saturating_mul(3))
        }
        (_, [x, w, ..]) if op.sliding().is_some() => {
            (0, size(x).saturating_mul(size(&w[2..])).saturating_mul(4))
        }
        _ => (0, size(shapes[0]).saturating_mul(4)),
    }
}

/// The clock decides how often a loop runs, so every pass has to give the same values: nothing
/// that a pass takes from outside may be changed by it.
fn check_loop(step: &Step) -> Result<(), String> {
    let inner = step.flatten();
    let reports = inner.iter().any(|step| matches!(step, Step::Read { .. }));
    match step {
        Step::Repeat { least, most, .. } if *least == 0 || least > most => {
            return Err("needs 1 <= least <= most".into());
        }
        Step::Each { shapes, .. } if shapes.is_empty() => return Err("needs a shape".into()),
        Step::Each { .. } | Step::Bench { .. } if reports => {
            return Err("cannot contain `read`: read after it".into());
        }
        _ => {}
    }
    let mut outside = HashSet::new();
    // For each name bound in this pass, whether its storage is the pass's own.
    let mut own: HashMap<&String, bool> = HashMap::new();
    for step in inner {
        outside.extend(step.uses().into_iter().filter(|name| !own.contains_key(name)));
        let is_own = |name| own.get(name) == Some(&true);
        if let Some(name) = step.writes().into_iter().find(|&name| !is_own(name)) {
            return Err(format!("overwrites `{name}`, which the loop did not make"));
        }
        let fresh = match step {
            Step::Call(Call { op: Op::Cast { .. } | Op::Contiguous, args, .. }) => args.iter().all(is_own),
            Step::View { of, .. } => is_own(of),
            _ => true,
        };
        for name in step.results() {
            if outside.contains(name) {
                return Err(format!("carries `{name}` from one pass to the next"));
            }
            own.insert(name, fresh);
        }
    }
    Ok(())
}
