//! What the commands that read results have in common.

use std::path::PathBuf;

use anyhow::bail;
use faultline_record::Problem;
use faultline_report::Matrix;
use faultline_report::formats::{bencher, csv, github_benchmark, json, junit, markdown, table};
use faultline_report::history::History;
use jiff::{SignedDuration, Timestamp};

#[derive(Debug, clap::Args)]
pub struct Stored {
    /// Where results are kept
    #[arg(long, value_name = "DIR", default_value_os_t = crate::project::results())]
    pub results: PathBuf,
    /// A result that is older than this is stale
    #[arg(long, value_name = "HOURS", default_value_t = 48)]
    stale_after: u32,
}

impl Stored {
    pub fn load(&self) -> anyhow::Result<History> {
        let place = self.results.display();
        if !self.results.exists() {
            bail!(
                "there is no folder `{place}`; `faultline run` records results, and --results names their folder"
            );
        }
        let history = History::load(&self.results);
        if history.runs.is_empty() {
            warn(&history.problems);
            bail!("there are no results in {place}; `faultline run` records them");
        }
        if let Some(run) = history.misdated().next() {
            let others = match history.misdated().count() {
                1 => String::new(),
                count => format!(" (as are {} more)", count - 1),
            };
            say!(
                "warning: {} is dated {}, in the future{others}. It replaces no result and ends no alert; \
                set that machine's clock, and mend `started` in the file or remove it",
                run.file.display(),
                run.started
            );
        }
        Ok(history)
    }

    pub fn fresh_since(&self) -> Timestamp {
        Timestamp::now()
            .checked_sub(SignedDuration::from_hours(self.stale_after.into()))
            .unwrap_or(Timestamp::MIN)
    }
}

pub fn warn(problems: &[Problem]) {
    problems.iter().for_each(|problem| say!("warning: {}", faultline_report::plain(&problem.to_string())));
}

/// The forms of a matrix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    #[value(alias = "md")]
    Markdown,
    /// Lines in the result format
    Json,
    Junit,
    Csv,
    Bencher,
    /// it/s, for its customBiggerIsBetter
    GithubActionBenchmark,
    /// Peaks, for its customSmallerIsBetter
    GithubActionBenchmarkMemory,
}

impl Format {
    pub fn render(self, matrix: &Matrix, details: bool) -> String {
        match self {
            Self::Table => table::render(matrix, details),
            Self::Markdown => markdown::render(matrix),
            Self::Json => json::render(matrix),
            Self::Junit => junit::render(matrix),
            Self::Csv => csv::render(matrix),
            Self::Bencher => bencher::render(matrix),
            Self::GithubActionBenchmark => github_benchmark::rates(matrix),
            Self::GithubActionBenchmarkMemory => github_benchmark::peaks(matrix),
        }
    }
}
