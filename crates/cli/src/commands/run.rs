use std::path::Path;
use std::rc::Rc;

use faultline_record::{Profile, Verdict};
use faultline_report::Matrix;
use faultline_report::formats::summary;
use faultline_runner::{Request, Shard};

use crate::args::{self, Backends, DTypes, Recording, Stack};
use crate::progress::Display;
use crate::status::Status;
use crate::stored::Format;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  faultline run\n  faultline run get-backend --with accelerate==0.31.0\n  \
    faultline run attention-1024/sdpa --backend torch:xpu --dtype bf16 --profile full"
)]
pub struct Args {
    /// A scenario, a word of its name, SCENARIO/CLAIM, a .toml or .py case file, or a folder of them [default: all; in a project, its checks]
    #[arg(value_name = "FILTER|FILE")]
    filters: Vec<String>,
    #[command(flatten)]
    backends: Backends,
    #[command(flatten)]
    dtypes: DTypes,
    #[command(flatten)]
    stack: Stack,
    /// `full` has the reports' own sizes, and can take hours on a CPU
    #[arg(long, default_value = "quick", value_parser = ["quick", "full"])]
    profile: String,
    /// Real weights for the pipelines: a diffusers model's ID or folder. Kandinsky takes two [default: random weights]
    #[arg(long = "model", value_name = "ID|DIR", value_parser = args::model)]
    models: Vec<String>,
    /// Split the work into N parts, and run part K
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// The seed of the inputs [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Threads on the CPU. One gives steady figures on a shared machine [default: the framework's own choice]
    #[arg(long, value_name = "N", value_parser = args::threads())]
    threads: Option<u32>,
    #[command(flatten)]
    recording: Recording,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Print every result in full, as is done when one scenario runs
    #[arg(long)]
    details: bool,
}

/// The command that prints all of a recorded run.
fn details_of(file: &Path) -> String {
    let file = file.display().to_string();
    let quote = if file.chars().all(|c| c.is_alphanumeric() || "-_./\\:".contains(c)) { "" } else { "\"" };
    format!("faultline report --details --results {quote}{file}{quote}")
}

pub fn main(mut args: Args) -> anyhow::Result<Status> {
    let is_projects = crate::project::current()?.is_some_and(|project| !project.builtin);
    let mut request = Request::new(crate::catalogue::select(&args.filters)?, args.recording.results);
    (request.backends, request.required) =
        (args.backends.chosen(&request.backends), args.backends.required());
    (request.dtypes, request.shard) = (args.dtypes.named, args.shard);
    // A scenario that was named, and is for no backend that this host has, says why it does not run.
    for selection in request
        .selections
        .iter()
        .filter(|_| args.backends.is_empty() && (is_projects || !args.filters.is_empty()))
    {
        let own = &selection.scenario.runs_on;
        if !request.backends.iter().any(|&backend| own.has_backend(backend)) {
            request.backends.extend(own.backends());
        }
    }
    request.machine = args.recording.machine.unwrap_or(request.machine);
    args.stack.add_the_projects()?;
    crate::project::sign(&mut request)?;
    let display = Rc::new(Display::new(args.format == Format::Json));
    let mut runner = args.stack.open(display.clone(), |options| {
        options.profile = if args.profile == "full" { Profile::Full } else { Profile::Quick };
        options.threads = args.threads;
        (options.seed, options.models) = (args.seed.unwrap_or(options.seed), args.models);
    })?;
    if args.filters.is_empty() && !is_projects && runner.options.profile == Profile::Quick {
        crate::catalogue::spare_installs(
            &mut request.selections,
            &runner.options.pins.iter().map(|pin| pin.package.clone()).collect::<Vec<_>>(),
        );
    }
    let summary = faultline_runner::run(&mut runner, &request)?;
    display.finish();
    let Some(file) = &summary.file else {
        say!("no cell falls to this shard");
        if !matches!(args.format, Format::Table | Format::Markdown) {
            crate::print(&args.format.render(&Matrix::default(), false));
        }
        return Ok(Status::AsExpected);
    };
    let (matrix, details) =
        (Matrix::from_lines(summary.lines.clone()), args.details || request.selections.len() == 1);
    let whole =
        if args.format == Format::Json { String::new() } else { args.format.render(&matrix, details) };
    let is_short = args.format == Format::Table
        && !details
        && !is_projects
        && (args.filters.is_empty() || whole.lines().count() > summary::MOST_LINES);
    crate::print(&if is_short {
        summary::render(&matrix, &crate::catalogue::FIRST, &details_of(file))
    } else {
        whole
    });
    say!("\nseed {}; results are in {}", runner.options.seed, file.display());
    let saved: Vec<_> = summary
        .cases()
        .filter_map(|case| {
            Some((case, case.attachments.iter().find(|attachment| attachment.name == "case")?))
        })
        .collect();
    if is_short && saved.len() > 1 {
        say!("the {} ops that diverge are saved under {}", saved.len(), file.with_extension("").display());
    } else {
        for (case, saved) in saved {
            let saved = file.with_file_name(&saved.file);
            say!("the op that diverges in {}/{} is saved as {}", case.scenario, case.claim, saved.display());
        }
    }
    if !runner.options.models.is_empty() && summary.cases().all(|case| case.models.is_empty()) {
        say!("warning: --model had no effect, since no pipeline ran; a quick run has them in f16 alone");
    }
    args::warn_of_idle_pins(&runner, summary.cells().map(|cell| cell.backend));
    for missing in &summary.missing {
        say!("error: {} cannot run: {}", missing.backend, missing.why);
    }
    // A shard may be dealt nothing but a dtype that its backend lacks.
    let dealt_blanks = request.shard.is_some() && summary.any_started;
    let nothing_ran = summary.cells().all(|cell| cell.verdict == Verdict::NotRun) && !dealt_blanks;
    if nothing_ran && summary.missing.is_empty() {
        say!("error: nothing could run: {}", summary.cells().next().map_or("", |cell| &cell.reason));
    }
    let (news, broken) =
        (summary.cells().any(|cell| cell.news), summary.cases().find(|case| case.broken_setup));
    if let Some(case) = broken {
        say!("error: the set-up of {} is broken: {}", case.scenario, case.detail);
    }
    let claims = || summary.cells().flat_map(|cell| &cell.claims);
    let nothing_checked = claims().any(|claim| claim.not_checked)
        && claims().all(|claim| claim.not_checked || claim.verdict == Verdict::NotRun);
    // News is never hidden behind another script's trouble.
    let undone = !news && (broken.is_some() || nothing_checked);
    Ok(Status::of(nothing_ran || undone || !summary.missing.is_empty(), news))
}
