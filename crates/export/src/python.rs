//! A program as a Python script. It checks its result against the same steps in float64 on the
//! CPU, written in their plainest form so that they do not share a layout's or a buffer's bug.

use faultline_oracle::tolerance::Limits;
use faultline_program::{Call, DType, Fill, Form, Input, Mark, Op, Program, Step};
use faultline_scenario::{Case, Claim, Measure, Work};
use faultline_worker_torch::spelling::{constant, dtype, expression, number, text, view};
use serde_json::{Value, json};

use crate::limits::{damaged_rows, printed, widest};
use crate::names::Names;
use crate::{Subject, endings};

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
        // Work that samples memory takes torch's own numbers, which need no scratch space.
        let seed = input.stream_seed(self.seed);
        let [normal, uniform] = if self.samples {
            ["randn", "rand"]
                .map(|draw| format!("torch.{draw}({shape}, generator=seeded({}))", seed % 1_000_000))
        } else {
            [format!("normal({}, {shape})", seed as i64), format!("uniform({}, {shape})[0]", seed as i64)]
        };
        let values = match input.fill {
            Fill::Normal { mean: 0.0, std: 1.0 } => normal,
            Fill::Normal { mean, std } => format!("({} + {} * {normal})", number(mean), number(std)),
            Fill::Uniform { low, high } => format!("({} + {} * {uniform})", number(low), number(high - low)),
            Fill::Ramp { start, step } => format!(
                "({} + {} * torch.arange(torch.Size({shape}).numel()).double()).view({shape})",
                number(start),
                number(step)
            ),
            Fill::Window { before, after } => {
                format!("torch.ones({shape}).tril({after}).triu(-{before}).log()")
            }
            Fill::Spiked { every, with } => format!(
                "{normal}.masked_fill(torch.arange(1, torch.Size({shape}).numel() + 1).view({shape}) % {every} == 0, {})",
                number(with.value().into())
            ),
            fill => {
                return constant(if stale { Fill::ZEROS } else { fill }, shape, &place)
                    .expect("a fill that scripts have")
                    + if self.reference { ".double()" } else { "" };
            }
        };
        if self.reference {
            format!("{values}.float().to({own}).double()")
        } else {
            format!("{values}.float().to({own}).to(device)")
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
            let line = match step {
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
                Step::Read { name } if !self.samples => {
                    self.reads += 1;
                    format!("yield {}, {}", self.reads - 1, self.names.of(name))
                }
                Step::EmptyCache if self.samples => "empty_cache()".into(),
                Step::Sample { mark } if self.samples => {
                    format!("sample({})", if *mark == Mark::Emptied { "emptied" } else { "held" })
                }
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
            self.block(step.body(), depth + usize::from(opens))?;
            if line.ends_with(':') && self.lines.len() == before + 1 {
                self.lines.pop();
            }
        }
        Ok(())
    }
}

fn body(program: &Program, mut writer: Writer) -> Result<String, String> {
    writer.block(&program.lower().map_err(|error| error.to_string())?.steps, 1)?;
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
        "name": names.of(&claim.name), "reproduced": text(&endings::reproduced(claim)), "limits": limits.collect::<Vec<_>>(), "work": body(program, Writer { seed, ..Writer::default() })?,
        "reference": body(program, Writer { seed, reference: true, finite, ..Writer::default() })?,
    }))
}

pub fn source(subject: &Subject<'_>, (import, device): (&str, &str)) -> Result<String, String> {
    let first = &subject.claims[0];
    let mut context = subject.endings(first);
    (context["heading"], context["settings"]) =
        (subject.heading("#").into(), settings(&first.trigger).into());
    (context["imports"], context["device"]) = (import.into(), device.into());
    if first.measure == Measure::Values {
        let mut names = Names::default();
        context["claims"] = subject
            .claims
            .iter()
            .map(|claim| checked(claim, subject, &mut names))
            .collect::<Result<_, _>>()?;
        context["seeded"] =
            subject.claims.iter().any(|claim| program(&claim.trigger).is_ok_and(Program::is_seeded)).into();
        return Ok(crate::template(include_str!("templates/values.py.j2"), context));
    }
    let sampled =
        |case| body(program(case)?, Writer { seed: subject.seed, samples: true, ..Writer::default() });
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
    (context["trigger"], context["control"]) =
        (sampled(&first.trigger)?.into(), first.controls.first().map(sampled).transpose()?.into());
    Ok(crate::template(include_str!("templates/memory.py.j2"), context))
}

/// The cell's dtype as torch names it.
pub fn cell_dtype(subject: &Subject<'_>) -> &'static str {
    dtype(subject.dtype.unwrap_or(DType::F32))
}
