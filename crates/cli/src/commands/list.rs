use faultline_report::formats::table::paragraph;
use serde_json::json;

use crate::args::Plain;
use crate::status::Status;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A scenario, or a word of its name [default: all]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Plain,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    for selection in crate::catalogue::select(&args.filters)? {
        let scenario = selection.scenario;
        let claims: Vec<String> = scenario.all_claims().into_iter().map(|claim| claim.name).collect();
        crate::print(&match args.format {
            Plain::Json => {
                let line = json!({
                    "kind": "scenario", "scenario": scenario.name, "summary": scenario.summary, "url": scenario.url,
                    "reported_on": scenario.reported_on, "dtypes": scenario.dtypes, "claims": claims,
                    "backends": scenario.runs_on.backends(),
                    "seen": scenario.seen.map(|seen| json!({"bad": seen.bad, "good": seen.good})),
                });
                format!("{line}\n")
            }
            Plain::Table => {
                let lines = [
                    format!("{}.", scenario.summary),
                    format!("Seen on {}: {}", scenario.reported_on, scenario.url),
                    format!("Claims: {}", claims.join(", ")),
                ];
                format!("{}\n{}", scenario.name, lines.map(|line| paragraph(2, &line)).concat())
            }
        });
    }
    Ok(Status::AsExpected)
}
