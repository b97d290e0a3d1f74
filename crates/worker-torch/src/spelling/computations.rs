//! The steps that compute, as Python. It sees `device`, `seed`, and the functions of `derivatives.py`.

use std::collections::{HashMap, HashSet};

use faultline_program::{Argument, Operator, Program, Step};
use faultline_protocol::Failure;

use super::{dtype, expression, number, text, view};

/// Gives a tensor's variable.
pub type Variables<'a> = dyn FnMut(&str) -> String + 'a;

const KEYWORDS: [&str; 6] = ["from", "lambda", "in", "is", "global", "class"];

fn argument(own: &Argument, tensors: &mut impl Iterator<Item = String>) -> String {
    match own {
        Argument::Tensor(_) => tensors.next().expect("a variable for each tensor"),
        Argument::Integer(whole) => whole.to_string(),
        Argument::Number(real) => number(*real),
        Argument::Complex(real, imaginary) => format!("complex({}, {})", number(*real), number(*imaginary)),
        Argument::Flag(flag) => if *flag { "True" } else { "False" }.into(),
        Argument::Text(words) => text(words),
        Argument::Dtype(own) => dtype(*own).into(),
        Argument::MemoryFormat(name) => format!("getattr(torch, {})", text(name)),
        Argument::None => "None".into(),
        Argument::List(items) => tuple(&items.iter().map(|item| argument(item, tensors)).collect::<Vec<_>>()),
        Argument::Seed(more) => format!("seed + {more}"),
        _ => unreachable!("Python lacks the argument {own:?}"),
    }
}

fn tuple(items: &[String]) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn call(operator: &Operator, tensors: &[String]) -> String {
    let tensors = &mut tensors.iter().cloned();
    let is_factory = tensors.len() == 0;
    let mut all: Vec<String> = operator.args.iter().map(|own| argument(own, tensors)).collect();
    for (key, own) in &operator.kwargs {
        let is_plain =
            !KEYWORDS.contains(&&**key) && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let value = argument(own, tensors);
        all.push(if is_plain { format!("{key}={value}") } else { format!("**{{{}: {value}}}", text(key)) });
    }
    all.extend(is_factory.then(|| "device=device".into()));
    format!("{}({})", operator.name(), all.join(", "))
}

/// What a step of a lowered program computes from these variables, one for each of its uses; `None` if it computes nothing.
pub(crate) fn computed(step: &Step, tensors: &[String]) -> Result<Option<String>, Failure> {
    Ok(Some(match step {
        Step::Call(own) => expression(own, tensors.last().map_or("", |out| out), &tensors[..own.args.len()])?,
        Step::Operator(operator) => call(operator, tensors),
        Step::View { view: how, .. } => {
            let lacking = || Failure::Unsupported(format!("torch lacks `{step}`"));
            format!("{}{}", tensors[0], view(how).ok_or_else(lacking)?)
        }
        Step::Input(_) | Step::Each { .. } | Step::Free { .. } | Step::Read { .. } => return Ok(None),
        _ if step.leaves_values_alone() => return Ok(None),
        _ => return Err(Failure::Unsupported(format!("torch lacks `{step}`"))),
    }))
}

fn variables(names: Vec<&String>, of: &mut Variables<'_>) -> Vec<String> {
    names.into_iter().map(|name| of(name)).collect()
}

/// The same, given to the step's results.
pub fn statement(step: &Step, of: &mut Variables<'_>) -> Result<Option<String>, Failure> {
    let (uses, results) = (variables(step.uses(), of), variables(step.results(), of).join(", "));
    Ok(computed(step, &uses)?
        .map(|value| if results.is_empty() { value } else { format!("{results} = {value}") }))
}

fn is_compiled(step: &Step) -> bool {
    matches!(step, Step::Call(_) | Step::View { .. })
        || matches!(step, Step::Operator(own) if own.is_torchs())
}

