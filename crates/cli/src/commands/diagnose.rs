use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use faultline_diagnose::{Diagnosed, Plan};
use faultline_record::{Blame, Diagnosis, Line};
use faultline_report::formats::diagnosis;
use faultline_runner::{Options, Progress};

use crate::args::{self, Backends, Readable, Stack};
use crate::followed::{self, Recorded, Recording};
use crate::out_folder::OutFolder;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The diagnosis goes to standard error, and with --format json or markdown to standard output. \
    It exits with 1 if it found a fault, with 3 if it checked nothing, and otherwise as the command did.\n\nExamples:\n  \
    faultline diagnose -- python app.py\n  faultline diagnose model.onnx --backend openvino:gpu\n  faultline diagnose --budget 120 --out found -- ./webui.sh"
)]
#[command(mut_arg("backends", |arg| arg.help("A backend of onnxruntime, openvino or iree [default: onnxruntime:cpu]")))]
pub struct Args {
    /// The program to run, and its arguments; or an ONNX file
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
    /// How long the program may be held up so that every call is checked. After that, calls are sampled
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds, default_value = "20")]
    budget: Duration,
    /// The folder for the case, the script and the report of a fault
    #[arg(long, value_name = "DIR", default_value = "diagnosis")]
    out: PathBuf,
    /// Replace files there that faultline did not write, or that were changed since
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten, next_help_heading = "For an ONNX file")]
    backends: Backends,
    #[command(flatten)]
    stack: Stack,
    #[arg(long, value_enum, default_value = "table", help_heading = None)]
    format: Readable,
}

/// The terminal is the program's, so there is no progress bar.
struct Notes;

impl Progress for Notes {
    fn note(&self, text: &str) {
        say!("{text}");
    }
}

/// The ONNX file that a command line names, if it names one.
fn model_in(command: &[OsString]) -> Option<&Path> {
    command.first().map(Path::new).filter(|first| args::is_onnx(first))
}

/// What follows a program is its own, and what follows an ONNX file is faultline's.
fn with_later_flags(args: Args) -> Args {
    let Some(model) = model_in(&args.command).filter(|_| args.command.len() > 1) else { return args };
    let words = std::env::args_os().skip(1).filter(|word| word != model && word != "--");
    let command = <Args as clap::Args>::augment_args(clap::Command::new("faultline diagnose"));
    let matches = command.get_matches_from(words.chain([model.into()]));
    clap::FromArgMatches::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn of_model(args: &Args, model: &Path) -> anyhow::Result<(Diagnosis, Files)> {
    let backend = match args.backends.chosen(&[])[..] {
        [] if args.backends.is_empty() => faultline_adapters::usual_for_onnx(),
        [backend] => backend,
        _ => anyhow::bail!("name one backend, such as onnxruntime:cpu"),
    };
    let mut runner = args.stack.clone().open(Rc::new(Notes), |_| {})?;
    Ok(faultline_diagnose::diagnose_model(&mut runner, backend, model, args.budget, &args.out)?)
}

type Files = Vec<(String, Vec<u8>)>;

pub fn main(args: Args) -> anyhow::Result<Status> {
    let args = &with_later_flags(args);
    anyhow::ensure!(!args.out.is_file(), "{} is a file; give --out a folder", args.out.display());
    if let Some(model) = model_in(&args.command) {
        args.recording.request()?;
        let (diagnosis, files) = of_model(args, model)?;
        return Ok(match show(args, diagnosis, &files, args.recording.open()?)? {
            Blame::Clean => Status::AsExpected,
            Blame::Inconclusive => Status::CannotRun,
            _ => Status::News,
        });
    }
    anyhow::ensure!(
        args.backends.is_empty() && args.stack.is_unset(),
        "a program runs as it is, on its own devices and packages; those flags are for an ONNX file"
    );
    let recorded = args.recording.open()?;
    let plan = Plan {
        command: &args.command,
        budget: args.budget,
        out: args.out.clone(),
        known: &crate::catalogue::built_in(),
        options: Options::new(std::env::current_exe()?),
        progress: Rc::new(Notes),
        found: &|fault| say!("\nfaultline: {}", diagnosis::headline(fault)),
    };
    let Diagnosed { diagnosis, status, files } = match faultline_diagnose::diagnose(&plan)? {
        Ok(diagnosed) => diagnosed,
        Err(cause) => followed::cannot_start(&args.command[0], &cause, recorded),
    };
    let checked = diagnosis.checked;
    match show(args, diagnosis, &files, recorded)? {
        Blame::BackendFault | Blame::ProgramFault => Ok(Status::News),
        _ if checked == 0 => Ok(Status::CannotRun),
        _ => faultline_watch::exit_as(status),
    }
}

/// Saves the files, and prints and records the diagnosis.
fn show(args: &Args, mut diagnosis: Diagnosis, files: &Files, recorded: Recorded) -> anyhow::Result<Blame> {
    let folder = OutFolder {
        folder: &args.out,
        list: ".faultline-diagnose",
        force: args.force,
        prune: false,
        inputs: &[],
        vouched: &[],
    };
    let saved = if files.is_empty() {
        Ok(())
    } else {
        args::make_folder(&args.out).and_then(|()| folder.write(files))
    };
    if saved.is_err() {
        diagnosis.faults.iter_mut().for_each(|fault| fault.file = None);
    }
    diagnosis.run = recorded.as_ref().map(|(run, _)| run.id.clone()).unwrap_or_default();
    let line = Line::Diagnosis(Box::new(diagnosis.clone()));
    // The program's last line may be open.
    match args.format {
        Readable::Table => say!("\n{}", diagnosis::table(&diagnosis).trim_end()),
        Readable::Markdown => crate::print(&format!("\n{}", diagnosis::markdown(&diagnosis))),
        Readable::Json => crate::print(&format!("\n{}\n", line.to_json())),
    }
    followed::record(recorded, &line)?;
    saved.map(|()| diagnosis.verdict)
}
