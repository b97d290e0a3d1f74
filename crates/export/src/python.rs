//! A program as a Python script. It checks its result against the same steps in float64 on the
//! CPU, written in their plainest form so that they do not share a layout's or a buffer's bug.

use std::collections::HashMap;

use faultline_oracle::tolerance::Limits;
use faultline_program::{Call, DType, Fill, Form, Input, Op, Program, Step};
use faultline_record::Spots;
use faultline_scenario::{Case, Claim, Measure, Work};
use faultline_worker_torch::Sources;
use faultline_worker_torch::spelling::{
    Compiled, constant, derivative_functions, dtype, expression, statement, text, view,
};
use serde_json::{Value, json};

use crate::inputs::on_the_host;
use crate::limits::{damaged_rows, printed, widest};
use crate::names::Names;
use crate::{Subject, endings, spots};

#[derive(Default)]
struct Writer {
    names: Names,
    lines: Vec<String>,
    reads: usize,
    seed: u64,
    /// Writes the float64 reference, and not the work.
    reference: bool,
    /// The reference may take zeros for NaN, since no result depends on it.
    finite: bool,
    samples: bool,
    /// What stands for a step that is compiled, and the lines that follow a step; by its place among the flattened ones.
    compiled: HashMap<usize, String>,
    after: HashMap<usize, Vec<String>>,
    done: usize,
    /// Those lines check the results, and reads do not.
    has_spots: bool,
}

/// What has to come before torch is imported.
pub fn settings(case: &Case) -> String {
    let threads = case.threads.map(|threads| ("OMP_NUM_THREADS".to_owned(), threads.to_string()));
    case.env
        .clone()
        .into_iter()
        .chain(threads)
        .map(|(name, value)| format!("os.environ[{}] = {}\n", text(&name), text(&value)))
        .collect()
}

impl Writer {
    fn input(&self, input: &Input, shape: &str) -> String {
        let own = dtype(input.dtype);
        let stale = matches!(input.fill, Fill::Nan | Fill::Empty) && self.reference && self.finite;
        let place =
            if self.reference { format!("dtype={own}") } else { format!("dtype={own}, device=device") };
        match constant(if stale { Fill::ZEROS } else { input.fill }, shape, &place) {
            Some(made) => made + if self.reference { ".double()" } else { "" },
            None => {
                on_the_host(input, shape, self.seed, self.samples)
                    + if self.reference { ".double()" } else { ".to(device)" }
            }
        }
    }

    fn call(&mut self, call: &Call) -> Result<String, String> {
        let (out, args) =
            (self.names.of(&call.out), call.args.iter().map(|arg| self.names.of(arg)).collect::<Vec<_>>());
        let spell = |call: &Call, args: &[String]| {
            expression(call, &out, args).map_err(|lacking| lacking.to_string())
        };
        if !self.reference {
            return Ok(if call.form.overwrites() {
                spell(call, &args)?
            } else {
                format!("{out} = {}", spell(call, &args)?)
            });
        }
        let plain = Call::new(call.out.clone(), call.op.clone(), call.args.clone(), Form::Function);
        let result = match call.op {
            Op::Cast { .. } => args[0].clone(),
            // Fused attention has had bugs in float64 too.
            Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa => {
                let causal = format!("torch.ones({}.shape[-2], {}.shape[-2]).tril().log()", args[0], args[1]);
                let mask = args.get(3).or((call.op == Op::CausalSdpa).then_some(&causal));
                let mask = mask.map(|mask| format!(" + {mask}")).unwrap_or_default();
                format!(
                    "({0} @ {1}.mT / {0}.shape[-1] ** 0.5{mask}).softmax(-1) @ {2}",
                    args[0], args[1], args[2]
                )
            }
            _ => spell(&plain, &args.iter().map(|arg| format!("{arg}.contiguous()")).collect::<Vec<_>>())?,
        };
        Ok(if call.form.overwrites() {
            format!("{out}.copy_({result})")
        } else {
            format!("{out} = {result}")
        })
    }

