use anyhow::bail;
use faultline_program::DType;
use faultline_record::{Backend, Precision, UnknownName};
use faultline_report::formats::asides;

use crate::args::{self, Backends};
use crate::status::Status;
use crate::stored::{Format, Stored, warn};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  faultline report\n  faultline report attention-1024 --backend torch:xpu --format markdown"
)]
pub struct Args {
    /// A scenario, or a word of its name [default: all]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    stored: Stored,
    #[command(flatten)]
    backends: Backends,
    /// f32, f16 or bf16 [default: all]
    #[arg(long = "dtype", value_name = "D", value_delimiter = ',', value_parser = args::dtype)]
    dtypes: Vec<DType>,
    /// Only this machine's results [default: all]
    #[arg(long = "machine", value_name = "NAME")]
    machines: Vec<String>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// List every case under the table
    #[arg(long)]
    details: bool,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let mut history = args.stored.load()?;
    let mut matrix = history.latest(args.stored.fresh_since());
    warn(&history.problems);
    let whole = args.filters.is_empty()
        && args.machines.is_empty()
        && args.dtypes.is_empty()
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
    anyhow::ensure!(
        !matrix.rows.is_empty(),
        "no cell has finished in {}; `faultline run` records them",
        args.stored.results.display()
    );
    let all = |name: fn(&faultline_report::Row) -> &str| {
        matrix.rows.iter().map(|row| name(row).to_owned()).collect::<std::collections::BTreeSet<_>>()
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
    let (backends, recorded) = (args.backends.chosen(Backend::ALL), matrix.rows.len());
    matrix.rows.retain(|row| {
        let cell = &row.cell;
        (named.is_empty() || named.contains(&&*cell.scenario))
            && (args.machines.is_empty() || args.machines.contains(&row.run.machine))
            && (args.dtypes.is_empty()
                || cell.dtype == Precision::Any
                || args.dtypes.iter().any(|&dtype| cell.dtype == Some(dtype).into()))
            && backends.contains(&cell.backend)
    });
    if matrix.rows.is_empty() {
        bail!(
            "none of the {recorded} recorded cells is of that scenario, machine, backend and dtype; ask for less"
        );
    }
    crate::print(&(args.format.render(&matrix, args.details) + &asides));
    Ok(Status::AsExpected)
}
