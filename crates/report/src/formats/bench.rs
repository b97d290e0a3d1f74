//! The table of a bench, for a terminal and in Markdown.

use faultline_record::{Bench, BenchCell, Outcome, Precision, rate};

use super::{markdown, table};
use crate::words::{or_nothing, plural};

const COLUMNS: [&str; 8] =
    ["backend", "dtype", "result", "it/s", "95% interval", "peak", "first result", "error"];

pub const LEGEND: &str = "Each round is a new process, and the backends take turns. A backend is called the fastest only \
    where its interval is above all others of its dtype. Peak is the process's memory, or on a GPU the device's. First \
    result counts from the start of the process, with imports and compiling. Error is relative to a float64 reference.";

fn stack(cell: &BenchCell) -> String {
    let release = cell
        .release
        .as_deref()
        .map(|pin| pin.strip_prefix(&format!("{}==", cell.backend.framework())).unwrap_or(pin));
    [cell.backend.to_string()].into_iter().chain(release.map(String::from)).collect::<Vec<_>>().join(" ")
}

fn columns(cell: &BenchCell) -> [String; 8] {
    let result = match cell.outcome {
        Outcome::Pass if cell.fastest => "right, fastest".into(),
        // A script may have been timed without giving the judge a value.
        Outcome::Pass if cell.error.is_none() => "passes".into(),
        Outcome::Pass => "right".into(),
        Outcome::Skipped => "not checked".into(),
        outcome => outcome.to_string(),
    };
    [
        stack(cell),
        cell.computed_in.map_or(cell.dtype.to_string(), |other| format!("{} (in {other})", cell.dtype)),
        result,
        or_nothing(cell.its_per_sec.map(rate)),
        or_nothing(cell.interval.map(|[low, high]| format!("{} to {}", rate(low), rate(high)))),
        or_nothing(cell.peak_bytes),
        or_nothing(cell.first_result_seconds.map(|seconds| format!("{seconds:.1} s"))),
        or_nothing(cell.error.map(|error| format!("{error:.1e}"))),
    ]
}

/// By dtype, the fastest first.
fn ordered(bench: &Bench) -> Vec<&BenchCell> {
    let mut cells = Vec::from_iter(&bench.cells);
    let speed = |cell: &BenchCell| cell.its_per_sec.unwrap_or_default();
    cells.sort_by(|a, b| a.dtype.cmp(&b.dtype).then(speed(b).total_cmp(&speed(a))));
    cells
}

fn title(bench: &Bench) -> String {
    let rounds = bench.cells.iter().map(|cell| cell.rounds.len()).max().unwrap_or_default();
    let about = if bench.about.is_empty() { String::new() } else { format!(": {}", bench.about) };
    format!(
        "{}{about} ({}, {})",
        bench.workload,
        plural(bench.threads as usize, "thread"),
        plural(rounds, "round")
    )
}

/// Why some cells have no rate, and where no winner is named.
fn notes(bench: &Bench) -> Vec<String> {
    let cells = ordered(bench);
    let is_open = |own: &&[&BenchCell]| {
        own.iter().filter(|cell| cell.interval.is_some()).count() > 1 && !own[0].fastest
    };
    let open = cells.chunk_by(|a, b| a.dtype == b.dtype).filter(is_open).map(|own| {
        let dtype =
            if own[0].dtype == Precision::Any { String::new() } else { format!(" in {}", own[0].dtype) };
        format!("No winner{dtype}: the first interval overlaps another. More --rounds narrow them.")
    });
    let unrated = cells.iter().filter(|cell| cell.its_per_sec.is_none());
    open.chain(unrated.map(|cell| format!("{} {}: {:.200}", stack(cell), cell.dtype, cell.detail))).collect()
}

pub fn table(bench: &Bench) -> String {
    let grid = table::grid(COLUMNS, ordered(bench).into_iter().map(columns), 3..);
    let notes = String::from_iter(notes(bench).iter().map(|note| table::paragraph(2, note)));
    format!(
        "{}\n{grid}{}{notes}\n",
        table::paragraph(0, &title(bench)),
        if notes.is_empty() { "" } else { "\n" }
    )
}

pub fn markdown(bench: &Bench) -> String {
    let grid = markdown::grid(COLUMNS, ordered(bench).into_iter().map(columns), 3);
    let notes = String::from_iter(notes(bench).iter().map(|note| format!("- {}\n", markdown::text(note))));
    format!(
        "### {}\n\n{grid}\n{notes}{}",
        markdown::text(&title(bench)),
        if notes.is_empty() { "" } else { "\n" }
    )
}
