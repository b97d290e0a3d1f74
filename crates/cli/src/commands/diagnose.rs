use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use faultline_diagnose::{Diagnosed, Plan};
use faultline_record::{Blame, Line};
use faultline_report::formats::diagnosis;
use faultline_runner::{Options, Progress};

use crate::args::{self, Readable};
use crate::followed::{self, Recording};
use crate::out_folder::OutFolder;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The diagnosis goes to standard error, and with --format json or markdown to standard output. \
    It exits with 1 if it found a fault, with 3 if it checked nothing, and otherwise as the command did.\n\nExamples:\n  \
    faultline diagnose -- python app.py\n  faultline diagnose --budget 120 --out found -- ./webui.sh"
)]
pub struct Args {
    /// The program to run, and its arguments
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
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

/// The terminal is the program's, so there is no progress bar.
struct Notes;

impl Progress for Notes {
    fn note(&self, text: &str) {
        say!("{text}");
    }
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    anyhow::ensure!(!args.out.is_file(), "{} is a file; give --out a folder", args.out.display());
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
    let Diagnosed { mut diagnosis, status, files } = match faultline_diagnose::diagnose(&plan)? {
        Ok(diagnosed) => diagnosed,
        Err(cause) => followed::cannot_start(&args.command[0], &cause, recorded),
    };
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
        args::make_folder(&args.out).and_then(|()| folder.write(&files))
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
    saved?;
    match diagnosis.verdict {
        Blame::BackendFault | Blame::ProgramFault => Ok(Status::News),
        _ if diagnosis.checked == 0 => Ok(Status::CannotRun),
        _ => faultline_watch::exit_as(status),
    }
}