    fn block(&mut self, steps: &[Step], depth: usize) -> Result<(), String> {
        for step in steps {
            let (compiled, after) = (self.compiled.remove(&self.done), self.after.remove(&self.done));
            self.done += 1;
            let line = match step {
                _ if let Some(line) = compiled => line,
                Step::Operator(_) => statement(step, &mut |name| self.names.of(name))
                    .map_err(|why| why.to_string())?
                    .unwrap_or_default(),
                // The check was of the last shape.
                Step::Each { input, shapes, .. } if self.has_spots => {
                    let shape = format!("{:?}", shapes[shapes.len() - 1]);
                    format!("{} = {}", self.names.of(&input.name), self.input(input, &shape))
                }
                Step::Input(input) => format!(
                    "{} = {}",
                    self.names.of(&input.name),
                    self.input(input, &format!("{:?}", input.shape))
                ),
                Step::Call(call) => self.call(call)?,
                Step::View { out, of, view: how } => format!(
                    "{} = {}{}",
                    self.names.of(out),
                    self.names.of(of),
                    view(how).ok_or("torch lacks this view")?
                ),
                Step::Free { names } if !names.is_empty() => format!(
                    "del {}",
                    names.iter().map(|name| self.names.of(name)).collect::<Vec<_>>().join(", ")
                ),
                Step::Read { name } if !self.samples && !self.has_spots => {
                    self.reads += 1;
                    format!("yield {}, {}", self.reads - 1, self.names.of(name))
                }
                Step::EmptyCache if self.samples => "empty_cache()".into(),
                Step::Sample { mark } if self.samples => format!("sample({})", json!(mark)),
                Step::Lap { .. } if self.samples => "count_lap()".into(),
                Step::Repeat { most: 2.., .. } if self.reference => String::new(),
                Step::Repeat { most: most @ 2.., .. } => format!("for _ in range({most}):"),
                Step::Each { input, shapes, .. } => {
                    let made = format!("{} = {}", self.names.of(&input.name), self.input(input, "shape"));
                    format!("for shape in {shapes:?}:\n{}{made}", "    ".repeat(depth + 1))
                }
                Step::Free { .. } | Step::Read { .. } => String::new(),
                _ if step.leaves_values_alone() => String::new(),
                _ => return Err(format!("an exported script lacks the step `{step}`")),
            };
            let (opens, before) = (line.starts_with("for "), self.lines.len());
            self.lines.extend((!line.is_empty()).then(|| "    ".repeat(depth) + &line));
            self.lines.extend(after.into_iter().flatten().map(|line| "    ".repeat(depth) + &line));
            self.block(step.body(), depth + usize::from(opens))?;
            if line.ends_with(':') && self.lines.len() == before + 1 {
                self.lines.pop();
            }
        }
        Ok(())
    }
}

/// `spots` are checked after their steps, or after the compiled function that holds those.
fn body(
    program: &Program,
    compiler: Option<&str>,
    spots: &[Spots],
    mut writer: Writer,
) -> Result<String, String> {
    let mut program = Sources::new(program.lower().map_err(|error| error.to_string())?, compiler).program;
    if (compiler.is_some() || !program.is_portable()) && !writer.samples {
        // What is only timed comes last.
        _ = program.steps.pop_if(|step| matches!(step, Step::Bench { label, .. } if label == "op"));
    }
    if compiler.is_some() {
        let kept: Vec<&String> = spots.iter().map(|own| &own.place.1).collect();
        let compiled = Compiled::of(&program, &kept, &mut |name| writer.names.of(name))
            .map_err(|why| why.to_string())?;
        writer.lines.extend(compiled.definitions.iter().map(|line| format!("    {line}")));
        writer.compiled = compiled.statements;
    }
    let steps: Vec<&Step> = program.flatten().collect();
    for own in spots {
        let (index, name, _) = &own.place;
        let last = (*index..)
            .find(|at| writer.compiled.get(at).is_none_or(|line| !line.is_empty()))
            .unwrap_or(*index);
        let changes = |step: &&Step| step.results().contains(&name) || !step.writes().is_empty();
        if !steps.get(index + 1..=last).is_some_and(|later| later.iter().any(changes)) {
            let line = spots::check(own, &writer.names.of(name));
            writer.after.entry(last).or_default().push(line);
        }
    }
    writer.block(&program.steps, 1)?;
    Ok(if writer.lines.is_empty() { "    pass".into() } else { writer.lines.join("\n") })
}

pub fn program(case: &Case) -> Result<&Program, String> {
    if let Work::Program(program) = &case.work {
        Ok(program)
    } else {
        Err("a claim that mixes steps and scripts has no standalone form".into())
    }
}

fn checked(claim: &Claim, subject: &Subject<'_>, names: &mut Names) -> Result<Value, String> {
    let (program, seed) = (&program(&claim.trigger)?.with_input_checks(), subject.seed_of(claim));
    let expected = faultline_oracle::expect(program, &program.streams(seed));
    let reads = || {
        program.flatten().filter_map(|step| if let Step::Read { name } = step { Some(name) } else { None })
    };
    // The inputs that are read only to see that they are unchanged may hold what they like.
    let inputs = |name: &String| {
        program
            .flatten()
            .any(|step| matches!(step, Step::Input(input) if input.name == *name && input.fill == Fill::Nan))
    };
    let finite = reads()
        .zip(&expected)
        .all(|(name, expected)| inputs(name) || expected.truth().iter().all(|value| !value.is_nan()));
    let limits = reads().zip(&expected).map(|(name, expected)| {
        if finite && expected.truth().iter().any(|value| value.is_nan()) {
            return "None".into();
        }
        let rows = expected.limits();
        let pair = |limits: Limits| format!("({}, {})", printed(limits.row), printed(limits.absolute));
        let special = damaged_rows(subject.damage.get(&claim.name), name, expected);
        let special: Vec<String> = special.iter().map(|&row| format!("{row}: {}", pair(rows[row]))).collect();
        // A bug in float64 too would hide behind the reference, so the oracle says what it can.
        let nonfinite = expected.nonfinite_values().map_or("None".into(), |count| count.to_string());
        let usual = widest(&rows);
        format!(
            "({}, {nonfinite}, {}, {}, {{{}}})",
            text(name),
            printed(usual.relative),
            pair(usual),
            special.join(", ")
        )
    });
    Ok(json!({
        "name": names.of(&claim.name), "reproduced": text(&endings::reproduced(claim)), "limits": limits.collect::<Vec<_>>(), "work": body(program, claim.trigger.compile.as_deref(), &[], Writer { seed, ..Writer::default() })?,
        "reference": body(program, None, &[], Writer { seed, reference: true, finite, ..Writer::default() })?,
    }))
}

