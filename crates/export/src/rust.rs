//! A program as one Rust file for candle. candle lacks some ops in f64, so the file makes the very
//! inputs that the oracle saw, and carries a sample of the oracle's answers.

use faultline_program::{Call, DType, Fill, Input, Step, View, mix};
use faultline_record::Damage;
use faultline_scenario::{Claim, Measure};
use serde_json::{Value, json};

use crate::limits::{damaged_rows, printed, widest};
use crate::names::Names;
use crate::{Subject, endings};

const SAMPLES: usize = 48;

struct Writer {
    names: Names,
    lines: Vec<String>,
    seed: u64,
    damage: Option<Damage>,
    expected: std::vec::IntoIter<faultline_oracle::Expected>,
}

fn dtype(dtype: DType) -> String {
    format!("DType::{}", dtype.to_string().to_uppercase())
}

fn number(value: f64) -> String {
    match value {
        f64::INFINITY => "f64::INFINITY".into(),
        f64::NEG_INFINITY => "f64::NEG_INFINITY".into(),
        _ if value.is_nan() => "f64::NAN".into(),
        _ => format!("{value:?}"),
    }
}

/// Some places in the rows that were furthest off, which a random sample of a large result would miss.
fn worst_places(damage: &Damage, shape: &[usize]) -> Vec<usize> {
    let back = |dim: usize| shape.len().checked_sub(dim).map_or(1, |dim| shape[dim]);
    let (map, height, width, elements) =
        (&damage.heat_map, back(2), back(1), shape.iter().product::<usize>());
    let bins = map
        .lines
        .iter()
        .enumerate()
        .flat_map(|(line, bins)| bins.iter().enumerate().map(move |(bin, ratio)| (line, bin, *ratio)));
    let Some((line, bin, _)) =
        bins.max_by(|a, b| a.2.unwrap_or(f32::MAX).total_cmp(&b.2.unwrap_or(f32::MAX)))
    else {
        return Vec::new();
    };
    let heads = line * map.heads_per_line..(line + 1) * map.heads_per_line;
    let rows = heads.flat_map(|head| {
        (bin * map.rows_per_bin..height.min((bin + 1) * map.rows_per_bin)).map(move |row| head * height + row)
    });
    rows.map(|row| row * width + mix(1, row as u64) as usize % width.max(1))
        .filter(|&at| at < elements)
        .take(4 * SAMPLES)
        .collect()
}

impl Writer {
    fn input(&mut self, input: &Input, shape: &[usize]) -> String {
        let seed = input.stream_seed(self.seed);
        let element = match input.fill {
            Fill::Normal { mean, std } => format!("|i| {mean:?} + {std:?} * normal({seed}, i)"),
            Fill::Uniform { low, high } => format!("|i| {low:?} + {:?} * random({seed}, i).0", high - low),
            Fill::Ramp { start, step } => format!("|i| {start:?} + {step:?} * i as f64"),
            Fill::Window { before, after } => {
                let back = |dim: usize| shape.len().checked_sub(dim).map_or(1, |dim| shape[dim]);
                format!(
                    "|i| if i % {0} + {before} >= i / {0} % {1} && i % {0} <= i / {0} % {1} + {after} {{ 0.0 }} else {{ f64::NEG_INFINITY }}",
                    back(1),
                    back(2)
                )
            }
            Fill::Spiked { every, with } => {
                format!(
                    "|i| if (i + 1) % {every} == 0 {{ {} }} else {{ normal({seed}, i) }}",
                    number(with.value().into())
                )
            }
            Fill::Given => {
                let values = input.values(0).to_f64().into_iter().map(number).collect::<Vec<_>>().join(", ");
                format!("|i| [{values}][i]")
            }
            fill => format!("|_| {}", number(fill.constant().expect("a fill that programs have").into())),
        };
        format!(
            "let {} = tensor(&{shape:?}, {}, device, {element})?;",
            self.names.of(&input.name),
            dtype(input.dtype)
        )
    }

    fn call(&mut self, call: &Call) -> Result<String, String> {
        let (out, args) =
            (self.names.of(&call.out), call.args.iter().map(|arg| self.names.of(arg)).collect::<Vec<_>>());
        let (made, needs) = faultline_worker_candle::in_rust(call, &out, &args)?;
        self.lines.extend(needs.iter().map(|need| format!("needs({need}, {:?})?;", call.op.name())));
        Ok(if call.form.overwrites() { format!("{made};") } else { format!("let {out} = {made};") })
    }

