use faultline_report::compare::{Comparison, Side};
use faultline_report::history::History;

use crate::status::Status;
use crate::stored::{Stored, warn};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    #[value(alias = "md")]
    Markdown,
    Json,
    Csv,
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  faultline compare previous latest\n  faultline compare torch:cpu candle:cpu\n  \
    faultline compare accelerate==0.31.0 accelerate==0.32.0\n  faultline compare mac,torch:mps arc,torch:xpu"
)]
pub struct Args {
    /// A results file or folder; or, joined by commas, any of: a run's id, `latest`, `previous`, a machine, a backend, PKG==VER
    a: String,
    /// The same, for the other side
    b: String,
    #[command(flatten)]
    stored: Stored,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let are_files = [&args.a, &args.b].iter().all(|side| std::path::Path::new(side).exists());
    let history = if are_files { History::default() } else { args.stored.load()? };
    let (a, b) = (Side::parse(&args.a, &history)?, Side::parse(&args.b, &history)?);
    warn(&[&history.problems[..], a.problems(), b.problems()].concat());
    let comparison = Comparison::of(&a, &b, args.stored.fresh_since());
    crate::print(&match args.format {
        Format::Table => comparison.table(),
        Format::Markdown => comparison.markdown(),
        Format::Json => comparison.json(),
        Format::Csv => comparison.csv(),
    });
    Ok(Status::AsExpected)
}
