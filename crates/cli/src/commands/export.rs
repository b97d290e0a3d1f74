use std::path::{Path, PathBuf};
use std::rc::Rc;

use faultline_program::DType;
use faultline_runner::{Request, candidates};

use crate::args::{self, Backends, Stack};
use crate::out_folder::OutFolder;
use crate::progress::Display;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It runs the scenario, and writes NAME-repro.py (for candle .rs) and NAME-report.md.\n\nExamples:\n  \
    faultline export half-precision-ops --with torch==2.0.1\n  faultline export narrow-sums/softmax --dtype bf16"
)]
pub struct Args {
    /// A scenario, SCENARIO/CLAIM, or a case file
    #[arg(value_name = "SCENARIO|FILE")]
    subject: String,
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Replace files that faultline did not write, or that were changed since
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    backends: Backends,
    /// One of the scenario's dtypes, such as f16 [default: the first that shows the bug]
    #[arg(long = "dtype", value_name = "D", value_delimiter = ',', value_parser = args::dtype)]
    dtypes: Vec<DType>,
    /// The seed of the inputs, for a fault that only some inputs show [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    stack: Stack,
    /// Record the run in this folder too
    #[arg(long, value_name = "DIR")]
    results: Option<PathBuf>,
}

pub fn main(mut args: Args) -> anyhow::Result<Status> {
    args.stack.add_the_projects()?;
    let selection = crate::catalogue::select_one(&args.subject)?;
    let inputs = faultline_runner::input_files(&selection.scenario);
    args::make_folder(&args.out)?;
    let display = Rc::new(Display::new(false));
    let mut runner =
        args.stack.open(display.clone(), |options| options.seed = args.seed.unwrap_or(options.seed))?;
    let (scratch, usual) = (runner.folder()?, faultline_export::usual_backend(&selection.scenario));
    let mut request = Request::new(vec![selection], args.results.unwrap_or(scratch.path().into()));
    (request.required, request.dtypes) = (args.backends.required(), args.dtypes);
    request.backends =
        if args.backends.is_empty() { vec![usual] } else { args.backends.chosen(&candidates()) };
    let file = Path::new(&args.subject)
        .file_name()
        .filter(|_| faultline_casefile::is_case_file(args.subject.as_ref()));
    let named = file.map_or(args.subject.clone().into(), |name| name.to_string_lossy());
    let export = faultline_export::export(&mut runner, &request, &named)?;
    display.finish();
    let (folder, force) = (&args.out, args.force);
    OutFolder { folder, list: ".faultline-export", force, prune: false, inputs: &inputs, vouched: &[] }
        .write(&export.files)?;
    for (name, _) in &export.files {
        crate::print(&format!("{}\n", folder.join(name).display()));
    }
    let cell = &export.cell;
    say!("{} on {} (dtype {}) is {} here", cell.scenario, cell.backend, cell.dtype, cell.verdict);
    export.doubt.iter().for_each(|doubt| say!("warning: {doubt}"));
    if export.unvouched {
        say!(
            "warning: no declared symptom vouches for this failure; make sure that it is the bug: {}",
            cell.reason
        );
    }
    export.no_standalone.iter().for_each(|why| say!("note: {why}"));
    export.missing.iter().for_each(|missing| say!("error: {} cannot run: {}", missing.backend, missing.why));
    Ok(Status::of(!export.missing.is_empty() || export.shows_nothing, export.doubt.is_some()))
}
