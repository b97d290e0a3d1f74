use faultline_record::{Kinship, Profile};
use faultline_report::formats::table::paragraph;
use faultline_scenario::Setting;
use serde_json::json;

use crate::args::Plain;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  faultline list\n  faultline list attention --format json")]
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
                let dtypes = scenario
                    .dtypes
                    .iter()
                    .copied()
                    .map(Some)
                    .chain(scenario.dtypes.is_empty().then_some(None));
                let quick: Vec<_> = dtypes
                    .flat_map(|dtype| scenario.claims(Setting::new(dtype, Profile::Quick, Kinship::Analogue)))
                    .collect();
                let (usual, full): (Vec<_>, Vec<_>) =
                    claims.iter().cloned().partition(|name| quick.iter().any(|claim| claim.name == *name));
                let (backends, dtypes) = scenario.reach();
                let runs_on = format!("{backends}; in {dtypes}");
                let facts = [
                    ("", &scenario.summary),
                    ("Seen on: ", &scenario.reported_on),
                    ("", &scenario.url),
                    ("Runs on: ", &runs_on),
                    ("Claims: ", &usual.join(", ")),
                    ("In the full profile too: ", &full.join(", ")),
                ];
                let facts = facts
                    .iter()
                    .filter(|(_, fact)| !fact.is_empty())
                    .map(|(label, fact)| paragraph(2, &format!("{label}{fact}")));
                format!("{}\n{}", scenario.name, facts.collect::<String>())
            }
        });
    }
    Ok(Status::AsExpected)
}