    fn read(&mut self, name: &str) -> String {
        let expected = self.expected.next().expect("a reference for each read");
        let (truth, rows) = (expected.truth(), expected.limits());
        let usual = widest(&rows);
        // The count of the others has to do for them.
        let sample = |at: usize| expected.is_a_number(at).then(|| format!("({at}, {})", number(truth[at])));
        let place = |sample: usize| {
            if truth.len() <= SAMPLES {
                sample
            } else {
                (mix(0, sample as u64) % truth.len() as u64) as usize
            }
        };
        let damage = self.damage.as_ref().filter(|damage| damage.tensor == name);
        let damaged = damage.map(|damage| worst_places(damage, expected.shape())).unwrap_or_default();
        let samples: Vec<String> = (0..truth.len().min(SAMPLES))
            .map(place)
            .chain(damaged.into_iter().filter(|_| truth.len() > SAMPLES))
            .filter_map(sample)
            .collect();
        let (row, width) =
            (damaged_rows(damage, name, &expected).first().copied(), truth.len() / rows.len().max(1));
        let in_row = row
            .into_iter()
            .flat_map(|row| (row * width..(row + 1) * width).step_by(width.div_ceil(4 * SAMPLES)));
        format!(
            "right &= check({name:?}, &{}, {:?}, ({}, {}), &[{}], ({}, &[{}]))?;",
            self.names.of(name),
            expected.nonfinite_values(),
            printed(usual.absolute),
            printed(usual.relative),
            samples.join(", "),
            printed(row.map_or(0.0, |row| rows[row].row)),
            in_row.filter_map(sample).collect::<Vec<_>>().join(", ")
        )
    }

    fn step(&mut self, step: &Step) -> Result<(), String> {
        let line = match step {
            Step::Input(input) => self.input(input, &input.shape),
            Step::Call(call) => self.call(call)?,
            Step::View { out, of, view } => {
                let view = match view {
                    View::Permute { dims } => format!("permute(vec!{dims:?})"),
                    View::Slice { dim, start, len, step: 1 } => format!("narrow({dim}, {start}, {len})"),
                    View::Expand { shape } => format!("broadcast_as(vec!{shape:?})"),
                    View::Reshape { shape } => format!("reshape(vec!{shape:?})"),
                    _ => return Err("candle has no stepped slice".into()),
                };
                format!("let {} = {}.{view}?;", self.names.of(out), self.names.of(of))
            }
            Step::Read { name } => self.read(name),
            Step::Free { .. } => return Ok(()),
            _ => return Err(format!("an exported program lacks the step `{step}`")),
        };
        self.lines.push(line);
        Ok(())
    }
}

fn function(claim: &Claim, subject: &Subject<'_>, names: &mut Names) -> Result<Value, String> {
    if claim.measure != Measure::Values {
        return Err(format!(
            "`{}` measures memory or time, which has a standalone form for torch alone",
            claim.name
        ));
    }
    let (program, seed) =
        (&crate::python::program(&claim.trigger)?.with_input_checks(), subject.seed_of(claim));
    let expected = faultline_oracle::expect(program, &program.streams(seed)).into_iter();
    let mut writer = Writer {
        names: Names::default(),
        lines: Vec::new(),
        seed,
        damage: subject.damage.get(&claim.name).cloned(),
        expected,
    };
    // The template's own names.
    ["right", "tensor", "normal", "attend", "needs"]
        .iter()
        .for_each(|taken| _ = writer.names.of(&format!("%{taken}")));
    let lowered = program.lower().map_err(|error| error.to_string())?;
    lowered.values_only().steps.iter().try_for_each(|step| writer.step(step))?;
    Ok(json!({
        "name": format!("claim_{}", names.of(&claim.name)), "lines": writer.lines,
        "reproduced": format!("{:?}", endings::reproduced(claim)),
        "raises": endings::raises(claim, subject.triggers.get(&claim.name)).to_string(),
    }))
}

pub fn source(subject: &Subject<'_>, (device, feature): (&str, &str)) -> Result<String, String> {
    let mut names = Names::default();
    let claims = subject
        .claims
        .iter()
        .map(|claim| function(claim, subject, &mut names))
        .collect::<Result<Vec<_>, _>>()?;
    let calls = |function: &str| json!(claims).to_string().contains(function);
    let attend = calls("attend(").then(|| {
        let code =
            faultline_worker_candle::ATTEND_SOURCE.lines().skip_while(|line| !line.starts_with("use "));
        code.map(|line| format!("    {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    });
    Ok(crate::template(
        include_str!("templates/main.rs.j2"),
        json!({"heading": subject.heading("//"), "device": device, "feature": feature, "claims": claims, "attend": attend, "needs": calls("needs("), "other": format!("{:?}", endings::OTHER)}),
    ))
}
