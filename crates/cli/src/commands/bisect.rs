use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{anyhow, bail, ensure};
use faultline_bisect::{Question, bisect as search};
use faultline_envs::Version;
use faultline_program::DType;
use faultline_record::{Bisect, Line, Run, Writer};
use faultline_report::formats::bisect;
use faultline_runner::{Request, Selection};
use faultline_scenario::Symptom;

use crate::args::{self, Backends, Readable, Stack};
use crate::progress::Display;
use crate::revisions::{self, Comparing};
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  faultline bisect get-backend --package accelerate\n  \
    faultline bisect --script repro.py --package diffusers --signature 'not finite'\n  faultline bisect my-bug.toml --package torch --from 2.0.1 --to 2.4.1\n  faultline bisect picture --commits v1.2..HEAD")]
pub struct Args {
    /// A scenario, SCENARIO/CLAIM, or a case file
    #[arg(value_name = "SCENARIO|FILE", required_unless_present = "script", conflicts_with = "script")]
    subject: Option<String>,
    /// A Python script that exits with 0 unless the bug is there
    #[arg(long, value_name = "F.py")]
    script: Option<PathBuf>,
    /// The Python package whose releases are searched
    #[arg(long, value_name = "PKG", required_unless_present = "commits", value_parser = |name: &str| faultline_envs::normalise(name).ok_or("that is not a package's name"))]
    package: Option<String>,
    /// Search your project's commits instead, for a failure, a slowdown or a higher peak
    #[arg(long, value_name = "A..B", conflicts_with_all = ["package", "from", "to", "repeat", "signature"], value_parser = range)]
    commits: Option<(String, String)>,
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
    #[command(flatten, next_help_heading = "With --commits")]
    comparing: Comparing,
}

fn range(text: &str) -> Result<(String, String), &'static str> {
    let ends = text.split_once("..").filter(|(first, last)| !first.is_empty() && !last.starts_with('.'));
    let (first, last) = ends.ok_or("write OLDER..NEWER, as in v1.2..HEAD")?;
    Ok((first.into(), if last.is_empty() { "HEAD" } else { last }.into()))
}

/// The answer with the run's first line, or why the backend cannot be had.
type Found = Result<(Bisect, Run), String>;

fn of_commits(mut args: Args, (first, last): (String, String), request: &Request) -> anyhow::Result<Found> {
    let filters = Vec::from_iter(args.script.map(|own| own.to_string_lossy().into()).or(args.subject));
    let layout = revisions::layout(&mut args.stack, &filters, args.results.as_deref())?;
    let commits = layout.repository.between(&first, &last).map_err(|why| anyhow!(why))?;
    let display = Rc::new(Display::new(false));
    let mut runner = args.comparing.open(args.stack, display.clone())?;
    let tree = layout.working_tree(&runner)?;
    let checks = vec![crate::catalogue::only_one(revisions::checks(&layout, &tree, &filters)?, &filters[0])?];
    let mut targets = revisions::targets(&mut runner, &args.backends, &checks, &*display)?;
    ensure!(args.backends.required().len() <= 1, "bisect takes one backend");
    targets.truncate(1);
    if targets.is_empty() {
        return Ok(Err(format!("no backend here runs {}", filters[0])));
    }
    let mut plan = args.comparing.plan(&layout, (checks, targets), args.dtypes, &*display)?;
    let run = runner.describe(request, Vec::new());
    Ok(Ok((faultline_bisect::bisect_commits(&mut runner, &mut plan, &tree, &commits)?, run)))
}

fn of_releases(mut args: Args, request: &Request) -> anyhow::Result<Found> {
    let package = args.package.unwrap_or_default();
    args.stack.add_the_projects_but(Some(&package))?;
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
            let is_its_own = |&own: &_| faultline_adapters::is_base(own, &package);
            let own = faultline_adapters::listed()
                .into_iter()
                .filter(is_its_own)
                .find(|&own| runs_on.has_backend(own));
            runs_on.backends().first().copied().or(own).unwrap_or(faultline_adapters::USUAL)
        }
        [backend] => backend,
        _ => bail!("bisect takes one backend"),
    };
    let mut question = Question::new(selection, package, backend);
    (question.dtypes, question.from, question.to, question.tries) =
        (args.dtypes, args.from, args.to, args.repeat);
    let display = Rc::new(Display::new(false));
    let mut runner = args.stack.open(display.clone(), |_| {})?;
    let run = runner.describe(request, Vec::new());
    let found = search(&mut runner, &question, &*display)?;
    Ok(found.map(|found| (found, run)).map_err(|why| format!("{backend} cannot run: {why}")))
}

pub fn main(mut args: Args) -> anyhow::Result<Status> {
    let (format, is_recorded) = (args.format, args.results.is_some());
    let mut request = Request::new(Vec::new(), args.results.clone().unwrap_or_default());
    if is_recorded {
        Writer::prepare(&request.results, &request.machine)?;
        crate::project::sign(&mut request)?;
    }
    let found = match args.commits.take() {
        Some(range) => of_commits(args, range, &request)?,
        None => of_releases(args, &request)?,
    };
    let Ok((mut found, run)) = found.map_err(|why| say!("error: {why}")) else {
        return Ok(Status::CannotRun);
    };
    found.run = if is_recorded { run.id.clone() } else { String::new() };
    let line = Line::Bisect(Box::new(found.clone()));
    crate::print(&match format {
        Readable::Table => bisect::table(&found),
        Readable::Markdown => bisect::markdown(&found),
        Readable::Json => line.to_json() + "\n",
    });
    if is_recorded {
        let mut writer = Writer::create(&request.results, &run)?;
        [Line::Run(Box::new(run)), line].iter().try_for_each(|line| writer.append(line))?;
    }
    Ok(Status::of(found.spans.iter().all(|span| span.fails.is_none()), false))
}
