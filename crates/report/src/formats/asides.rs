//! The newest sweeps, watched runs, diagnoses, checkups and benches, which follow the matrix in a report.

use std::collections::BTreeMap;

use faultline_record::{Bench, Diagnosis, Line};

use super::{bench, checkup, diagnosis, markdown, sweep, table, watch};
use crate::history::{History, Recorded};

/// Of each program on each machine.
fn newest_diagnoses(history: &History) -> impl Iterator<Item = (&Recorded, &Diagnosis)> {
    let all = history.runs.iter().flat_map(|run| run.diagnoses.iter().map(move |own| (run, own)));
    BTreeMap::from_iter(all.map(|(run, own)| ((&own.name, &run.machine), (run, own)))).into_values()
}

/// Of each workload on each machine.
fn newest_benches(history: &History) -> impl Iterator<Item = (&Recorded, &Bench)> {
    let all = history.runs.iter().flat_map(|run| run.benches.iter().map(move |own| (run, own)));
    BTreeMap::from_iter(all.map(|(run, own)| ((&own.workload, &run.machine), (run, own)))).into_values()
}

fn benches(history: &History, as_markdown: bool) -> String {
    let shown = |(run, own): (&Recorded, &Bench)| {
        let mut own = own.clone();
        own.workload += &format!(" on {}, {}", run.machine, run.started.strftime("%Y-%m-%d"));
        format!("\n{}\n", if as_markdown { bench::markdown(&own) } else { bench::table(&own) }.trim_end())
    };
    newest_benches(history).map(shown).collect()
}

fn newest_watches(history: &History) -> Vec<[String; 7]> {
    history.watched().into_iter().filter_map(|mut runs| runs.pop()).map(watch::columns).collect()
}

const SWEEP_COLUMNS: [&str; 6] = ["swept", "machine", "run", "checked", "faults", "new"];

fn newest_sweeps(history: &History) -> Vec<[String; 6]> {
    let row = |swept: crate::history::Swept<'_>| {
        let (faults, new) = sweep::counts(&swept.findings);
        let (day, checked) =
            (swept.run.started.strftime("%Y-%m-%d %H:%M"), swept.sweep.total(|cell| cell.checked));
        [
            sweep::stack(&swept.sweep),
            swept.run.machine.clone(),
            day.to_string(),
            checked.to_string(),
            faults.to_string(),
            new.to_string(),
        ]
    };
    history.sweeps().into_iter().map(row).collect()
}

/// Each part starts with a blank line. It is empty where there is none.
pub fn render(history: &History, as_markdown: bool) -> String {
    fn part<const N: usize>(
        header: [&str; N],
        rows: Vec<[String; N]>,
        numbers: usize,
        as_markdown: bool,
    ) -> String {
        match (rows.is_empty(), as_markdown) {
            (true, _) => String::new(),
            (_, true) => format!("\n{}", markdown::grid(header, rows, numbers)),
            _ => format!("\n{}", table::grid(header, rows, numbers..)),
        }
    }
    part(SWEEP_COLUMNS, newest_sweeps(history), 3, as_markdown)
        + &part(watch::COLUMNS, newest_watches(history), 4, as_markdown)
        + &part(
            diagnosis::COLUMNS,
            newest_diagnoses(history).map(diagnosis::columns).collect(),
            5,
            as_markdown,
        )
        + &part(
            checkup::COLUMNS,
            checkup::stacks(history).iter().map(checkup::Stack::columns).collect(),
            7,
            as_markdown,
        )
        + &benches(history, as_markdown)
}

/// The lines of those runs.
pub fn json(history: &History) -> String {
    let watched = history.watched().into_iter().filter_map(|mut runs| runs.pop()).map(|(run, _)| run);
    let mut runs: Vec<_> = history.sweeps().into_iter().map(|swept| swept.run).chain(watched).collect();
    runs.extend(newest_diagnoses(history).map(|(run, _)| run));
    runs.extend(newest_benches(history).map(|(run, _)| run));
    runs.extend(history.runs.iter().filter(|run| !run.checkups.is_empty()));
    runs.sort_by_key(|run| (run.started, &run.id));
    runs.dedup_by_key(|run| &run.id);
    // The first of a run's lines only stands in for its own.
    runs.iter()
        .flat_map(|run| run.lines().into_iter().skip(1))
        .map(|line: Line| line.to_json() + "\n")
        .collect()
}
