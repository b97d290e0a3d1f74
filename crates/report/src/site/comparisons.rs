//! What `bench` measured: each machine's newest comparison of each workload.

use std::collections::BTreeMap;

use faultline_record::{Bench, BenchCell, Outcome, Precision, rate};
use serde_json::{Value, json};

use super::addresses;
use super::bars::Axis;
use super::survey::Survey;
use super::wording::{self, day};
use crate::history::Recorded;

/// Of one workload on one machine.
const SHOWN_RUNS: usize = 3;

fn name(cell: &BenchCell) -> String {
    cell.release
        .as_ref()
        .map_or(cell.backend.to_string(), |release| format!("{} with {release}", cell.backend))
}

fn speed(cell: &BenchCell) -> Option<f64> {
    cell.its_per_sec.filter(|&its| its > 0.0 && cell.outcome == Outcome::Pass)
}

/// `cells` has the fastest first.
fn sentence(cells: &[&BenchCell]) -> String {
    let timed = Vec::from_iter(cells.iter().filter_map(|cell| Some((*cell, speed(cell)?))));
    match timed[..] {
        [] => "No stack has a speed to show.".into(),
        [(only, _)] => format!("Only {} has a speed, so there is nothing to compare.", name(only)),
        [(best, its), (next, other), ..] if best.fastest => {
            format!("{} is the fastest, at {:.2} times the speed of {}.", name(best), its / other, name(next))
        }
        [(best, _), ..] => format!("No clear winner: the lead of {} is within the noise.", name(best)),
    }
}

fn bar(cell: &BenchCell, axis: &Axis) -> Value {
    let interval = cell.interval.filter(|_| speed(cell).is_some());
    let words = match speed(cell) {
        Some(its) => format!("{} it/s", rate(its)),
        None if cell.outcome == Outcome::Pass => "Not timed".into(),
        None => wording::outcome(cell.outcome).into(),
    };
    let notes = [
        interval.map(|[low, high]| format!("95% interval {} to {}", rate(low), rate(high))),
        speed(cell).is_none().then(|| cell.detail.clone()),
        cell.computed_in.map(|dtype| format!("computed in {dtype}")),
        cell.peak_bytes.map(|peak| format!("peak {peak}")),
        cell.first_result_seconds.map(|seconds| format!("first result in {seconds:.1} s")),
        cell.error.map(|error| format!("error {error:.1e}")),
    ];
    json!({
        "name": name(cell), "words": words, "fastest": cell.fastest && speed(cell).is_some(), "share": speed(cell).map(|its| axis.share(its)),
        "interval": interval.map(|ends| ends.map(|its| axis.share(its))),
        "notes": Vec::from_iter(notes.into_iter().flatten().filter(|note| !note.is_empty())),
    })
}

fn workload((run, bench): (&Recorded, &Bench)) -> Value {
    // One axis for all dtypes, so that their bars can be compared too.
    let timed = bench
        .cells
        .iter()
        .filter_map(|cell| Some(speed(cell)?.max(cell.interval.map_or(0.0, |ends| ends[1]))));
    let axis = Axis::over(timed);
    let mut dtypes: BTreeMap<Precision, Vec<&BenchCell>> = BTreeMap::new();
    bench.cells.iter().for_each(|cell| dtypes.entry(cell.dtype).or_default().push(cell));
    let group = |(dtype, mut cells): (Precision, Vec<&BenchCell>)| {
        cells.sort_by(|a, b| speed(b).unwrap_or(0.0).total_cmp(&speed(a).unwrap_or(0.0)));
        json!({
            "title": if dtype == Precision::Any { "In its own dtype".into() } else { format!("In {dtype}") },
            "sentence": sentence(&cells), "axis": speed(cells[0]).map(|_| axis.labels()),
            "has_intervals": cells.iter().any(|cell| cell.interval.is_some()), "bars": Vec::from_iter(cells.iter().map(|cell| bar(cell, &axis))),
        })
    };
    let stack = |cell: &BenchCell| {
        let device = cell.device.as_ref()?;
        Some(format!("{}: {device}, {}", name(cell), wording::versions(&cell.packages)))
    };
    json!({
        "stacks": wording::distinct(bench.cells.iter().filter_map(stack)),
        "name": bench.workload, "about": bench.about, "threads": bench.threads, "day": day(run.started), "machine": run.machine,
        "machine_link": addresses::machine(&run.machine), "groups": Vec::from_iter(dtypes.into_iter().map(group)),
    })
}

pub fn context(survey: &Survey<'_>) -> Value {
    // Figures of two runs were not taken in turns, so they never share a chart. A later run of
    // other stacks stands beside the earlier one.
    let mut newest: BTreeMap<_, Vec<(&Recorded, &Bench)>> = BTreeMap::new();
    for (run, bench) in
        survey.site.history.runs.iter().flat_map(|run| run.benches.iter().map(move |own| (run, own)))
    {
        let has = |cell: &BenchCell| {
            bench.cells.iter().any(|own| {
                (own.backend, &own.release, own.dtype) == (cell.backend, &cell.release, cell.dtype)
            })
        };
        let kept = newest.entry((&bench.workload, &run.machine)).or_default();
        kept.retain(|(_, earlier)| !earlier.cells.iter().all(has));
        kept.insert(0, (run, bench));
        kept.truncate(SHOWN_RUNS);
    }
    json!({"workloads": Vec::from_iter(newest.into_values().flatten().map(workload))})
}
