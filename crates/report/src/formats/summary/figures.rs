//! Some scenarios' verdicts and figures, with a line for each backend and the dtypes side by side.

use std::collections::BTreeSet;

use faultline_record::{Verdict, rate};

use crate::words::{self, or_nothing, plain};
use crate::{Matrix, Row};

const LEGEND: [&str; 2] = [
    "! is news, ? a result near the limit, ~ a rate from an overloaded machine, (sw) a software adapter.",
    "A pass on another device than the report's does not mean that the bug is fixed.",
];

/// A name, and for each dtype a verdict, a rate and a peak.
type Line = (String, Vec<[String; 3]>);

fn cell(row: &Row) -> [String; 3] {
    let verdict = match row.cell.verdict {
        _ if row.is_not_checked() => "not checked".into(),
        Verdict::NotReproduced => "passed".into(),
        Verdict::NotRun => "not run".into(),
        verdict => verdict.to_string(),
    };
    let marks =
        [(row.is_marginal(), "?"), (row.cell.news, "!")].map(|(has, mark)| if has { mark } else { "" });
    let its = row.lead().map_or(row.cell.its_per_sec.map(rate), |lead| words::its_per_sec(row, lead));
    [verdict + &marks.concat(), or_nothing(its), or_nothing(row.cell.peak_bytes)]
}

/// A backend on which nothing ran is among what was not checked.
fn block(matrix: &Matrix, scenario: &str) -> Vec<Line> {
    let rows: Vec<&Row> = matrix.rows.iter().filter(|row| row.cell.scenario == scenario).collect();
    let dtypes: BTreeSet<_> = rows.iter().map(|row| row.cell.dtype).collect();
    let heading = dtypes.iter().map(|dtype| [dtype.to_string(), "it/s".into(), "peak".into()]).collect();
    let line = |rows: &[&Row]| {
        let of =
            |dtype| rows.iter().find(|row| row.cell.dtype == dtype).map(|row| cell(row)).unwrap_or_default();
        (format!("  {}", plain(&matrix.place(rows[0]))), dtypes.iter().copied().map(of).collect())
    };
    let places = rows.chunk_by(|a, b| (a.cell.backend, &a.cell.device) == (b.cell.backend, &b.cell.device));
    let ran = places.filter(|rows| rows.iter().any(|row| row.cell.verdict != Verdict::NotRun));
    let lines: Vec<Line> = ran.map(line).collect();
    if lines.is_empty() { lines } else { [(plain(scenario), heading)].into_iter().chain(lines).collect() }
}

/// Of the scenarios named `first`, or of all if the run has none of those.
pub fn lines(matrix: &Matrix, first: &[&str], most: usize) -> Vec<String> {
    let all: BTreeSet<&str> = matrix.rows.iter().map(|row| &*row.cell.scenario).collect();
    let names =
        if first.iter().any(|name| all.contains(name)) { first.to_vec() } else { Vec::from_iter(all) };
    let mut blocks: Vec<Vec<Line>> = names.iter().map(|name| block(matrix, name)).collect();
    let (most, whole) = (most - LEGEND.len(), blocks.iter().map(Vec::len).sum::<usize>());
    // The longest block gives up a backend, so that each scenario keeps some.
    while whole > most && blocks.iter().map(Vec::len).sum::<usize>() >= most {
        let Some(longest) = blocks.iter_mut().max_by_key(|block| block.len()) else { break };
        longest.truncate(if longest.len() > 2 { longest.len() - 1 } else { 0 });
    }
    let shown = blocks.concat();
    let width = |of: &dyn Fn(&Line) -> Option<&String>| {
        shown.iter().filter_map(of).map(|text| text.chars().count()).max().unwrap_or(0)
    };
    let text = |(name, cells): &Line| {
        let mut text = format!("{name:<0$}", width(&|line| Some(&line.0)));
        for (at, [verdict, its, peak]) in cells.iter().enumerate() {
            let [a, b, c] = [0, 1, 2].map(|part| width(&|line| Some(&line.1.get(at)?[part])));
            text += &format!("  {verdict:<a$} {its:>b$} {peak:>c$}");
        }
        text.trim_end().to_owned()
    };
    let left_out = (whole > shown.len()).then(|| format!("  and {} more lines", whole - shown.len()));
    let legend = LEGEND.into_iter().filter(|_| whole > 0).map(String::from);
    shown.iter().map(text).chain(left_out).chain(legend).collect()
}
