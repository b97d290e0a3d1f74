//! A list of steps, as a checked program.

mod form;
mod given;
mod leaves;
mod operators;

use std::path::Path;

use faultline_program::{DType, Fill, Input, Mark, Program, Step};
use faultline_record::UnknownName;

pub use form::dtype;

use crate::limits;
use crate::node::{Node, Result, fold};

const KINDS: [&str; 16] = [
    "input",
    "op",
    "call",
    "grad",
    "jvp",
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

/// What a case's steps are read with.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub dtype: DType,
    /// Of the case file.
    pub folder: &'a Path,
    /// A program that reads nothing then reads its last result, and one that times nothing times its last op.
    pub complete: bool,
    pub compiled: bool,
}

struct Reader<'a> {
    setting: Setting<'a>,
    /// The tensors that have been made, for naming the nearest.
    names: Vec<String>,
    /// Each step as it is described, and its line.
    lines: Vec<(String, usize)>,
}

fn computes(step: &Step) -> bool {
    matches!(step, Step::Call(_) | Step::Operator(_) | Step::Derivative(_))
}

pub fn program(list: &Node, setting: Setting<'_>) -> Result<Program> {
    let mut reader = Reader { setting, names: Vec::new(), lines: Vec::new() };
    let mut program = Program { steps: reader.block(list, 0, 1)? };
    let has = |program: &Program, test: fn(&Step) -> bool| program.flatten().any(test);
    if setting.complete && !has(&program, |step| matches!(step, Step::Read { .. })) {
        let Some(last) = program.flatten().filter(|step| computes(step)).last() else {
            return list.fail("these steps compute nothing and read nothing, so nothing can be judged");
        };
        // An operator that writes may return nothing.
        let is_named = !matches!(last, Step::Operator(own) if own.out == ["out"]);
        let names = [last.results(), last.writes()];
        let names =
            if names[1].is_empty() || (is_named && !names[0].is_empty()) { &names[0] } else { &names[1] };
        let reads: Vec<Step> = names.iter().map(|&name| Step::Read { name: name.clone() }).collect();
        program.steps.extend(reads);
    }
    if setting.compiled
        && let Some(jvp) = program.flatten().find(|step| matches!(step, Step::Derivative(own) if own.forward))
    {
        return Err((
            jvp.line().unwrap_or(list.line),
            "torch.compile does not carry tangents; use `grad`".into(),
        ));
    }
    if let Err(error) = program.check().and_then(|_| program.lower()) {
        let line =
            reader.lines.iter().find(|(step, _)| *step == error.step).map_or(list.line, |&(_, line)| line);
        return Err((line, error.to_string()));
    }
    if let Some(name) = reads_uninitialised(&program) {
        return list.fail(format!("`{name}` comes from a tensor whose fill is `empty`, so it has no right value; fill that with `nan` or another fill"));
    }
    let is_timed = has(&program, |step| matches!(step, Step::Lap { .. } | Step::Bench { .. }));
    // An op that changes its own input cannot be repeated.
    let timed = timed(&program, setting.compiled)
        .filter(|timed| setting.complete && !is_timed && timed.check().is_ok());
    Ok(timed.unwrap_or(program))
}

/// With its last op timed; or if it is compiled, all of them, which the compiler may fuse.
fn timed(program: &Program, compiled: bool) -> Option<Program> {
    let (mut timed, at) = (program.clone(), program.steps.iter().rposition(computes)?);
    let bench = |steps| Step::Bench { label: "op".into(), seconds: BENCH_SECONDS, steps };
    match &program.steps[at] {
        last if program.is_portable() && !compiled => timed.steps[at] = bench(vec![last.clone()]),
        // Its work is done along with the ops before it.
        Step::Derivative(own) if own.forward => return None,
        // After the reads, since an operator may draw numbers, or write what it does not declare.
        last @ Step::Derivative(_) => timed.steps.push(bench(vec![last.clone()])),
        last if !compiled => timed.steps.push(bench(vec![last.clone()])),
        _ => {
            let all = program.steps[..=at].iter().skip_while(|step| !computes(step));
            let all = all.filter(|step| computes(step) || matches!(step, Step::View { .. }));
            timed.steps.push(bench(all.cloned().collect()));
        }
    }
    Some(timed)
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
            // Only torch knows which of its arguments it reads.
            Step::Operator(_) | Step::Derivative(_) => {
                step.uses().into_iter().chain(step.results()).for_each(|name| _ = unknown.remove(name));
                continue;
            }
            Step::Read { name } if unknown.contains(name) => return Some(name),
            _ => continue,
        };
        _ = if is_unknown { unknown.insert(name) } else { unknown.remove(name) };
    }
    None
}

impl Reader<'_> {
    fn block(&mut self, list: &Node, depth: usize, passes: u64) -> Result<Vec<Step>> {
        if depth > limits::NESTING {
            return list.fail(format!("blocks are nested past the limit of {}", limits::NESTING));
        }
        if list.items().is_empty() {
            return list.fail("there is no step in this list");
        }
        let steps = list.items().iter().map(|node| self.step(node, depth, passes));
        Ok(steps.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn step(&mut self, node: &Node, depth: usize, passes: u64) -> Result<Vec<Step>> {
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
            "input" => {
                let steps = leaves::input(node, self.setting.dtype, self.setting.folder)?;
                return steps.into_iter().map(|step| self.note(node, step)).collect();
            }
            "call" => operators::call(node, &self.names)?,
            "grad" | "jvp" => operators::derivative(node, kind)?,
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
        self.note(node, step).map(|step| vec![step])
    }

    fn note(&mut self, node: &Node, step: Step) -> Result<Step> {
        let freed = if let Step::Free { names } = &step { names.iter().collect() } else { Vec::new() };
        if let Some(unknown) = step.uses().into_iter().chain(freed).find(|name| !self.names.contains(name)) {
            return if self.names.is_empty() {
                node.fail(format!("there is no tensor `{unknown}`; make it with an `input` step"))
            } else {
                node.fail(UnknownName::new("tensor", unknown, &self.names))
            };
        }
        let new: Vec<String> =
            step.results().into_iter().filter(|name| !self.names.contains(name)).cloned().collect();
        self.names.extend(new);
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
                    node.need("shapes")?.items().iter().map(form::shape).collect::<Result<Vec<_>>>()?;
                let (fill, dtype): (Fill, _) =
                    (leaves::fill(node, &[kind, "shapes", "steps", "dtype"])?, node.maybe("dtype", dtype)?);
                let input = Input::new(&head.text()?, &[], dtype.unwrap_or(self.setting.dtype), fill);
                leaves::holds(node, input.dtype, fill)?;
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