/// With inputs and the tracking of tensors moved ahead where they can be, so that they do not part what may be fused.
pub(crate) fn fusible(steps: &[Step]) -> Vec<Step> {
    let mut moved: Vec<Step> = Vec::new();
    for step in steps {
        let mut step = step.clone();
        step.body_mut().into_iter().for_each(|body| *body = fusible(body));
        let may_move = matches!(step, Step::Input(_) | Step::Operator(_)) && !is_compiled(&step);
        let is_apart = |other: &&Step| {
            let touched = [other.uses(), other.results()].concat();
            may_move
                && is_compiled(other)
                && other.writes().is_empty()
                && !step.results().iter().any(|name| touched.contains(name))
                && !step.uses().iter().any(|name| other.results().contains(name))
        };
        let at = moved.len() - moved.iter().rev().take_while(is_apart).count();
        moved.insert(at, step);
    }
    moved
}

/// Neighbouring steps as functions that `compiled(function)` compiles.
#[derive(Debug, Default)]
pub struct Compiled {
    /// Lines that have to come before any step.
    pub definitions: Vec<String>,
    /// What stands for each of those steps, by its place among the flattened ones. The last makes the call.
    pub statements: HashMap<usize, String>,
}

type Run<'p> = Vec<(usize, &'p Step)>;

fn runs<'p>(steps: &'p [Step], next: &mut usize, found: &mut Vec<Run<'p>>) {
    for run in steps.chunk_by(|one, other| is_compiled(one) && is_compiled(other)) {
        let numbered: Run<'p> = (*next..).zip(run).collect();
        *next += run.len();
        runs(run[0].body(), next, found);
        found.push(numbered);
    }
}

/// What it takes from earlier steps.
fn needs<'p>(run: &Run<'p>) -> Vec<&'p String> {
    let (mut needed, mut made) = (Vec::new(), HashSet::new());
    for (_, step) in run {
        let freed = if let Step::Free { names } = step { names.iter().collect() } else { Vec::new() };
        for name in step.uses().into_iter().chain(freed) {
            if !made.contains(name) && !needed.contains(&name) {
                needed.push(name);
            }
        }
        made.extend(step.results());
    }
    needed
}

impl Compiled {
    /// A function returns only what other steps use, and `kept`, so that the compiler may fuse the rest.
    pub fn of(program: &Program, kept: &[&String], of: &mut Variables<'_>) -> Result<Self, Failure> {
        let (mut all, mut compiled, mut bodies) = (Vec::new(), Self::default(), Vec::new());
        runs(&program.steps, &mut 0, &mut all);
        let wanted: Vec<&String> = all.iter().flat_map(needs).chain(kept.iter().copied()).collect();
        for run in all
            .iter()
            .filter(|run| run.iter().any(|(_, step)| is_compiled(step) && !matches!(step, Step::View { .. })))
        {
            let (last, last_step) = run[run.len() - 1];
            let mut results: Vec<&String> = run.iter().flat_map(|(_, step)| step.results()).collect();
            results.retain(|name| wanted.contains(name) || last_step.results().contains(name));
            results.sort();
            results.dedup();
            let (given, results) = (variables(needs(run), of).join(", "), tuple(&variables(results, of)));
            let mut body = vec![format!("({given}):")];
            for (at, step) in run {
                body.extend(statement(step, of)?.map(|line| format!("    {line}")));
                compiled.statements.insert(*at, String::new());
            }
            body.push(format!("    return {results}"));
            // The timed copy of some steps needs no second compilation.
            let number = bodies.iter().position(|known| *known == body).unwrap_or_else(|| {
                compiled
                    .definitions
                    .extend(["@compiled".into(), format!("def steps_{}{}", bodies.len(), body[0])]);
                compiled.definitions.extend(body[1..].iter().cloned());
                bodies.push(body);
                bodies.len() - 1
            });
            compiled.statements.insert(last, format!("{results} = steps_{number}({given})"));
        }
        Ok(compiled)
    }
}
