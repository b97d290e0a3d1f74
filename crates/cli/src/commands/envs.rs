use faultline_envs::{Entry, Envs, cache_cap, cache_folder};
use faultline_record::Bytes;
use faultline_report::formats::table::grid;

use crate::args::Plain;
use crate::status::Status;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "FAULTLINE_CACHE names the folder, and FAULTLINE_CACHE_CAP its cap.\n\nExamples:\n  faultline envs\n  faultline envs prune --to 10GiB"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(long, value_enum, default_value = "table", global = true)]
    format: Plain,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List them, the last used first [default]
    List,
    /// Remove the least lately used until the rest fit. One that is in use stays
    Prune {
        /// The size to come down to, such as 10GiB [default: the cap]
        #[arg(long, value_name = "SIZE")]
        to: Option<Bytes>,
        /// Remove all
        #[arg(long, conflicts_with = "to")]
        all: bool,
    },
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let (envs, cap) =
        (Envs::new(cache_folder(), |text| say!("{text}")), cache_cap().map_err(anyhow::Error::msg)?);
    if let Some(Action::Prune { to, all }) = args.action {
        envs.prune(if all { Bytes(0) } else { to.unwrap_or(cap) })
            .iter()
            .for_each(|entry| say!("removed {}", entry.name));
    }
    let (entries, downloads) = envs.list();
    let row = |entry: &Entry| {
        let holds = entry.holds.as_deref().unwrap_or("unfinished");
        let holds = if holds.chars().count() > 44 {
            format!("{}...", holds.chars().take(41).collect::<String>())
        } else {
            holds.into()
        };
        [
            entry.name.clone(),
            holds,
            entry.last_used.map_or("-".into(), |time| time.strftime("%Y-%m-%d").to_string()),
            entry.bytes.to_string(),
        ]
    };
    let total = entries.iter().fold(downloads, |sum, entry| sum + entry.bytes);
    crate::print(&match args.format {
        Plain::Json => entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect(),
        Plain::Table => format!(
            "{total} of {cap} in {}, with {downloads} of spare downloads\n\n{}",
            envs.root().display(),
            grid(["name", "holds", "last used", "size"], entries.iter().map(row), 3..)
        ),
    });
    Ok(Status::AsExpected)
}
