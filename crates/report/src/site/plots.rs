//! The line charts, each with a sentence on what to see: memory during a run, and a figure over the runs.

use faultline_program::Mark;
use faultline_record::{Bytes, Counter, MemorySeries};
use serde_json::Value;

use super::chart::{Chart, Trace, ticks};
use super::wording::day;
use crate::changes::step::FEWEST_RUNS;
use crate::changes::{Metric, Series};

/// A start and an end alone make no picture.
const FEWEST_SAMPLES: usize = 5;
const SHOWN_RUNS: usize = 90;
const MIB: f64 = 1024.0 * 1024.0;

fn name(counter: Counter) -> String {
    match counter {
        Counter::LiveTensors => "Tensors in use".into(),
        Counter::FrameworkAllocated => "Allocated by the framework".into(),
        Counter::FrameworkReserved => "Reserved by the framework".into(),
        Counter::DriverDedicated => "GPU memory".into(),
        Counter::DriverShared => "Shared GPU memory".into(),
        Counter::ProcessResident => "The process's memory".into(),
        Counter::ProcessSwap => "Swap".into(),
        other => other.to_string(),
    }
}

fn highest(trace: &Trace) -> f64 {
    trace.points.iter().map(|point| point.1).fold(0.0, f64::max)
}

pub fn memory(title: String, series: &MemorySeries, budget: Option<Bytes>) -> Option<Value> {
    let seconds = Vec::from_iter(series.millis.iter().map(|&millis| millis as f64 / 1e3));
    let trace = |(&counter, values): (&Counter, &Vec<Option<Bytes>>)| {
        let points =
            seconds.iter().zip(values).filter_map(|(&at, value)| Some((at, (*value)?.as_f64() / MIB)));
        Some(Trace { name: name(counter), points: points.collect() }).filter(|own| highest(own) > 0.0)
    };
    let mut traces =
        Vec::from_iter(series.counters.iter().filter_map(trace).filter(|_| seconds.len() >= FEWEST_SAMPLES));
    traces.sort_by(|a, b| highest(b).total_cmp(&highest(a)));
    let (lead, ticks) = (traces.first()?, ticks(*seconds.last()?));
    let [start, peak, end] =
        [lead.points.first()?.1, highest(lead), lead.points.last()?.1].map(|own| Bytes((own * MIB) as u64));
    let limit = budget.map(|budget| format!("; the test allows {budget}")).unwrap_or_default();
    let sentence = format!(
        "{} starts at {start}, is at most {peak} in these samples, and ends at {end}{limit}.",
        lead.name
    );
    let level = |budget: Bytes| [0.0, ticks[ticks.len() - 1].0].map(|at| (at, budget.as_f64() / MIB)).into();
    traces.extend(budget.map(|budget| Trace { name: "The test's limit".into(), points: level(budget) }));
    let freed = seconds.iter().zip(&series.mark).filter(|(_, mark)| **mark == Mark::Freed);
    let marks = (freed.map(|(&at, _)| (at, String::new())).collect(), "Tensors were freed");
    Some(
        Chart {
            title,
            sentence,
            across: "Time (seconds)".into(),
            up: "Memory (MiB)".into(),
            ticks,
            traces,
            marks,
        }
        .draw(),
    )
}

pub fn history(series: &Series<'_>) -> Value {
    let (values, steps, last) = (series.values(), series.steps(), series.points.len() - 1);
    let (first, work) = (values.len().saturating_sub(SHOWN_RUNS), &series.points[last].1.work);
    let (what, up, unit) = if series.metric == Metric::Rate {
        ("Speed", "Speed (it/s)", 1.0)
    } else {
        ("Peak memory", "Peak memory (MiB)", MIB)
    };
    let (level, date) = (|value| series.metric.level(value), |run: usize| day(series.points[run].0.started));
    let shown = || values[first..].iter().copied();
    let [least, most] =
        [shown().fold(f64::MAX, f64::min), shown().fold(0.0, f64::max)].map(|own| level(own).to_string());
    let range = if least == most { format!("at {most}") } else { format!("between {least} and {most}") };
    let sentence = match steps.last() {
        Some(step) => format!(
            "{what} went from {} to {} on {}, and has not come back.",
            level(step.before),
            level(step.after),
            date(step.at)
        ),
        None if values.len() < FEWEST_RUNS => {
            format!("{what} lies {range}; it takes {FEWEST_RUNS} runs to tell a change from noise.")
        }
        None => format!("{what} lies {range}, with no lasting change."),
    };
    let points = shown().zip(first..).map(|(value, run)| (run as f64, value / unit)).collect();
    let marks = steps.iter().filter(|step| step.at > first);
    let marks = marks
        .map(|step| (step.at as f64 - 0.5, format!("{:+.0}%", (step.after / step.before - 1.0) * 100.0)));
    let ticks = if last - first > 3 { vec![first, first.midpoint(last), last] } else { vec![first, last] };
    Chart {
        title: format!("{what} of {}/{}", work.claim, work.case),
        sentence,
        across: format!("Date of the run ({} runs)", values.len() - first),
        up: up.into(),
        ticks: ticks.into_iter().map(|run| (run as f64, date(run))).collect(),
        traces: vec![Trace { name: format!("{what} in each run"), points }],
        marks: (marks.collect(), "A lasting change"),
    }
    .draw()
}
