use std::collections::BTreeMap;
use std::path::PathBuf;

use faultline_report::changes::{Accepted, Findings};
use faultline_report::history::History;
use faultline_report::site::{About, Site};
use faultline_report::{Matrix, Row};
use faultline_scenario::Scenario;

use crate::out_folder::OutFolder;
use crate::status::Status;
use crate::stored::{Stored, warn};

const LIST: &str = ".faultline-site";

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  faultline site --out site")]
pub struct Args {
    /// The folder to write to. An earlier site's pages are replaced unless someone changed them, and other files are left alone
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace files that faultline did not write, or that were changed since
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    stored: Stored,
}

/// What the scenarios say of themselves. Once the results are about faultline's own bugs or about
/// devices, the bugs that nothing has run are part of the answer too.
fn described(history: &History, matrix: &Matrix) -> anyhow::Result<BTreeMap<String, About>> {
    let scenarios = crate::catalogue::all(false)?;
    let rows: BTreeMap<&str, &[Row]> = matrix
        .rows
        .chunk_by(|a, b| a.cell.scenario == b.cell.scenario)
        .map(|own| (&*own[0].cell.scenario, own))
        .collect();
    // Somebody's own file may have the name of a scenario that is built in.
    let is_from_a_file =
        |row: &Row| row.run.sources.iter().any(|files| files.contains_key(&row.cell.scenario));
    let is_another = |own: &Scenario| {
        own.file.is_none() && rows.get(&*own.name).is_some_and(|rows| rows.iter().all(is_from_a_file))
    };
    let has_run = |own: &Scenario| rows.contains_key(&*own.name) && !is_another(own);
    let is_project = history.project().is_some();
    let lists_all = !is_project
        && (history.has_checkups() || scenarios.iter().any(|own| own.file.is_none() && has_run(own)));
    let about = |scenario: &Scenario| {
        let (mut about, rows) = (About::of(scenario), rows.get(&*scenario.name).copied().unwrap_or_default());
        // A project's check, or a file that names no report, may be private.
        let is_public = scenario.file.is_none() || !(is_project || scenario.url.is_empty());
        if let Some((script, subject)) =
            is_public.then(|| faultline_export::untried(scenario, rows)).flatten()
        {
            about.set_script(script.extension, script.source, subject);
        }
        (scenario.name.clone(), about)
    };
    Ok(scenarios.iter().filter(|own| has_run(own) || (lists_all && !is_another(own))).map(about).collect())
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let mut history = args.stored.load()?;
    let (matrix, mut problems) = (history.latest(args.stored.fresh_since()), Vec::new());
    let accepted = Accepted::load(&args.stored.results, &mut problems);
    warn(&[&history.problems[..], &problems].concat());
    let findings = Findings::of(&history, &accepted);
    let mut site = Site::new(&history, &matrix, &findings);
    (site.about, site.fresh_since) = (described(&history, &matrix)?, args.stored.fresh_since());
    warn(&site.problems());
    let pages = site.files();
    let has_list = args.out.join(LIST).exists();
    let vouched =
        if has_list { None } else { crate::old_site::untouched(&args.out, &pages) }.unwrap_or_default();
    let files: Vec<_> = pages.into_iter().map(|(name, text)| (name, text.into_bytes())).collect();
    // The page of a scenario that has no results any more would go on showing its old verdicts.
    OutFolder {
        folder: &args.out,
        list: LIST,
        force: args.force,
        prune: true,
        inputs: &[],
        vouched: &vouched,
    }
    .write(&files)?;
    say!("open {}", args.out.join("index.html").display());
    Ok(Status::AsExpected)
}
