//! The share of a warm quick run in which no case's worker is running.
//! `cargo xtask bench overhead [FOLDER]`, which keeps the run there.

mod support;

use std::collections::BTreeMap;
use std::process::Command;

use faultline_record::Line;
use faultline_report::history::History;

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let results = std::env::args()
        .skip(1)
        .find(|word| !word.starts_with('-'))
        .map_or(scratch.path().into(), std::path::PathBuf::from);
    let run = |filter: &[&str], results: &std::path::Path| {
        support::measure(
            Command::new(support::FAULTLINE).arg("run").args(filter).arg("--results").arg(results),
        )
    };
    // Installs what a cold cache lacks.
    run(&["get-backend", "half-precision-ops/pipeline"], &scratch.path().join("warm-up"));
    let (seconds, peak) = run(&[], &results);
    let (history, mut workers) = (History::load(&results), BTreeMap::new());
    let recorded = history.runs.last().unwrap();
    for line in recorded.lines() {
        // Cells share their f32 controls, whose one run is in each one's lines.
        if let Line::Case(case) = line {
            workers.insert(
                (case.backend, case.program_hash, case.seconds.map(f64::to_bits)),
                case.seconds.unwrap_or(0.0),
            );
        }
    }
    let outside = seconds - workers.values().sum::<f64>();
    let (cells, share) = (recorded.cells.len(), outside / seconds * 100.0);
    println!(
        "{cells} cells in {seconds:.0} s, of which {outside:.1} s or {share:.1}% outside the workers; the runner's peak is {peak}"
    );
}
