use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultline_program::{DType, Op};
use faultline_record::{Backend, Covered, Line, Sweep, Writer};
use faultline_report::formats::sweep;
use faultline_report::history::History;
use faultline_runner::{Progress, Request, RunError, Runner, Shard, Target};
use faultline_sweep::{Catalogue, Plan};

use crate::args::{self, Backends, DTypes, Readable, Recording, Stack};
use crate::progress::Display;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Each fault is written as a case file, which `run`, `bisect` and `export` take.\n\nExamples:\n  \
    faultline sweep\n  faultline sweep --backend torch:cpu --with torch==2.0.1 --budget 300\n  \
    faultline sweep --op conv2d,sdpa --dtype f16 --seed 7\n  faultline sweep --backend torch:cpu --gradients --compile --budget 600"
)]
pub struct Args {
    /// An op, by its name in PyTorch or in case files [default: all]
    #[arg(long = "op", value_name = "OP", value_delimiter = ',')]
    ops: Vec<String>,
    /// On torch, also check each op's gradient and its forward-mode derivative
    #[arg(long)]
    gradients: bool,
    /// On torch, also check ops and short chains of them under torch.compile
    #[arg(long)]
    compile: bool,
    #[command(flatten)]
    backends: Backends,
    #[command(flatten)]
    dtypes: DTypes,
    #[command(flatten)]
    stack: Stack,
    /// The time for all backends together, once they are installed
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = args::seconds)]
    budget: Duration,
    /// End sooner, after the seed's first N programs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    programs: Option<u64>,
    /// The seed of the programs and their inputs [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Try the Kth of N shares of a seed's programs
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    recording: Recording,
    /// The folder for the case files [default: beside the results, under the run's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

/// With less time than this for each backend, a plain sweep keeps to the portable ops.
const TIME_FOR_ALL: Duration = Duration::from_secs(15);

fn runs_torch(backend: Backend) -> bool {
    faultline_adapters::of(backend.framework()).is_some_and(|own| own.runs_torch())
}

