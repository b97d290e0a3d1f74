use std::path::PathBuf;
use std::rc::Rc;

use anyhow::bail;
use faultline_bisect::{Question, bisect as search};
use faultline_envs::Version;
use faultline_program::DType;
use faultline_record::{Line, Writer};
use faultline_report::formats::bisect;
use faultline_runner::{Request, Selection};
use faultline_scenario::Symptom;

use crate::args::{self, Backends, Readable, Stack};
use crate::progress::Display;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  faultline bisect get-backend --package accelerate\n  \
    faultline bisect --script repro.py --package diffusers --signature 'not finite'\n  faultline bisect my-bug.toml --package torch --from 2.0.1 --to 2.4.1")]
pub struct Args {
    /// A scenario, SCENARIO/CLAIM, or a case file
    #[arg(value_name = "SCENARIO|FILE", required_unless_present = "script", conflicts_with = "script")]
    subject: Option<String>,
    /// A Python script that exits with 0 unless the bug is there
    #[arg(long, value_name = "F.py")]
    script: Option<PathBuf>,
    /// The Python package whose releases are searched
    #[arg(long, value_name = "PKG", value_parser = |name: &str| faultline_envs::normalise(name).ok_or("that is not a package's name"))]
    package: String,
    /// The oldest release to try [default: the first; for torch 1.13.0]
    #[arg(long, value_name = "V")]
    from: Option<Version>,
    /// The newest release to try [default: the last]
    #[arg(long, value_name = "V")]
    to: Option<Version>,
    /// Only a failure with this text is the bug [default: what the scenario declares]
    #[arg(long, value_name = "TEXT")]
    signature: Option<String>,
    /// How often to try each minor release at first, for a rare failure [default: 1; for torch 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: Option<u32>,
    #[command(flatten)]
    backends: Backends,
    /// f32, f16 or bf16 [default: all of the scenario's]
    #[arg(long = "dtype", value_name = "D", value_delimiter = ',', value_parser = args::dtype)]
    dtypes: Vec<DType>,
    #[command(flatten)]
    stack: Stack,
    /// Record the answer in this folder too
    #[arg(long, value_name = "DIR")]
    results: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let mut selection = match (&args.script, &args.subject) {
        (Some(script), _) => Selection::from(faultline_casefile::load_script(script)?),
        (_, subject) => crate::catalogue::select_one(subject.as_deref().unwrap_or_default())?,
    };
    if let Some(signature) = &args.signature {
        selection.scenario = selection.scenario.with_symptoms(Symptom::any_with(signature));
    }
    let backend = match args.backends.required()[..] {
        [] => {
            let runs_on = &selection.scenario.runs_on;
            let is_its_own = |&own: &_| faultline_adapters::is_base(own, &args.package);
            let own = faultline_adapters::listed()
                .into_iter()
                .filter(is_its_own)
                .find(|&own| runs_on.has_backend(own));
            runs_on.backends().first().copied().or(own).unwrap_or(faultline_adapters::USUAL)
        }
        [backend] => backend,
        _ => bail!("bisect takes one backend"),
    };
    let mut question = Question::new(selection, args.package, backend);
    (question.dtypes, question.from, question.to, question.tries) =
        (args.dtypes, args.from, args.to, args.repeat);
    let request = args.results.map(|results| Request::new(Vec::new(), results));
    request.iter().try_for_each(|request| Writer::prepare(&request.results, &request.machine).map(drop))?;
    let display = Rc::new(Display::new(false));
    let mut runner = args.stack.open(display.clone(), |_| {})?;
    let run = request.as_ref().map(|request| (request, runner.describe(request, Vec::new())));
    let found = search(&mut runner, &question, &*display)?;
    display.finish();
    let Ok(mut found) = found.map_err(|why| say!("error: {backend} cannot run: {why}")) else {
        return Ok(Status::CannotRun);
    };
    found.run = run.as_ref().map(|(_, run)| run.id.clone()).unwrap_or_default();
    let line = Line::Bisect(Box::new(found.clone()));
    crate::print(&match args.format {
        Readable::Table => bisect::table(&found),
        Readable::Markdown => bisect::markdown(&found),
        Readable::Json => line.to_json() + "\n",
    });
    if let Some((request, run)) = run {
        let mut writer = Writer::create(&request.results, &run)?;
        [Line::Run(Box::new(run)), line].iter().try_for_each(|line| writer.append(line))?;
    }
    Ok(Status::of(found.spans.iter().all(|span| span.fails.is_none()), false))
}
