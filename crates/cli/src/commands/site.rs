use std::path::PathBuf;

use faultline_report::changes::{Accepted, Findings};
use faultline_report::site::{About, Site};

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

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let mut history = args.stored.load()?;
    let (matrix, mut problems) = (history.latest(args.stored.fresh_since()), Vec::new());
    let accepted = Accepted::load(&args.stored.results, &mut problems);
    warn(&[&history.problems[..], &problems].concat());
    let findings = Findings::of(&history, &accepted);
    let mut site = Site::new(&history, &matrix, &findings);
    for scenario in crate::catalogue::all(false)? {
        let mut about = About::default();
        about.claims = scenario.all_claims().into_iter().map(|claim| (claim.name, claim.meaning)).collect();
        (about.summary, about.url, about.reported_on) =
            (scenario.summary, scenario.url, scenario.reported_on);
        site.about.insert(scenario.name, about);
    }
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
