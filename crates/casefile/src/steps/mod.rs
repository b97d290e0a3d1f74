//! A list of steps, as a checked program.

mod leaves;

use faultline_program::{DType, Fill, Input, Mark, Program, Step};
use faultline_record::UnknownName;

pub use leaves::dtype;

use crate::limits;
use crate::node::{Node, Result, fold};

const KINDS: [&str; 13] = [
    "input",
    "op",
    "view",
    "read",
    "inspect",
    "free",
    "sample",
    "empty_cache",
    "sync",
    "repeat",
    "each",
    "lap",
    "bench",
];
const BENCH_SECONDS: f64 = 0.04;

struct Reader {
    dtype: DType,
    /// The tensors that have been made, for naming the nearest.
    names: Vec<String>,
    /// Each step as it is described, and its line.
    lines: Vec<(String, usize)>,
}

/// With `complete`, a program that reads nothing reads its last result, and one that times nothing
/// times its last op.
pub fn program(list: &Node, dtype: DType, complete: bool) -> Result<Program> {
    let mut reader = Reader { dtype, names: Vec::new(), lines: Vec::new() };
    let mut program = Program { steps: reader.block(list, 0, 1)? };
    let has = |program: &Program, test: fn(&Step) -> bool| program.flatten().any(test);
    let last_call = program
        .flatten()
        .filter_map(|step| if let Step::Call(call) = step { Some(call.out.clone()) } else { None })
        .last();
    if complete && !has(&program, |step| matches!(step, Step::Read { .. })) {
        let Some(name) = last_call else {
            return list.fail("these steps compute nothing and read nothing, so nothing can be judged");
        };
        program.steps.push(Step::Read { name });
    }
    if let Err(error) = program.check().and_then(|_| program.lower()) {
        let line =
            reader.lines.iter().find(|(step, _)| *step == error.step).map_or(list.line, |&(_, line)| line);
        return Err((line, error.to_string()));
    }
    if let Some(name) = reads_uninitialised(&program) {
        return list.fail(format!("`{name}` comes from a tensor whose fill is `empty`, so it has no right value; fill that with `nan` or another fill"));
    }
    let at = program.steps.iter().rposition(|step| matches!(step, Step::Call(_)));
    if let Some(at) = at
        .filter(|_| complete && !has(&program, |step| matches!(step, Step::Lap { .. } | Step::Bench { .. })))
    {
        let mut timed = program.clone();
        timed.steps[at] = Step::Bench {
            label: "op".into(),
            seconds: BENCH_SECONDS,
            steps: vec![program.steps[at].clone()],
        };
        // An op that changes its own input cannot be repeated.
        if timed.check().is_ok() {
            return Ok(timed);
        }
    }
    Ok(program)
}

fn reads_uninitialised(program: &Program) -> Option<&String> {
    let mut unknown = std::collections::HashSet::new();
    for step in program.flatten() {
        let (name, is_unknown) = match step {
            Step::Input(input) | Step::Each { input, .. } => (&input.name, input.fill == Fill::Empty),
            Step::View { out, of, .. } => (out, unknown.contains(of)),
            Step::Call(call) => {
                let ignored = usize::from(call.op.ignores_first());
                (&call.out, call.args[ignored..].iter().any(|arg| unknown.contains(arg)))
            }
            Step::Read { name } if unknown.contains(name) => return Some(name),
            _ => continue,
        };
        _ = if is_unknown { unknown.insert(name) } else { unknown.remove(name) };
    }
    None
}

impl Reader {
    fn block(&mut self, list: &Node, depth: usize, passes: u64) -> Result<Vec<Step>> {
        if depth > limits::NESTING {
            return list.fail(format!("blocks are nested past the limit of {}", limits::NESTING));
        }
        if list.items().is_empty() {
            return list.fail("there is no step in this list");
        }
        list.items().iter().map(|node| self.step(node, depth, passes)).collect()
    }

