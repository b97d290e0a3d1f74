use faultline_record::{Kinship, Profile};
use faultline_report::formats::table::paragraph;
use faultline_scenario::Setting;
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
                fn list(items: &[impl ToString], none: &str) -> String {
                    if items.is_empty() {
                        none.into()
                    } else {
                        items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
                    }
                }
                let quick = scenario.claims(Setting::new(
                    scenario.dtypes.last().copied(),
                    Profile::Quick,
                    Kinship::Analogue,
                ));
                let (usual, full): (Vec<_>, Vec<_>) =
                    claims.iter().partition(|name| quick.iter().any(|claim| claim.name == **name));
                let runs_on = format!(
                    "{}; in {}",
                    list(scenario.runs_on.backends(), "every backend"),
                    list(&scenario.dtypes, "any dtype")
                );
                let facts = [
                    ("", &scenario.summary),
                    ("Seen on: ", &scenario.reported_on),
                    ("", &scenario.url),
                    ("Runs on: ", &runs_on),
                    ("Claims: ", &list(&usual, "")),
                    ("In the full profile too: ", &list(&full, "")),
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
