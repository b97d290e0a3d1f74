use std::collections::BTreeSet;

use anyhow::bail;
use faultline_record::{Backend, Precision, UnknownName};
use faultline_report::formats::asides;
use faultline_report::workarounds;

use crate::args::DTypes;
use crate::status::Status;
use crate::stored::{Format, Stored, warn};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  faultline report\n  faultline report attention-1024 --backend torch:xpu --format markdown\n  \
    faultline report --workarounds"
)]
pub struct Args {
    /// A scenario, or a word of its name [default: all]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    stored: Stored,
    /// Only the results of a backend such as torch:cpu, or of a whole framework [default: all]
    #[arg(long = "backend", value_name = "B", value_delimiter = ',')]
    backends: Vec<String>,
    #[command(flatten)]
    dtypes: DTypes,
    /// Only this machine's results [default: all]
    #[arg(long = "machine", value_name = "NAME")]
    machines: Vec<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// List every case under the table
    #[arg(long)]
    details: bool,
    /// Print only which workarounds are still needed, and which can go
    #[arg(long, conflicts_with = "details")]
    workarounds: bool,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let mut history = args.stored.load()?;
    let mut matrix = history.latest(args.stored.fresh_since());
    warn(&history.problems);
    let whole = args.filters.is_empty()
        && args.machines.is_empty()
        && args.dtypes.named.is_empty()
        && args.backends.is_empty();
    let asides = match args.format {
        Format::Table | Format::Markdown if whole => {
            asides::render(&history, args.format == Format::Markdown)
        }
        Format::Json if whole => asides::json(&history),
        _ => String::new(),
    };
    if matrix.rows.is_empty() && !asides.is_empty() {
        crate::print(asides.trim_start());
        return Ok(Status::AsExpected);
    }
    if matrix.rows.is_empty() {
        let others = history.runs.iter().any(|run| !run.swept.is_empty() || !run.watches.is_empty());
        let shown = ". Its sweeps and watched runs are shown with no filter, as a table, markdown or json";
        let (folder, shown) = (args.stored.results.display(), if others { shown } else { "" });
        bail!("no cell has finished in {folder}; `faultline run` records them{shown}");
    }
    let all = |name: fn(&faultline_report::Row) -> &str| {
        matrix.rows.iter().map(|row| name(row).to_owned()).collect::<BTreeSet<_>>()
    };
    let (scenarios, machines) = (all(|row| &row.cell.scenario), all(|row| &row.run.machine));
    let named = args
        .filters
        .iter()
        .map(|filter| {
            faultline_runner::matching_names(
                filter.split('/').next().unwrap_or_default(),
                scenarios.iter().map(String::as_str),
            )
        })
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    if let Some(unknown) = args.machines.iter().find(|machine| !machines.contains(*machine)) {
        return Err(UnknownName::new("machine", unknown, &machines).into());
    }
    // Results may be of backends that this build cannot run.
    let backends: BTreeSet<Backend> =
        matrix.rows.iter().map(|row| row.cell.backend).chain(faultline_adapters::listed()).collect();
    if let Some(unknown) = args.backends.iter().find(|name| !backends.iter().any(|own| own.answers_to(name)))
    {
        return Err(UnknownName::new("backend", unknown, &backends).into());
    }
    let recorded = matrix.rows.len();
    matrix.rows.retain(|row| {
        let cell = &row.cell;
        (named.is_empty() || named.contains(&&*cell.scenario))
            && (args.machines.is_empty() || args.machines.contains(&row.run.machine))
            && (args.dtypes.named.is_empty()
                || cell.dtype == Precision::Any
                || args.dtypes.named.iter().any(|&dtype| cell.dtype == Some(dtype).into()))
            && (args.backends.is_empty() || args.backends.iter().any(|name| cell.backend.answers_to(name)))
    });
    if matrix.rows.is_empty() {
        bail!(
            "none of the {recorded} recorded cells is of that scenario, machine, backend and dtype; ask for less"
        );
    }
    let mut cures = workarounds::all(&history);
    cures.retain(|own| {
        matrix.rows.iter().any(|row| row.cell.scenario == own.scenario)
            && matrix
                .rows
                .iter()
                .any(|row| (&row.run.machine, row.cell.backend) == (&own.machine, own.backend))
    });
    let listed = workarounds::render(&cures, args.format == Format::Markdown);
    crate::print(&match (args.workarounds, args.format) {
        (false, Format::Table | Format::Markdown) => {
            args.format.render(&matrix, args.details) + &listed + &asides
        }
        (false, _) => args.format.render(&matrix, args.details) + &asides,
        (_, Format::Json) => cures.iter().map(|own| format!("{}\n", serde_json::json!(own))).collect(),
        (_, Format::Table | Format::Markdown) if cures.is_empty() => {
            "These results have no workaround.\n".into()
        }
        (_, Format::Table | Format::Markdown) => listed.trim_start().into(),
        _ => bail!("--workarounds goes with --format table, markdown or json"),
    });
    Ok(Status::AsExpected)
}
