use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use faultline_report::changes::{Accepted, Findings};
use faultline_report::site::{About, Site};

use crate::status::Status;
use crate::stored::{Stored, warn};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  faultline site --out site")]
pub struct Args {
    /// The folder to write to. An earlier site's pages are replaced, and other files left alone
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    stored: Stored,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let mut history = args.stored.load()?;
    let (matrix, accepted) = (
        history.latest(args.stored.fresh_since()),
        Accepted::load(&args.stored.results, &mut history.problems),
    );
    warn(&history.problems);
    let findings = Findings::of(&history, &accepted);
    let mut site = Site::new(&history, &matrix, &findings);
    for scenario in crate::catalogue::all(false)? {
        let mut about = About::default();
        about.claims = scenario.all_claims().into_iter().map(|claim| (claim.name, claim.meaning)).collect();
        (about.summary, about.url, about.reported_on) =
            (scenario.summary, scenario.url, scenario.reported_on);
        site.about.insert(scenario.name, about);
    }
    // The page of a scenario that has no results any more would go on showing its old verdicts.
    for (folder, extension) in [(args.out.clone(), ".html"), (args.out.join("badges"), ".svg")] {
        let is_own = |name: &str| name.starts_with("scenario-") && name.ends_with(extension);
        let old = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|file| file.file_name().to_str().is_some_and(is_own));
        old.filter(|_| args.out.join("badges/faultline.svg").exists())
            .for_each(|file| _ = fs::remove_file(file.path()));
    }
    for (name, text) in site.files() {
        let path = args.out.join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written
            .with_context(|| format!("cannot write {}; choose another folder with --out", path.display()))?;
    }
    say!("open {}", args.out.join("index.html").display());
    Ok(Status::AsExpected)
}
