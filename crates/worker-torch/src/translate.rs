//! A program as Python. It sees `torch`, `F`, `device`, and as `run` the worker's `Runtime`.

use std::collections::HashMap;

use faultline_program::{Input, Operator, Program, Step};
use faultline_protocol::Failure;

use crate::spelling::{Compiled, Variables, constant, dtype, number, statement, text};

/// The Python for a lowered program.
pub fn translate(program: &Program) -> Result<String, Failure> {
    work(program, None)
}

/// With `compiler`, under that backend of `torch.compile`.
pub(crate) fn work(program: &Program, compiler: Option<&str>) -> Result<String, Failure> {
    let mut writer = Writer { reads_anything: !program.is_portable(), ..Writer::default() };
    if !program.is_portable() {
        writer.source = format!("from faultline_worker.derivatives import *\n{}", prelude(program));
    }
    if let Some(compiler) = compiler {
        let compiled = Compiled::of(program, &[], &mut |name| writer.variable(name))?;
        writer.source +=
            &format!("compiled = run.compiler({})\n{}\n", text(compiler), compiled.definitions.join("\n"));
        writer.compiled = compiled.statements;
    }
    writer.block(&program.steps)?;
    Ok(writer.source)
}

/// The same for a runtime other than torch. `graphs` gives the statements of the steps that compute or free.
#[doc(hidden)]
pub fn translate_for_a_runtime(
    program: &Program,
    quiet: bool,
    graphs: impl FnOnce(&mut Variables<'_>) -> Result<Compiled, Failure>,
) -> Result<String, Failure> {
    let mut writer = Writer { quiet, without_torch: true, ..Writer::default() };
    let compiled = graphs(&mut |name| writer.variable(name))?;
    (writer.source, writer.compiled) = (compiled.definitions.join("\n") + "\n", compiled.statements);
    writer.block(&program.steps)?;
    Ok(writer.source)
}

/// Refuses whatever is no operator before any step runs, and seeds torch.
pub(crate) fn prelude(program: &Program) -> String {
    let operators =
        || program.flatten().filter_map(|step| if let Step::Operator(own) = step { Some(own) } else { None });
    let named = |own: &Operator| {
        format!("({}, {}), ", own.line.map_or("None".into(), |line| line.to_string()), text(own.name()))
    };
    let names: String = operators().filter(|own| own.is_torchs()).map(named).collect();
    format!(
        "seed = run.open([{names}], derives={})\n",
        if operators().all(Operator::is_torchs) { "False" } else { "True" }
    )
}

/// The same for one of a job's many programs, which does not report its steps.
pub fn translate_quietly(program: &Program) -> Result<String, Failure> {
    let mut writer = Writer { quiet: true, ..Writer::default() };
    writer.block(&program.steps)?;
    Ok(writer.source)
}

#[derive(Default)]
struct Writer {
    quiet: bool,
    without_torch: bool,
    /// An operator may return several tensors, or numbers.
    reads_anything: bool,
    /// By the place among the flattened steps, of which `done` have been written.
    compiled: HashMap<usize, String>,
    done: usize,
    source: String,
    path: Vec<usize>,
    reads: usize,
    variables: HashMap<String, String>,
}

/// `more` follows the shape where the input comes from a stream.
pub(crate) fn input(input: &Input, shape: &str, more: &str) -> String {
    let place = format!("dtype={}, device=device", dtype(input.dtype));
    constant(input.fill, shape, &place)
        .unwrap_or_else(|| format!("run.input({}, {shape}{more})", text(&input.stream)))
}

impl Writer {
    /// A tensor's name may be any text. Its variable is no keyword and no other's.
    fn variable(&mut self, name: &str) -> String {
        let plain: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
        let count = self.variables.len();
        self.variables.entry(name.into()).or_insert_with(|| format!("t{count}_{plain}")).clone()
    }

    fn made(&mut self, made: &Input, shape: &str) -> String {
        let value = match made.fill.constant().filter(|_| self.without_torch) {
            Some(value) => format!("run.full({shape}, \"{}\", {})", made.dtype, number(value.into())),
            None => input(made, shape, ""),
        };
        format!("{} = {value}", self.variable(&made.name))
    }

    fn line(&mut self, deeper: usize, line: &str) {
        self.source.extend(["    ".repeat(self.path.len() - 1 + deeper).as_str(), line, "\n"]);
    }

    fn block(&mut self, steps: &[Step]) -> Result<(), Failure> {
        for (index, step) in steps.iter().enumerate() {
            self.path.push(index);
            let line = self.compiled.remove(&self.done).map_or_else(|| self.statement(step), Ok)?;
            self.done += 1;
            // A runtime's graph runs at its last step, and the others would only slow a timed loop.
            if !self.quiet && (line != "pass" || !self.without_torch) {
                self.line(0, &format!("run.at({:?})", self.path));
            }
            self.line(0, &line);
            if let Step::Each { input: each, .. } = step {
                let made = self.made(each, "shape");
                self.line(1, &made);
            } else if line.ends_with(':') && step.body().is_empty() {
                self.line(1, "pass");
            }
            self.block(step.body())?;
            self.path.pop();
        }
        Ok(())
    }

    fn statement(&mut self, step: &Step) -> Result<String, Failure> {
        let lacking = || Failure::Unsupported(format!("the torch worker lacks `{step}`"));
        Ok(match step {
            Step::Input(made) => self.made(made, &format!("{:?}", made.shape)),
            Step::Call(_) | Step::View { .. } | Step::Operator(_) => {
                let line = statement(step, &mut |name| self.variable(name))?.ok_or_else(lacking)?;
                match step {
                    Step::Call(call) if call.form.overwrites() => {
                        format!("run.same({line}, {})", self.variable(&call.out))
                    }
                    _ => line,
                }
            }
            Step::Free { names } if names.is_empty() => "pass".into(),
            Step::Free { names } => {
                format!("del {}", names.iter().map(|name| self.variable(name)).collect::<Vec<_>>().join(", "))
            }
            Step::EmptyCache => "run.empty_cache()".into(),
            Step::Sync => "run.synchronize()".into(),
            Step::Sample { mark } => format!("run.sample({})", serde_json::json!(mark)),
            Step::Read { name } => {
                self.reads += 1;
                let how = if self.reads_anything { "read_all" } else { "read" };
                format!("run.{how}({}, {})", self.reads - 1, self.variable(name))
            }
            Step::Inspect { name } => format!("run.inspect({}, {})", text(name), self.variable(name)),
            Step::Repeat { least, most, seconds, .. } => {
                format!("for _ in run.repeat({least}, {most}, {}):", number(*seconds))
            }
            Step::Each { shapes, .. } => format!("for shape in {shapes:?}:"),
            Step::Lap { label, .. } => format!("for _ in run.clock.lap({}):", text(label)),
            Step::Bench { label, seconds, .. } => {
                format!("for _ in run.clock.bench({}, {}):", text(label), number(*seconds))
            }
            _ => return Err(lacking()),
        })
    }
}

#[cfg(test)]
mod tests {
    use faultline_program::{DType, Fill, Form, Op};

    use super::*;

    #[test]
    fn blocks_nest_and_no_name_becomes_code() {
        let program = Program::build(DType::F16, |p| {
            p.input("if", &[2], Fill::Nan).input("x\"; y", &[2], Fill::normal(1.0));
            p.lap("l", |p| _ = p.call("if", Op::Lerp { weight: Some(0.5) }, &["x\"; y"; 2], Form::Out))
                .read("if");
        });
        insta::assert_snapshot!(translate(&program).unwrap(), @r#"
        run.at([0])
        t0_if = torch.full([2], float("nan"), dtype=torch.float16, device=device)
        run.at([1])
        t1_xy = run.input("x\"; y", [2])
        run.at([2])
        for _ in run.clock.lap("l"):
            run.at([2, 0])
            run.same(torch.lerp(t1_xy, t1_xy, 0.5, out=t0_if), t0_if)
        run.at([3])
        run.read(0, t0_if)
        "#);
    }
}
