use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use faultline_checkup::{Examination, Plan};
use faultline_envs::{Envs, Installed, Python};
use faultline_program::DType;
use faultline_record::{Checkup, Grade, Line, Run, SHARED, Writer};
use faultline_report::formats::checkup;
use faultline_runner::{Progress, Request, RunError, Runner};

use crate::args::{self, Backends, DTypes, Readable, Stack};
use crate::followed::Recording;
use crate::progress::Display;
use crate::status::Status;

/// Past this many budgets the answer is given as it stands, whatever a driver or a reference is still doing.
const OVERTIME: f64 = 1.08;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It uses the Python that you use, and installs nothing unless --with or --backend asks for it. It exits with 1 if a dtype \
    is broken, and with 3 if no dtype got a grade or a backend that you named does not start.\n\nExamples:\n  \
    faultline checkup\n  faultline checkup --python ~/ComfyUI/venv --budget 300\n  faultline checkup --share my-gpu.jsonl"
)]
#[command(mut_arg("backends", |arg| arg.help("A backend such as torch:mps or candle:cpu [default: the GPU that your torch uses, or else the CPU]")))]
#[command(mut_arg("named", |arg| arg.help("f32, f16 or bf16 [default: all three]")))]
#[command(mut_arg("timeout", |arg| arg.help("The longest that one check may take [default: a sixth of the budget]")))]
pub struct Args {
    #[command(flatten)]
    backends: Backends,
    #[command(flatten)]
    dtypes: DTypes,
    #[command(flatten)]
    stack: Stack,
    /// The time for all backends together
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = args::seconds)]
    budget: Duration,
    #[command(flatten)]
    recording: Recording,
    /// Also write a small file for the public table, with no user name, host name or path. Nothing is sent
    #[arg(long, value_name = "FILE")]
    share: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

const POINT_AT_ONE: &str = "Run this in the folder of ComfyUI, A1111 or InvokeAI, activate the environment that has \
    your torch, or name it: faultline checkup --python PATH";

fn users_python(named: Option<&Path>, end: Instant) -> Result<Installed, RunError> {
    let Some(named) = named else {
        return Installed::find(end).map_err(|tried| {
            let tried = tried.iter().map(|(python, why)| format!(" Tried {}: {why}.", python.display()));
            RunError::Stopped(format!(
                "no Python with torch was found.{} {POINT_AT_ONE}",
                String::from_iter(tried)
            ))
        });
    };
    let python = Python::own(named).ok_or_else(|| {
        RunError::Usage(format!("there is no Python at {}. {POINT_AT_ONE}", named.display()))
    })?;
    Installed::describe(&python.executable, end.saturating_duration_since(Instant::now()))
        .map_err(|why| RunError::Stopped(format!("cannot use {}: {why}. {POINT_AT_ONE}", named.display())))
}

/// Before the work, so that a minute of it is not lost.
fn check_share(path: &Path) -> anyhow::Result<()> {
    let is_ours = faultline_checkup::validate(path).is_ok()
        || path.metadata().is_ok_and(|own| own.is_file() && own.len() == 0);
    let name = path.display();
    ensure!(
        is_ours || path.symlink_metadata().is_err(),
        "{name} exists, and is no shared checkup; give --share another name"
    );
    let folder = std::path::absolute(path)?;
    ensure!(
        folder.parent().is_some_and(Path::is_dir),
        "there is no folder for {name}; make it, or give --share another"
    );
    Ok(())
}

fn share(path: &Path, run: &Run, checkups: &[Checkup]) -> anyhow::Result<()> {
    let text = faultline_checkup::shareable(run, checkups);
    let name = path.display();
    std::fs::write(path, &text).with_context(|| format!("cannot write {name}; give --share another name"))?;
    say!("\nNothing was sent. This is all that {name} holds:\n\n{text}");
    say!(
        "To publish it, add it to faultline's repository as results/{SHARED}/{}.jsonl in a pull request.",
        run.id
    );
    Ok(())
}

/// Where the answer goes.
struct Outlet {
    format: Readable,
    request: Request,
    is_recorded: bool,
    share: Option<PathBuf>,
    required: Vec<faultline_record::Backend>,
}