/// What the steps of a claim's cases call besides torch.
fn helpers(claim: &Claim, seed: u64) -> String {
    let programs = || claim.cases().filter_map(|(_, case)| program(case).ok());
    let mut source = String::new();
    if !programs().all(Program::is_portable) {
        source += &format!("\nseed = {}\ntorch.manual_seed(seed)\n", seed % (1 << 62));
    }
    if programs().flat_map(Program::flatten).any(|step| matches!(step, Step::Derivative(_))) {
        source += &format!(
            "\nfrom typing import Any\n\nfrom torch.autograd import forward_ad\n\n\n{}\n",
            derivative_functions()
        );
    }
    if let Some(compiler) = &claim.trigger.compile {
        source +=
            &format!("\ncompiled = lambda function: torch.compile(function, backend={})\n", text(compiler));
        if source.contains("def gradients") {
            source += "\nimport torch._functorch.config\n\nif hasattr(torch._functorch.config, \"donated_buffer\"):\n    torch._functorch.config.donated_buffer = False\n";
        }
    }
    source
}

pub fn source(subject: &Subject<'_>, (import, device): (&str, &str)) -> Result<String, String> {
    let first = &subject.claims[0];
    let mut context = subject.endings(first);
    (context["heading"], context["settings"]) =
        (subject.heading("#").into(), settings(&first.trigger).into());
    (context["imports"], context["device"]) = (import.into(), device.into());
    let seed = subject.seed_of(first);
    let imports = context["imports"].as_str().unwrap_or_default().to_owned();
    context["imports"] = (imports + &helpers(first, seed)).into();
    context["seeded"] =
        subject.claims.iter().any(|claim| program(&claim.trigger).is_ok_and(Program::is_seeded)).into();
    context["refusal"] = first.refusal_passes.then_some(include_str!("templates/refusal.py.j2")).into();
    context["random"] = crate::template(include_str!("templates/random.py.j2"), context.clone()).into();
    if first.measure == Measure::Values && !program(&first.trigger)?.is_portable() {
        let trigger = subject.triggers.get(&first.name);
        let spots = trigger.map_or(&[][..], |trigger| &trigger.spots);
        let stopped = trigger.is_some_and(|own| own.outcome.failed() && own.damage.is_none());
        if spots.is_empty() && !stopped && !first.refusal_passes {
            return Err(spots::why_none(trigger));
        }
        let (stated, writer) = (
            program(&first.trigger)?.with_input_checks(),
            Writer { seed, has_spots: true, ..Writer::default() },
        );
        context["work"] = body(&stated, first.trigger.compile.as_deref(), spots, writer)?.into();
        context["reference"] =
            trigger.and_then(|own| own.reference.as_deref()).map(faultline_report::plain).into();
        return Ok(crate::template(include_str!("templates/spots.py.j2"), context));
    }
    if first.measure == Measure::Values {
        let mut names = Names::default();
        context["claims"] = subject
            .claims
            .iter()
            .map(|claim| checked(claim, subject, &mut names))
            .collect::<Result<_, _>>()?;
        return Ok(crate::template(include_str!("templates/values.py.j2"), context));
    }
    let sampled = |case: &Case| {
        body(
            program(case)?,
            case.compile.as_deref(),
            &[],
            Writer { seed: subject.seed, samples: true, ..Writer::default() },
        )
    };
    context["measure"] = match first.measure {
        Measure::Budget => "budget",
        Measure::Growth => "growth",
        Measure::Capacity => "capacity",
        _ => {
            return Err(format!(
                "`{}` compares times, which has no standalone form; export another claim",
                first.name
            ));
        }
    }
    .into();
    context["leaks"] = faultline_judge::leak_rule_in_python().into();
    (context["trigger"], context["control"]) =
        (sampled(&first.trigger)?.into(), first.controls.first().map(sampled).transpose()?.into());
    Ok(crate::template(include_str!("templates/memory.py.j2"), context))
}

/// The cell's dtype as torch names it.
pub fn cell_dtype(subject: &Subject<'_>) -> &'static str {
    dtype(subject.dtype.unwrap_or(DType::F32))
}
