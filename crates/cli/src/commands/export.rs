use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Context;
use faultline_export::{Subject, report};
use faultline_program::DType;
use faultline_record::{Backend, Framework, Precision, Verdict};
use faultline_report::Matrix;
use faultline_runner::{Request, candidates};
use faultline_scenario::{Case, Claim, Scenario, Script, Setting};

use crate::args::{self, Backends, Stack};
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
    #[command(flatten)]
    backends: Backends,
    /// f32, f16 or bf16 [default: the first that shows the bug]
    #[arg(long = "dtype", value_name = "D", value_delimiter = ',', value_parser = args::dtype)]
    dtypes: Vec<DType>,
    #[command(flatten)]
    stack: Stack,
    /// Record the run in this folder too
    #[arg(long, value_name = "DIR")]
    results: Option<PathBuf>,
}

/// The report's own backend if the host has it, and else the first that it has.
fn usual_backend(scenario: &Scenario) -> Backend {
    let (here, own) = (candidates(), scenario.runs_on.backends());
    let usable = scenario
        .original
        .backends()
        .iter()
        .chain(Backend::ALL)
        .copied()
        .find(|&backend| here.contains(&backend) && scenario.runs_on.has_backend(backend));
    usable.or(own.first().copied()).unwrap_or(Backend::TorchCpu)
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let selection = crate::catalogue::select_one(&args.subject)?;
    let scenario = &selection.scenario;
    args::make_folder(&args.out)?;
    let display = Rc::new(Display::new(false));
    let mut lab = args.stack.open(display.clone(), |_| {})?;
    let scratch = lab.folder()?;
    let mut request = Request::new(vec![selection.clone()], args.results.unwrap_or(scratch.path().into()));
    (request.required, request.dtypes) = (args.backends.required(), args.dtypes);
    request.backends = if args.backends.is_empty() {
        vec![usual_backend(scenario)]
    } else {
        args.backends.chosen(&candidates())
    };
    let summary = faultline_runner::run(&mut lab, &request)?;
    let matrix = Matrix::from_lines(summary.lines);
    let row = matrix.rows.iter().min_by_key(|row| row.cell.verdict).context("no cell was run")?;
    let (cell, dtype) =
        (&row.cell, DType::FLOATS.into_iter().find(|&dtype| Precision::from(Some(dtype)) == row.cell.dtype));
    // Those that show the bug; or where none does, those that ran as the cell says.
    let mut claims = scenario.claims(Setting::new(dtype, lab.options.profile, cell.kinship));
    claims.retain(|claim| {
        selection.has(&claim.name)
            && cell.claims.iter().any(|judged| judged.claim == claim.name && judged.verdict == cell.verdict)
    });
    anyhow::ensure!(!claims.is_empty(), "that claim exists only in the full profile, or in another dtype");
    let subject = Subject::new(scenario, claims, cell.backend, dtype, lab.options.seed);
    let standalone = subject.standalone();

    let mut doubt = None;
    if let (Ok(file), Framework::Torch, Verdict::Reproduced | Verdict::NotReproduced) =
        (&standalone, cell.backend.framework(), cell.verdict)
    {
        let mut trial = scenario.clone().with_claims(vec![Claim::new(
            "export",
            "",
            Case::new("script", Script::new(&file.source)),
        )]);
        (trial.dtypes, request.results, request.backends) =
            (Vec::new(), scratch.path().into(), vec![cell.backend]);
        request.selections = vec![trial.into()];
        let alone = Matrix::from_lines(faultline_runner::run(&mut lab, &request)?.lines);
        let differs = alone.rows.iter().find(|tried| tried.cell.verdict != cell.verdict);
        let how = |tried: &faultline_report::Row| {
            tried.cases.first().map(|case| format!("{} {}", case.outcome, case.detail)).unwrap_or_default()
        };
        doubt = differs.map(|tried| {
            format!("run alone, the script does not come to this verdict, but to: {}", how(tried).trim_end())
        });
    }
    display.finish();
    let pins: String = lab.options.pins.iter().map(|pin| format!(" --with {pin}")).collect();
    let named = std::path::Path::new(&args.subject)
        .file_name()
        .filter(|_| faultline_casefile::is_case_file(args.subject.as_ref()))
        .map_or(args.subject.clone().into(), |name| name.to_string_lossy());
    let command = format!(
        "faultline run {named} --backend {}{}{pins} --seed {}",
        cell.backend,
        dtype.map(|dtype| format!(" --dtype {dtype}")).unwrap_or_default(),
        subject.seed
    );
    let program =
        standalone.as_ref().ok().map(|file| (format!("{}-repro.{}", scenario.name, file.extension), file));
    let warning = doubt.as_ref().map(|doubt| {
        format!("> **Do not send this yet:** {}.\n\n", faultline_report::formats::markdown::text(doubt))
    });
    let text = warning.unwrap_or_default()
        + &report(&subject, &matrix, row, program.as_ref().map(|(name, file)| (&**name, *file)), &command);
    for (name, text) in program
        .map(|(name, file)| (name, &file.source))
        .into_iter()
        .chain([(format!("{}-report.md", scenario.name), &text)])
    {
        let path = args.out.join(name);
        fs::write(&path, text)
            .with_context(|| format!("cannot write {}; choose another folder with --out", path.display()))?;
        crate::print(&format!("{}\n", path.display()));
    }
    say!("{} on {} in {} is {} here", scenario.name, cell.backend, cell.dtype, cell.verdict);
    doubt.iter().for_each(|doubt| say!("warning: {doubt}"));
    if cell.verdict == Verdict::Inconclusive
        || (cell.verdict == Verdict::Reproduced && subject.claims[0].symptoms.is_empty())
    {
        say!(
            "warning: no declared symptom vouches for this failure; make sure that it is the bug: {}",
            cell.reason
        );
    }
    standalone.err().inspect(|why| say!("note: {why}"));
    summary.missing.iter().for_each(|missing| say!("error: {} cannot run: {}", missing.backend, missing.why));
    Ok(Status::of(!summary.missing.is_empty(), doubt.is_some()))
}