    fn step(&mut self, node: &Node, depth: usize, passes: u64) -> Result<Step> {
        if self.lines.len() >= limits::STEPS {
            return node.fail(format!("the case is past the limit of {} steps", limits::STEPS));
        }
        let Some(kind) = KINDS.into_iter().find(|kind| node.get(kind).is_some()) else {
            let guesses = node.entries()?.iter().map(|(key, _)| UnknownName::new("step", key, KINDS));
            let likeness = |guess: &UnknownName| strsim::jaro_winkler(&fold(&guess.name), &guess.nearest[0]);
            return node.fail(
                guesses
                    .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
                    .map_or("the step is empty".into(), |guess| guess.to_string()),
            );
        };
        let head = node.need(kind)?;
        let alone = || node.only(&[kind]).map(|_| head);
        let step = match kind {
            "input" => Step::Input(leaves::input(node, self.dtype)?),
            "op" => leaves::call(node)?,
            "view" => leaves::view(node)?,
            "read" => Step::Read { name: alone()?.text()? },
            "inspect" => Step::Inspect { name: alone()?.text()? },
            "free" => Step::Free { names: alone()?.items().iter().map(Node::text).collect::<Result<_>>()? },
            "sample" => Step::Sample {
                mark: alone()?.choice(
                    "mark",
                    &[
                        ("iteration", Mark::Iteration),
                        ("loaded", Mark::Loaded),
                        ("freed", Mark::Freed),
                        ("emptied", Mark::Emptied),
                    ],
                )?,
            },
            "empty_cache" | "sync" if !alone()?.flag()? => {
                return head.fail("write true, or leave the step out");
            }
            "empty_cache" => Step::EmptyCache,
            "sync" => Step::Sync,
            _ => self.nested(kind, node, depth, passes)?,
        };
        let freed = if let Step::Free { names } = &step { names.iter().collect() } else { Vec::new() };
        if let Some(unknown) = step.uses().into_iter().chain(freed).find(|name| !self.names.contains(name)) {
            return if self.names.is_empty() {
                node.fail(format!("there is no tensor `{unknown}`; make it with an `input` step"))
            } else {
                node.fail(UnknownName::new("tensor", unknown, &self.names))
            };
        }
        self.names.extend(step.binds().filter(|name| !self.names.contains(name)).cloned());
        self.lines.push((step.to_string(), node.line));
        Ok(step)
    }

    fn nested(&mut self, kind: &str, node: &Node, depth: usize, passes: u64) -> Result<Step> {
        let head = node.need(kind)?;
        let body = |reader: &mut Self, times: usize| match passes.saturating_mul(times as u64) {
            0 => node.fail("a block has to run at least once"),
            passes @ ..=limits::REPEATS => reader.block(node.need("steps")?, depth + 1, passes),
            _ => node.fail(format!(
                "with the blocks around it, this is past the limit of {} repeats",
                limits::REPEATS
            )),
        };
        let seconds = |node: &Node| {
            Some(node.number()?)
                .filter(|seconds| (0.0..=limits::SECONDS).contains(seconds))
                .ok_or((node.line, format!("write 0 to {} seconds", limits::SECONDS)))
        };
        Ok(match kind {
            "repeat" => {
                let (times, within) =
                    (head.size()?, node.only(&[kind, "seconds", "steps"])?.maybe("seconds", seconds)?);
                let steps = body(self, times)?;
                Step::Repeat {
                    least: if within.is_some() { 1 } else { times as u32 },
                    most: times as u32,
                    seconds: within.unwrap_or(0.0),
                    steps,
                }
            }
            "each" => {
                let shapes =
                    node.need("shapes")?.items().iter().map(leaves::shape).collect::<Result<Vec<_>>>()?;
                let (fill, dtype): (Fill, _) =
                    (leaves::fill(node, &[kind, "shapes", "steps", "dtype"])?, node.maybe("dtype", dtype)?);
                let input = Input::new(&head.text()?, &[], dtype.unwrap_or(self.dtype), fill);
                self.names.push(input.name.clone());
                Step::Each { input, steps: body(self, shapes.len())?, shapes }
            }
            "lap" => Step::Lap {
                label: node.only(&[kind, "steps"]).and_then(|_| head.text())?,
                steps: body(self, 1)?,
            },
            _ => Step::Bench {
                label: head.text()?,
                seconds: node
                    .only(&[kind, "seconds", "steps"])?
                    .maybe("seconds", seconds)?
                    .unwrap_or(BENCH_SECONDS),
                steps: body(self, 1)?,
            },
        })
    }
}
