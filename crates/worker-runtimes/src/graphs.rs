//! Cuts a program into graphs. A graph ends where a tensor is read, timed or sampled, and gives out only what other
//! steps use, so that the runtime may fuse the rest.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use faultline_program::{Call, DType, Form, Input, Layout, Op, Program, Step, View};
use faultline_worker_torch::spelling::{Compiled, Variables};

use crate::value::Value;

/// Writes one graph.
pub trait Spelling: Default {
    /// Whether weights are a part of a graph, so that the runtime can lay them out once, as it does a real model's.
    const HOLDS_WEIGHTS: bool = false;

    /// The error says what the language lacks.
    fn call(&mut self, op: &Op, args: &[Value], out: &Value) -> Result<(), String>;

    fn view(&mut self, view: &View, of: &Value, out: &Value) -> Result<(), String>;

    /// `out` is `whole` with `part` in the place of its elements from `start` on, along `dim`.
    fn paste(&mut self, whole: &Value, part: &Value, at: (usize, usize), out: &Value) -> Result<(), String>;

    /// Python that sets the variable `GRAPH`. `widest` is of all its tensors.
    fn define(self, ends: [&[Value]; 2], weights: &[(Value, Input)], widest: DType) -> String;
}

const NO_WRITES: &str = "this runtime has no in-place or out= forms";

#[derive(Debug, Clone)]
struct Tensor {
    value: Value,
    /// Tensors of one number share their memory in the program.
    storage: usize,
    /// The tensor of which it is a plain slice, with the dimension and the start.
    slice_of: Option<(String, (usize, usize))>,
    /// The seeded input that it is, if the program never frees that.
    lasting: Option<Input>,
}

struct Cutter<'a, 'v> {
    program: &'a Program,
    variables: &'a mut Variables<'v>,
    tensors: HashMap<String, Tensor>,
    /// The tensors that have a variable in Python.
    held: BTreeSet<String>,
    /// The place of the next step among the flattened ones.
    next: usize,
    storages: usize,
    known: Vec<String>,
    compiled: Compiled,
}

/// A graph that is being written.
#[derive(Default)]
struct Open<S> {
    spelling: S,
    inputs: Vec<(String, Value)>,
    weights: Vec<(Value, Input)>,
    /// The tensors that it has taken or made, under their names in the program.
    values: HashMap<String, Value>,
    made: Vec<String>,
    /// Those that a later step of it has used.
    consumed: HashSet<String>,
    count: usize,
    dtypes: Vec<DType>,
}

fn computes(step: &Step) -> bool {
    matches!(step, Step::Call(_) | Step::View { .. })
}

/// How many of these steps the graph takes that starts with the first.
fn extent(steps: &[Step]) -> usize {
    let (mut touched, mut end) = (HashSet::new(), 0);
    for (at, step) in steps.iter().enumerate() {
        match step {
            Step::Free { names } => {
                touched.extend(names);
                end += usize::from(end == at);
            }
            Step::Input(input) if touched.insert(&input.name) => {}
            _ if computes(step) => {
                touched.extend(step.uses().into_iter().chain(step.results()));
                end = at + 1;
            }
            _ => break,
        }
    }
    end
}

pub fn of<S: Spelling>(program: &Program, variables: &mut Variables<'_>) -> Result<Compiled, String> {
    let mut cutter = Cutter {
        program,
        variables,
        tensors: HashMap::new(),
        held: BTreeSet::new(),
        next: 0,
        storages: 0,
        known: Vec::new(),
        compiled: Compiled::default(),
    };
    cutter.block::<S>(&program.steps).map(|()| cutter.compiled)
}

impl<S: Spelling> Open<S> {
    fn fresh(&mut self, name: &str, like: Value) -> Value {
        let plain: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        self.count += 1;
        self.dtypes.push(like.dtype);
        let start = if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "t" };
        let value = Value { name: format!("{start}{plain}_{}", self.count), ..like };
        self.values.insert(name.into(), value.clone());
        value
    }

    fn take(&mut self, name: &str, tensor: &Tensor) -> Value {
        self.consumed.insert(name.into());
        self.values.get(name).cloned().unwrap_or_else(|| {
            let value = self.fresh(name, tensor.value.clone());
            self.inputs.push((name.into(), value.clone()));
            value
        })
    }

    fn make(&mut self, name: &str, like: Value) -> Value {
        self.consumed.remove(name);
        self.made.retain(|own| own != name);
        self.made.push(name.into());
        self.fresh(name, like)
    }
}

