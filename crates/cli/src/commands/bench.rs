use std::path::Path;
use std::rc::Rc;

use anyhow::Context;
use faultline_bench::{NAMES, Plan, Workload};
use faultline_record::{Line, Profile, Writer};
use faultline_report::formats::{bench, table};
use faultline_runner::Request;

use crate::args::{self, Backends, DTypes, Readable, Recording, Stack};
use crate::progress::Display;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It exits with 1 if some backend's output is wrong, and with 3 if nothing got a rate or a backend \
    that you named does not start.\n\nExamples:\n  \
    faultline bench attention --backend torch,onnxruntime,openvino,iree,mlx\n  \
    faultline bench model.onnx --backend onnxruntime:cpu,openvino:cpu\n  \
    faultline bench matmul --backend torch:cpu --with torch==2.5.1 --with torch==2.16.0"
)]
#[command(mut_arg("wanted", |arg| arg.help("Use this release of a Python package. Name two of one package to see them side by side")))]
pub struct Args {
    /// attention, matmul, conv, transformer-block or unet-block; a scenario or a case file; or an ONNX file [default: the five]
    #[arg(value_name = "WORKLOAD|FILE")]
    workloads: Vec<String>,
    #[command(flatten)]
    backends: Backends,
    #[command(flatten)]
    dtypes: DTypes,
    #[command(flatten)]
    stack: Stack,
    /// `full` has SDXL's sizes at 1024x1024, which suit a GPU
    #[arg(long, default_value = "quick", value_parser = ["quick", "full"])]
    profile: String,
    /// How often each backend gets a turn
    #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u32).range(2..=1000))]
    rounds: u32,
    /// Threads on the CPU, for every backend [default: one for each core]
    #[arg(long, value_name = "N", value_parser = args::threads())]
    threads: Option<u32>,
    #[command(flatten)]
    recording: Recording,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

fn workloads(name: &str, profile: Profile, scratch: &Path) -> anyhow::Result<Vec<Workload>> {
    if args::is_onnx(name.as_ref()) {
        return Ok(vec![
            Workload::of_model(name.as_ref(), scratch).with_context(|| format!("cannot read {name}"))?,
        ]);
    }
    let unknown = match Workload::built_in(name, profile) {
        Ok(workload) => return Ok(vec![workload]),
        Err(unknown) => unknown,
    };
    let is_file = faultline_casefile::is_case_file(name.as_ref());
    let own =
        crate::catalogue::select_one(name).map_err(|error| if is_file { error } else { unknown.into() })?;
    Ok(Workload::of_scenario(&own.scenario, profile, |claim| own.has(claim)))
}

pub fn main(mut args: Args) -> anyhow::Result<Status> {
    let profile = if args.profile == "full" { Profile::Full } else { Profile::Quick };
    let mut request = Request::new(Vec::new(), args.recording.results);
    request.machine = args.recording.machine.unwrap_or(request.machine);
    if args.workloads.iter().any(|own| !NAMES.contains(&&**own) && !args::is_onnx(own.as_ref())) {
        args.stack.add_the_projects()?;
        crate::project::sign(&mut request)?;
    }
    let (display, pins) = (Rc::new(Display::new(false)), args.stack.take_rival_pins());
    let mut runner = args.stack.open(display.clone(), |options| {
        let cores = faultline_meter::fingerprint().cores.unwrap_or(1);
        (options.profile, options.threads) = (profile, Some(args.threads.unwrap_or(cores)));
    })?;
    pins.iter().try_for_each(|pin| runner.check_release(pin))?;
    let (scratch, mut all) = (runner.folder()?, Vec::new());
    let names = if args.workloads.is_empty() { NAMES.map(String::from).into() } else { args.workloads };
    for name in &names {
        all.extend(workloads(name, profile, scratch.path())?);
    }
    Writer::prepare(&request.results, &request.machine)?;
    let are_models = args.backends.is_empty() && names.iter().all(|name| args::is_onnx(name.as_ref()));
    let backends = if are_models {
        vec![faultline_adapters::usual_for_onnx()]
    } else {
        args.backends.chosen(&request.backends)
    };
    let (mut stacks, required) =
        (faultline_bench::stacks(&mut runner, &backends, &pins)?, args.backends.required());
    stacks.retain(|own| own.target.is_ok() || required.contains(&own.backend) || own.release.is_some());
    let is_missing = stacks.iter().any(|own| own.target.is_err());
    let run = runner.describe(
        &request,
        stacks.iter().flat_map(|own| &own.target).map(|own| own.device.clone()).collect(),
    );
    let mut writer = Writer::create(&request.results, &run)?;
    writer.append(&Line::Run(Box::new(run.clone())))?;
    let (plan, mut text, mut cells) =
        (Plan { stacks, dtypes: args.dtypes.named, rounds: args.rounds }, String::new(), Vec::new());
    for workload in &all {
        let mut found = faultline_bench::bench(&mut runner, &plan, workload, &*display)?;
        found.run.clone_from(&run.id);
        let line = Line::Bench(Box::new(found.clone()));
        writer.append(&line)?;
        text += &match args.format {
            Readable::Table => bench::table(&found),
            Readable::Markdown => bench::markdown(&found),
            Readable::Json => line.to_json() + "\n",
        };
        cells.extend(found.cells);
    }
    display.finish();
    crate::print(
        &(text
            + &if args.format == Readable::Json {
                String::new()
            } else {
                table::paragraph(0, bench::LEGEND)
            }),
    );
    say!("\nseed {}; results are in {}", run.seed, writer.path().display());
    let is_wrong = cells.iter().any(|cell| cell.outcome.failed());
    Ok(Status::of(is_missing || (!is_wrong && cells.iter().all(|cell| cell.its_per_sec.is_none())), is_wrong))
}
