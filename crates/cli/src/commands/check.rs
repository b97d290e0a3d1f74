use std::collections::BTreeMap;

use anyhow::Context;
use faultline_record::UnknownName;
use faultline_report::changes::{Accepted, Findings};
use faultline_report::formats::{json, markdown, table};
use faultline_report::plain;

use crate::args::Readable;
use crate::status::Status;
use crate::stored::{Stored, warn};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  faultline check\n  faultline check --accept 3fa2b1c49d\n  faultline check --accept all"
)]
pub struct Args {
    #[command(flatten)]
    stored: Stored,
    /// Stop these changes from alerting, by their ids or `all`. It is noted in accepted.txt among the results
    #[arg(long, value_name = "ID", num_args = 1..)]
    accept: Vec<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Readable,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let (mut history, results) = (args.stored.load()?, &args.stored.results);
    let mut findings = Findings::of(&history, &Accepted::load(results, &mut Vec::new()));
    if !args.accept.is_empty() {
        if let Some(unknown) = args.accept.iter().find(|id| *id != "all" && findings.named(id).is_empty()) {
            let ids = findings.changes.iter().map(|change| &*change.id).chain(["all"]);
            return Err(UnknownName::new("change", unknown, ids).into());
        }
        let named: Vec<_> = args.accept.iter().flat_map(|id| findings.named(id)).collect();
        let chosen = findings.changes.iter().filter(|change| {
            !change.accepted && (named.contains(change) || args.accept.iter().any(|id| id == "all"))
        });
        Accepted::add(results, chosen).with_context(|| {
            let folder = results.display();
            format!("cannot note that in accepted.txt in {folder}; it has to be a plain file in a folder that you may write")
        })?;
    }
    let accepted = Accepted::load(results, &mut history.problems);
    findings.accept(&accepted);
    warn(&history.problems);
    let last: BTreeMap<_, _> = history.runs.iter().map(|run| (plain(&run.machine), run)).collect();
    for (machine, run) in last {
        if run.started < args.stored.fresh_since() {
            say!("warning: {machine} has not run since {}, so its results are stale", run.started);
        }
        if let count @ 1.. = run.unjudged() {
            say!(
                "warning: the last run of {machine} could not check {count} of its cases; `faultline report` says why"
            );
        }
    }
    crate::print(&match args.format {
        Readable::Table => table::changes(&findings),
        Readable::Markdown => markdown::changes(&findings),
        Readable::Json => json::changes(&findings),
    });
    if findings.unread > 0 {
        say!(
            "error: some results could not be read, so a failure may be missing; mend or remove what the warnings name"
        );
    }
    Ok(Status::of(findings.unread > 0 && findings.alerts() == 0, findings.alerts() > 0))
}