impl Cutter<'_, '_> {
    fn block<S: Spelling>(&mut self, mut steps: &[Step]) -> Result<(), String> {
        while let Some(step) = steps.first() {
            if computes(step) {
                let (graph, rest) = steps.split_at(extent(steps));
                self.graph::<S>(graph)?;
                steps = rest;
                continue;
            }
            match step {
                Step::Input(input) => self.plain_input(input),
                Step::Each { input, steps, .. } => _ = self.input(input, self.shapes_of_loops(input, steps)),
                Step::Free { names } => {
                    names.iter().for_each(|name| _ = self.tensors.remove(name));
                    let dropped = self.drop_the_dead();
                    self.compiled.statements.insert(self.next, dropped.unwrap_or("pass".into()));
                }
                Step::Read { name } | Step::Inspect { name } => _ = self.get(name)?,
                _ => {}
            }
            self.next += 1;
            self.block::<S>(step.body())?;
            steps = &steps[1..];
        }
        Ok(())
    }

    /// Loops of the same work share one graph, whose sizes are left open where they change.
    fn shapes_of_loops(&self, input: &Input, body: &[Step]) -> Rc<[Vec<usize>]> {
        let alike = self.program.flatten().filter_map(|step| match step {
            Step::Each { input: own, shapes, steps } if own.name == input.name && steps == body => {
                Some(shapes)
            }
            _ => None,
        });
        alike.flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn bind(&mut self, name: &str, value: Value, storage: Option<usize>) -> &mut Tensor {
        self.storages += 1;
        // A slice of the tensor that had this name is none of the new one.
        self.tensors.values_mut().for_each(|own| _ = own.slice_of.take_if(|(whole, _)| whole == name));
        let tensor =
            Tensor { value, storage: storage.unwrap_or(self.storages), slice_of: None, lasting: None };
        self.tensors.entry(name.into()).insert_entry(tensor).into_mut()
    }

    fn input(&mut self, input: &Input, shapes: Rc<[Vec<usize>]>) -> &mut Tensor {
        self.held.insert(input.name.clone());
        self.bind(&input.name, Value { name: String::new(), dtype: input.dtype, shapes }, None)
    }

    fn plain_input(&mut self, input: &Input) {
        let frees = |step: &Step| matches!(step, Step::Free { names } if names.contains(&input.name));
        let lasts = input.fill.constant().is_none() && !self.program.flatten().any(frees);
        self.input(input, [input.shape.clone()].into()).lasting = lasts.then(|| input.clone());
    }

    /// A checked program lacks a tensor only where a write has made a view of it stale.
    fn get(&self, name: &str) -> Result<Tensor, String> {
        self.tensors.get(name).cloned().ok_or(NO_WRITES.into())
    }

    fn drop_the_dead(&mut self) -> Option<String> {
        let dead: Vec<String> = self.held.extract_if(.., |name| !self.tensors.contains_key(name)).collect();
        (!dead.is_empty()).then(|| format!("del {}", self.spelled(&dead)))
    }

    fn spelled<'n>(&mut self, names: impl IntoIterator<Item = &'n String>) -> String {
        names.into_iter().map(|name| (self.variables)(name)).collect::<Vec<_>>().join(", ")
    }

    fn graph<S: Spelling>(&mut self, steps: &[Step]) -> Result<(), String> {
        let (mut open, mut last) = (Open::<S>::default(), 0);
        for step in steps {
            match step {
                Step::Input(input) => self.plain_input(input),
                Step::Free { names } => names.iter().for_each(|name| _ = self.tensors.remove(name)),
                Step::Call(call) if call.form.overwrites() => self.write(&mut open, call)?,
                Step::Call(call) => self.call(&mut open, call)?,
                Step::View { out, of, view } => self.view(&mut open, view, of, out)?,
                _ => unreachable!("`{step}` is in no graph"),
            }
            if !matches!(step, Step::Input(_)) {
                self.compiled.statements.insert(self.next, "pass".into());
            }
            last = if computes(step) { self.next } else { last };
            self.next += 1;
        }
        let elsewhere =
            self.program.flatten().filter(|step| !steps.as_ptr_range().contains(&&raw const **step));
        let wanted: HashSet<&String> = elsewhere.flat_map(Step::uses).collect();
        let is_given = |name: &&String| {
            self.tensors.contains_key(*name) && (wanted.contains(name) || !open.consumed.contains(*name))
        };
        // Work whose results are all freed at once is still done.
        let mut given: Vec<&String> = open.made.iter().filter(is_given).collect();
        if given.is_empty() {
            given.extend(open.made.last());
        }
        let outputs: Vec<Value> = given.iter().map(|&name| open.values[name].clone()).collect();
        let (taken, inputs): (Vec<String>, Vec<Value>) = open.inputs.into_iter().unzip();
        let is_even = open.dtypes.iter().all(|&dtype| dtype == open.dtypes[0]);
        let text = open.spelling.define(
            [&inputs, &outputs],
            &open.weights,
            if is_even { open.dtypes[0] } else { DType::F32 },
        );
        let number = self.known.iter().position(|known| *known == text).unwrap_or_else(|| {
            self.compiled.definitions.push(text.replacen("GRAPH", &format!("graph_{}", self.known.len()), 1));
            self.known.push(text);
            self.known.len() - 1
        });
        self.held.extend(given.iter().map(|&name| name.clone()));
        let call = format!("[{}] = graph_{number}({})", self.spelled(given), self.spelled(&taken));
        let lines: Vec<String> = [call].into_iter().chain(self.drop_the_dead()).collect();
        self.compiled.statements.insert(last, lines.join("; "));
        Ok(())
    }

