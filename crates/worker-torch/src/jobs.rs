//! The Python of each job that a case of steps may need: its work, and for steps that are not portable, their check.

use std::path::PathBuf;

use faultline_program::{Fill, Program, Step};
use faultline_protocol::Failure;
use serde_json::json;

use crate::spelling::computations::{computed, fusible};
use crate::spelling::text;
use crate::translate::{input, prelude, work};

const IMPORTS: &str = "from faultline_worker.check import rehearsal\nfrom faultline_worker.check.program import Check\n\
    from faultline_worker.check.steps import Step\nfrom faultline_worker.derivatives import *\nimport json\n";

const SCREENING: &str = "from faultline_worker.check.screen import Step, screen\n\
    from faultline_worker.derivatives import *\nimport json\n";

#[derive(Debug, Clone)]
pub struct Sources {
    /// A worker's paths and places are in this one.
    pub program: Program,
    compiler: Option<String>,
}

impl Sources {
    /// Of a lowered program, under this backend of `torch.compile` if there is one.
    pub fn new(lowered: Program, compiler: Option<&str>) -> Self {
        let program = if compiler.is_some() { Program { steps: fusible(&lowered.steps) } } else { lowered };
        Self { program, compiler: compiler.map(String::from) }
    }

    pub fn work(&self) -> Result<String, Failure> {
        work(&self.program, self.compiler.as_deref())
    }

    /// `reads` are the files that the work saved for each read step, of which the first `results` are no mere inputs.
    pub fn check(&self, reads: &[Vec<PathBuf>], results: usize) -> Result<String, Failure> {
        let files = json!(
            reads
                .iter()
                .map(|own| own.iter().map(|file| file.to_string_lossy()).collect())
                .collect::<Vec<Vec<_>>>()
        );
        self.with_steps(&format!("Check(run, {files}, {results}).run(steps)"))
    }

    /// For work that raised an error: see `explain` in `rehearsal.py`.
    pub fn explanation(&self) -> Result<String, Failure> {
        self.with_steps("rehearsal.explain(steps)")
    }

    /// One of a batch's programs, which is ruled on at once: see `screen.py`.
    pub fn screen(&self) -> Result<String, Failure> {
        let derives =
            self.program.flatten().any(|step| matches!(step, Step::Operator(own) if !own.is_torchs()));
        let (steps, derives) = (self.steps()?, u8::from(derives));
        let source = format!("{SCREENING}seed = run.open([], bool({derives}))\n{steps}screen(run, steps)\n");
        // Its steps have to see its names, and the next program must not.
        Ok(format!("exec({}, dict(globals()))", text(&source)))
    }

    /// Reports how much memory its results take.
    pub fn estimate(&self) -> Result<String, Failure> {
        self.with_steps("rehearsal.estimate(run, steps)")
    }

    /// Fails at a call that torch does not have, with `label` before its line. Several may share a job, and need no streams.
    pub fn rehearsal(&self, label: &str, with_arguments: bool) -> Result<String, Failure> {
        let (label, with_arguments) = (text(label), u8::from(with_arguments));
        Ok(format!(
            "{IMPORTS}seed = 0\n{}rehearsal.check_calls(steps, {label}, {with_arguments})\n",
            self.steps()?
        ))
    }

    fn with_steps(&self, last: &str) -> Result<String, Failure> {
        Ok(format!("{IMPORTS}{}{}{last}\n", prelude(&self.program), self.steps()?))
    }

    /// Each once, as data. A loop's passes are all alike, so its last stands for all.
    fn steps(&self) -> Result<String, Failure> {
        let loops = self.program.flatten().filter(|step| !matches!(step, Step::Lap { .. }));
        let looped: Vec<&Step> = loops.flat_map(Step::body).flat_map(Step::flatten).collect();
        let all: Vec<&Step> = self.program.flatten().collect();
        let last_read = all.iter().rposition(|step| matches!(step, Step::Read { .. }));
        let mut source = String::from("steps = [\n");
        for (index, &step) in all.iter().enumerate().take(last_read.map_or(all.len(), |at| at + 1)) {
            let parameters: Vec<String> = (0..step.uses().len()).map(|at| format!("t{at}")).collect();
            let mut facts = json!({
                "index": index, "line": step.line(), "args": step.uses(), "outs": step.results(),
                "is_looped": looped.iter().any(|&own| std::ptr::eq(own, step)),
            });
            let value = match step {
                Step::Input(own) | Step::Each { input: own, .. } => {
                    let shape = if let Step::Each { shapes, .. } = step { shapes.last() } else { None };
                    (facts["name"], facts["is_uninitialised"]) =
                        ("input".into(), (own.fill == Fill::Empty).into());
                    let (shape, dtype) =
                        (format!("{:?}", shape.unwrap_or(&own.shape)), crate::spelling::dtype(own.dtype));
                    format!(
                        "torch.empty({shape}, dtype={dtype}, device=device) if device.type == \"meta\" else {}",
                        input(own, &shape, ", device")
                    )
                }
                Step::Read { .. } => {
                    facts["name"] = "read".into();
                    "None".into()
                }
                _ => {
                    let Some(value) = computed(step, &parameters)? else { continue };
                    match step {
                        Step::Operator(own) => {
                            (facts["name"], facts["keywords"]) =
                                (own.name().into(), own.kwargs.keys().cloned().collect())
                        }
                        Step::Call(call) => {
                            (facts["name"], facts["outs"]) = (call.op.name().into(), json!([call.out]));
                            facts["op"] = json!([call.op, call.args.len()]);
                        }
                        _ => facts["name"] = "view".into(),
                    }
                    value
                }
            };
            let parameters: String = parameters.iter().map(|own| format!(", {own}")).collect();
            source += &format!(
                "    Step(function=lambda device{parameters}: {value}, **json.loads({})),\n",
                text(&facts.to_string())
            );
        }
        Ok(source + "]\n")
    }
}
