//! A program as Python. It sees `torch`, `F`, `device`, and as `run` the worker's `Runtime`.

use std::collections::HashMap;

use faultline_program::{Input, Program, Step};
use faultline_protocol::Failure;

use crate::spelling::{constant, dtype, expression, number, text, view};

/// The Python for a lowered program.
pub fn translate(program: &Program) -> Result<String, Failure> {
    let mut writer = Writer::default();
    writer.block(&program.steps)?;
    Ok(writer.source)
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
    source: String,
    path: Vec<usize>,
    reads: usize,
    variables: HashMap<String, String>,
}

fn input(input: &Input, shape: &str) -> String {
    let place = format!("dtype={}, device=device", dtype(input.dtype));
    constant(input.fill, shape, &place)
        .unwrap_or_else(|| format!("run.input({}, {shape})", text(&input.stream)))
}

impl Writer {
    /// A tensor's name may be any text. Its variable is no keyword and no other's.
    fn variable(&mut self, name: &str) -> String {
        let plain: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
        let count = self.variables.len();
        self.variables.entry(name.into()).or_insert_with(|| format!("t{count}_{plain}")).clone()
    }

    fn line(&mut self, deeper: usize, line: &str) {
        self.source.extend(["    ".repeat(self.path.len() - 1 + deeper).as_str(), line, "\n"]);
    }

    fn block(&mut self, steps: &[Step]) -> Result<(), Failure> {
        for (index, step) in steps.iter().enumerate() {
            self.path.push(index);
            if !self.quiet {
                self.line(0, &format!("run.at({:?})", self.path));
            }
            let line = self.statement(step)?;
            self.line(0, &line);
            if let Step::Each { input: each, .. } = step {
                let made = format!("{} = {}", self.variable(&each.name), input(each, "shape"));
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
            Step::Input(made) => {
                format!("{} = {}", self.variable(&made.name), input(made, &format!("{:?}", made.shape)))
            }
            Step::Call(call) => {
                let (out, args) = (
                    self.variable(&call.out),
                    call.args.iter().map(|arg| self.variable(arg)).collect::<Vec<_>>(),
                );
                let expression = expression(call, &out, &args)?;
                if call.form.overwrites() {
                    format!("run.same({expression}, {out})")
                } else {
                    format!("{out} = {expression}")
                }
            }
            Step::View { out, of, view: how } => {
                format!("{} = {}{}", self.variable(out), self.variable(of), view(how).ok_or_else(lacking)?)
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
                format!("run.read({}, {})", self.reads - 1, self.variable(name))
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