/// Unless it `is_needed`, the sweep goes on without it where torch's tests give no calls.
fn catalogue(
    runner: &mut Runner,
    target: &Target,
    ops: &[String],
    is_needed: bool,
    progress: &dyn Progress,
) -> Result<Option<Arc<Catalogue>>, RunError> {
    match Catalogue::of(runner, target, ops, progress)? {
        Ok(catalogue) => Ok(Some(Arc::new(catalogue))),
        Err(why) if is_needed => {
            Err(RunError::Stopped(format!("no calls can be taken from torch's tests: {why}")))
        }
        Err(why) => {
            progress.note(&format!(
                "warning: only the portable ops are swept, since torch's tests gave no calls: {why}"
            ));
            Ok(None)
        }
    }
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let (mut portable, mut unknown) = (Vec::<Op>::new(), None);
    for name in &args.ops {
        match faultline_sweep::ops_named(name) {
            Ok(ops) => portable.extend(ops),
            Err(error) => unknown = unknown.or(Some(error)),
        }
    }
    let (floats, other_dtypes): (Vec<DType>, Vec<DType>) =
        args.dtypes.named.iter().partition(|dtype| DType::FLOATS.contains(dtype));
    let has_portable =
        (args.ops.is_empty() || !portable.is_empty()) && (other_dtypes.is_empty() || !floats.is_empty());
    let needs_torch = args.gradients || args.compile || unknown.is_some() || !other_dtypes.is_empty();
    if needs_torch && !args.backends.chosen(&faultline_runner::candidates()).into_iter().any(runs_torch) {
        unknown.map_or(Ok(()), Err)?;
        anyhow::bail!(
            "--gradients, --compile and dtypes other than f32, f16 and bf16 are for a torch backend; name one"
        );
    }
    let mut request = Request::new(Vec::new(), args.recording.results);
    (request.machine, request.shard) = (args.recording.machine.unwrap_or(request.machine), args.shard);
    Writer::prepare(&request.results, &request.machine)?;
    args.out.iter().try_for_each(|out| args::make_folder(out))?;
    let display = Rc::new(Display::new(args.format == Readable::Json));
    let mut runner =
        args.stack.open(display.clone(), |options| options.seed = args.seed.unwrap_or(options.seed))?;
    let (mut targets, mut missing) = (Vec::new(), false);
    for backend in args.backends.chosen(&request.backends) {
        match runner.targets(backend)? {
            Ok(found) => targets.extend(found),
            Err(absent) => {
                let required = args.backends.required().contains(&backend);
                display.note(&format!(
                    "{}: {backend} cannot run: {}",
                    if required { "error" } else { "note" },
                    absent.why
                ));
                missing |= required;
            }
        }
    }
    let (mut findings, mut sweeps, dtypes) = (Vec::new(), Vec::new(), args.dtypes.named);
    let run = runner.describe(&request, targets.iter().map(|target| target.device.clone()).collect());
    if !targets.is_empty() {
        let is_broad = args.ops.is_empty()
            && args.programs.is_none()
            && args.budget / targets.len() as u32 >= TIME_FOR_ALL;
        let mut catalogues = Vec::new();
        for target in &targets {
            let is_wanted = (needs_torch || is_broad) && runs_torch(target.device.backend);
            let wanted = is_wanted.then(|| catalogue(&mut runner, target, &args.ops, needs_torch, &*display));
            catalogues.push(wanted.transpose()?.flatten());
        }
        let end = Instant::now() + args.budget;
        let mut plan =
            Plan::new(args.budget, args.out.unwrap_or(request.results.join(&request.machine).join(&run.id)));
        (plan.ops, plan.dtypes, plan.shard) = (portable, dtypes.clone(), args.shard);
        (plan.portable, plan.gradients, plan.compile) = (has_portable, args.gradients, args.compile);
        plan.programs = args.programs;
        plan.known.scenarios = crate::catalogue::all(false)?;
        plan.known.found = History::load(&request.results.join(&request.machine)).found().collect();
        let mut writer = Writer::create(&request.results, &run)?;
        let mut record = |mut line: Line| {
            line.set_run(&run.id);
            writer.append(&line)?;
            display.line(&line);
            match line {
                Line::Finding(finding) => findings.push(*finding),
                Line::Sweep(sweep) => sweeps.push(*sweep),
                _ => {}
            }
            Ok(())
        };
        record(Line::Run(Box::new(run.clone())))?;
        for (done, target) in targets.iter().enumerate() {
            display.cell(done, targets.len(), &target.device.backend.to_string());
            plan.budget = end.saturating_duration_since(Instant::now()) / (targets.len() - done) as u32;
            plan.catalogue = catalogues[done].take();
            faultline_sweep::sweep(&mut runner, target, &plan, &*display, &mut record)?;
        }
        display.finish();
        match args.format {
            Readable::Table => crate::print(&sweep::table(&findings, &sweeps)),
            Readable::Markdown => crate::print(&sweep::markdown(&findings, &sweeps)),
            Readable::Json => {}
        }
        say!("\nseed {}; results are in {}", run.seed, writer.path().display());
    }
    args::warn_of_idle_pins(&runner, sweeps.iter().map(|sweep| sweep.backend));
    let idle = !sweeps.iter().flat_map(|sweep| &sweep.covered).any(Covered::is_checked);
    if idle && !missing {
        let lacks_dtypes =
            |target: &Target| !dtypes.is_empty() && !dtypes.iter().any(|&own| target.device.has_dtype(own));
        let lacks_ops = |sweep: &Sweep| {
            sweep.total(|cell| cell.refused) > 0
                || (!sweep.untried.is_empty()
                    && sweep.untried.values().all(|why| why != faultline_sweep::NOT_REACHED))
        };
        let why = if sweeps.iter().any(|sweep| sweep.total(|cell| cell.not_checked) > 0) {
            "the programs ran, and none could be judged; try a narrower --dtype, which has a wider one as its reference"
        } else if targets.iter().all(lacks_dtypes) {
            "the backends lack those dtypes; `faultline doctor` lists theirs"
        } else if sweeps.iter().any(lacks_ops) {
            "no backend that was tried has those ops in those dtypes; name others, or another --backend"
        } else {
            "--budget is too short, or --programs and --shard leave too few programs"
        };
        say!("error: nothing was checked: {why}");
    }
    Ok(Status::of(idle || missing, findings.iter().any(|finding| finding.news)))
}