    fn call<S: Spelling>(&mut self, open: &mut Open<S>, call: &Call) -> Result<(), String> {
        let tensors = call.args.iter().map(|name| self.get(name)).collect::<Result<Vec<_>, _>>()?;
        let has_weights = call.op.sliding().is_some() || matches!(call.op, Op::Linear | Op::LayerNorm { .. });
        for (name, tensor) in
            call.args.iter().zip(&tensors).skip(1).filter(|_| S::HOLDS_WEIGHTS && has_weights)
        {
            if let Some(input) =
                tensor.lasting.clone().filter(|_| *name != call.args[0] && !open.values.contains_key(name))
            {
                let value = open.fresh(name, tensor.value.clone());
                open.weights.push((value, input));
            }
        }
        let args: Vec<Value> =
            call.args.iter().zip(&tensors).map(|(name, own)| open.take(name, own)).collect();
        let passes = args.iter().map(|arg| arg.shapes.len()).max().unwrap_or(1);
        let shape = |pass: usize| {
            let shapes: Vec<&[usize]> =
                args.iter().map(|arg| &arg.shapes[pass % arg.shapes.len()][..]).collect();
            call.op.result_shape(&shapes)
        };
        let (dtype, shapes) = (call.op.result_dtype(args[0].dtype), (0..passes).map(shape));
        let out = open
            .make(&call.out, Value { name: String::new(), dtype, shapes: shapes.collect::<Result<_, _>>()? });
        open.spelling.call(&call.op, &args, &out)?;
        self.bind(&call.out, out, call.op.is_identity(args[0].dtype, true).then_some(tensors[0].storage));
        Ok(())
    }

    fn view<S: Spelling>(
        &mut self,
        open: &mut Open<S>,
        view: &View,
        of: &str,
        out: &str,
    ) -> Result<(), String> {
        let whole = self.get(of)?;
        let taken = open.take(of, &whole);
        let shapes =
            taken.shapes.iter().map(|shape| Layout::contiguous(shape).view(view).map(|own| own.shape));
        let value = open.make(out, Value { shapes: shapes.collect::<Result<_, _>>()?, ..taken.clone() });
        open.spelling.view(view, &taken, &value)?;
        self.bind(out, value, Some(whole.storage)).slice_of = match *view {
            View::Slice { dim, start, step: 1, .. } if of != out => Some((of.into(), (dim, start))),
            _ => None,
        };
        Ok(())
    }

    /// The one write that a graph can stand in for: a copy into a slice, as sliced attention makes.
    fn write<S: Spelling>(&mut self, open: &mut Open<S>, call: &Call) -> Result<(), String> {
        let slice = self.get(&call.out)?.slice_of.filter(|_| (&call.op, call.form) == (&Op::Copy, Form::Out));
        let (name, at) = slice.ok_or(NO_WRITES)?;
        let (whole, part) = (self.get(&name)?, self.get(&call.args[0])?);
        if part.value.shapes != self.get(&call.out)?.value.shapes {
            return Err(NO_WRITES.into());
        }
        let (before, part) = (open.take(&name, &whole), open.take(&call.args[0], &part));
        let after = open.make(&name, before.clone());
        open.spelling.paste(&before, &part, at, &after)?;
        self.tensors.retain(|_, own| own.storage != whole.storage);
        self.bind(&name, after, None);
        Ok(())
    }
}
