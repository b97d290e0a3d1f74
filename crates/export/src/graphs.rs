//! A program as a script for a runtime that takes graphs. It carries a few of the reference's values.

use std::collections::BTreeMap;

use faultline_program::{Fill, Input, Program, Step};
use faultline_record::Spots;
use faultline_scenario::Measure;
use faultline_worker_runtimes::Language;
use faultline_worker_torch::spelling::{number, text};

use crate::{Subject, python, spots};

/// A function from a shape to the very values that a run had.
fn in_numpy(input: &Input, seed: u64) -> Result<String, String> {
    const PLACES: &str = "np.arange(np.prod(shape, dtype=int)).reshape(shape)";
    let normal = format!("normal({}, shape)", input.stream_seed(seed));
    let values = match (input.fill, &input.given) {
        (_, Some(given)) => {
            let numbers: Vec<String> = given.tensor.to_f64().into_iter().map(number).collect();
            format!("np.reshape([{}], shape)", numbers.join(", "))
        }
        (Fill::Normal { mean, std }, _) => format!("{} + {} * {normal}", number(mean), number(std)),
        (Fill::Uniform { low, high }, _) => {
            format!(
                "{} + {} * uniform({}, shape)[0]",
                number(low),
                number(high - low),
                input.stream_seed(seed)
            )
        }
        (Fill::Ramp { start, step }, _) => format!("{} + {} * {PLACES}", number(start), number(step)),
        (Fill::Window { before, after }, _) => {
            format!("np.where(np.triu(np.tril(np.ones(shape), {after}), -{before}), 0, -np.inf)")
        }
        (Fill::Spiked { every, with }, _) => {
            format!("np.where(({PLACES} + 1) % {every}, {normal}, {})", number(with.value().into()))
        }
        (fill, _) => return Err(format!("an exported script lacks the fill {fill:?}")),
    };
    Ok(format!("{}: (\"{}\", lambda shape: {values})", text(&input.stream), input.dtype))
}

fn inputs(program: &Program, seed: u64) -> Result<Vec<String>, String> {
    let streamed = program.flatten().filter_map(|step| match step {
        Step::Input(input) if input.fill.constant().is_none() => Some((&input.stream, input)),
        _ => None,
    });
    BTreeMap::from_iter(streamed).into_values().map(|input| in_numpy(input, seed)).collect()
}

fn truth(own: &Spots) -> String {
    let ((read, name, _), together) =
        (&own.place, own.together.map_or("None".into(), crate::limits::printed));
    format!(
        "({read}, {}, \"{}\", {:?}, {}, {}, {together})",
        text(name),
        own.dtype,
        own.shape,
        own.first,
        spots::values(own)
    )
}

pub fn source(subject: &Subject<'_>, language: Language, set_up: &str) -> Result<String, String> {
    let claim = &subject.claims[0];
    if claim.measure != Measure::Values {
        return Err(format!(
            "on {}, faultline itself measures the memory or time of `{}`, so there is no standalone form",
            subject.backend, claim.name
        ));
    }
    let trigger = subject.triggers.get(&claim.name);
    let truths: Vec<String> = trigger.iter().flat_map(|own| &own.spots).map(truth).collect();
    if truths.is_empty() && !trigger.is_some_and(|own| own.outcome.failed()) {
        return Err(spots::why_none(trigger));
    }
    let stated = python::program(&claim.trigger)?.with_input_checks();
    let program = stated.lower().map_err(|error| error.to_string())?.values_only();
    let work = language.translate(&program, true)?;
    let mut context = subject.endings(claim);
    (context["heading"], context["settings"]) =
        (subject.heading("#").into(), python::settings(&claim.trigger).into());
    (context["set_up"], context["onnx"]) = (set_up.into(), (language == Language::Onnx).into());
    (context["seeded"], context["threads"]) =
        (program.is_seeded().into(), claim.trigger.threads.unwrap_or(0).into());
    (context["inputs"], context["truths"]) =
        (inputs(&program, subject.seed_of(claim))?.into(), truths.into());
    context["work"] = work.lines().filter(|line| *line != "pass").collect::<Vec<_>>().join("\n").into();
    Ok(crate::template(include_str!("templates/graphs.py.j2"), context))
}