impl Outlet {
    fn answer(&self, examination: &Examination) -> anyhow::Result<Status> {
        let (mut run, mut checkups) = (self.request.describe(), examination.results());
        (run.seed, run.fingerprint.devices) = (faultline_checkup::SEED, examination.devices());
        checkups.iter_mut().filter(|_| self.is_recorded).for_each(|own| own.run.clone_from(&run.id));
        let line = |own: &Checkup| Line::Checkup(Box::new(own.clone()));
        crate::print(&match self.format {
            Readable::Table => checkups.iter().map(checkup::table).collect::<Vec<_>>().join("\n"),
            Readable::Markdown => checkups.iter().map(checkup::markdown).collect(),
            Readable::Json => checkups.iter().map(|own| line(own).to_json() + "\n").collect(),
        });
        if self.is_recorded {
            let mut writer = Writer::create(&self.request.results, &run)?;
            let mut lines = [Line::Run(Box::new(run.clone()))].into_iter().chain(checkups.iter().map(line));
            lines.try_for_each(|line| writer.append(&line))?;
            say!("results are in {}", writer.path().display());
        }
        let grades = || checkups.iter().flat_map(|own| own.dtypes.values());
        let is_blank = grades().all(|own| own.right + own.wrong == 0);
        match &self.share {
            Some(_) if is_blank => say!("nothing was checked, so there is nothing to share"),
            Some(path) => share(path, &run, &checkups)?,
            None => {}
        }
        let is_missing =
            checkups.iter().any(|own| own.device.is_none() && self.required.contains(&own.backend));
        Ok(Status::of(
            is_missing || grades().all(|own| own.grade == Grade::NotChecked),
            grades().any(|own| own.grade == Grade::Broken),
        ))
    }
}

fn examine(plan: Plan, mut runner: Runner, display: &Display, outlet: &Outlet) -> anyhow::Result<Status> {
    let last = plan.end + plan.budget.mul_f64(OVERTIME - 1.0);
    let (examination, (working, done), clear) =
        (&Examination::new(plan), mpsc::channel::<()>(), display.clearer());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if done.recv_timeout(last.saturating_duration_since(Instant::now()))
                == Err(RecvTimeoutError::Timeout)
            {
                clear();
                faultline_process::clean_up_and_exit(|| {
                    crate::exit_status(outlet.answer(examination)).into()
                });
            }
        });
        let ran = examination.run(&mut runner, display);
        drop((runner, working));
        ran
    })?;
    display.finish();
    outlet.answer(examination)
}

pub fn main(mut args: Args) -> anyhow::Result<Status> {
    let mut end = Instant::now() + args.budget;
    let dtypes = DType::FLOATS
        .into_iter()
        .filter(|own| args.dtypes.named.is_empty() || args.dtypes.named.contains(own));
    if let Some(dtype) = args.dtypes.named.iter().find(|dtype| !DType::FLOATS.contains(dtype)) {
        anyhow::bail!("a checkup grades f32, f16 and bf16, and not {dtype}");
    }
    args.share.as_deref().map(check_share).transpose()?;
    let (request, is_recorded) = args.recording.request()?;
    faultline_process::clean_up_on_interrupt();

    let named = args.backends.chosen(&faultline_runner::candidates());
    let has_python =
        args.backends.is_empty() || named.iter().any(|&own| faultline_adapters::is_base(own, "torch"));
    let is_users = has_python && !args.stack.pins().iter().any(Envs::is_base);
    let installed = is_users.then(|| users_python(args.stack.python.as_deref(), end)).transpose()?;
    if let Some(found) = &installed {
        say!("checking torch {} in {}", found.version, found.executable.display());
        args.stack.python = Some(found.executable.clone());
    }
    let pinned = Vec::from_iter(args.stack.pins().iter().map(|pin| pin.package.clone()));
    let usual = faultline_checkup::usual_backends(installed.as_ref(), &pinned);
    let backends = if args.backends.is_empty() { usual } else { named };

    let display = Rc::new(Display::new(false));
    let mut runner = args.stack.open(display.clone(), |options| options.seed = faultline_checkup::SEED)?;
    args::warn_of_idle_pins(&runner, backends.iter().copied());
    if !pinned.is_empty() || backends.iter().copied().any(faultline_adapters::runs_only_when_named) {
        display.case("installing");
        backends.iter().try_for_each(|&backend| runner.targets(backend).map(drop))?;
        end = Instant::now() + args.budget;
    }
    let required = args.backends.required();
    let (guessed, known) = (required.is_empty(), crate::catalogue::built_in());
    let plan =
        Plan { backends, guessed, dtypes: dtypes.collect(), installed, known, budget: args.budget, end };
    examine(
        plan,
        runner,
        &display,
        &Outlet { format: args.format, request, is_recorded, share: args.share, required },
    )
}
