//! A line chart, in the coordinates of the macro `chart`. Its axis starts at 0.

use faultline_record::{Bytes, Counter, MemorySeries};
use serde_json::{Value, json};

/// A start and an end alone make no picture.
const FEWEST_SAMPLES: usize = 5;
const LEFT: f64 = 62.0;
const RIGHT: f64 = 350.0;
const TOP: f64 = 18.0;
const BOTTOM: f64 = 130.0;

pub struct Trace {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

pub struct Chart {
    pub title: String,
    pub traces: Vec<Trace>,
    /// Labelled upright lines.
    pub marks: Vec<(f64, String)>,
    /// The labels of the first and the last x.
    pub ends: [String; 2],
}

impl Chart {
    pub fn draw(&self, label: impl Fn(f64) -> String) -> Value {
        let points = || self.traces.iter().flat_map(|trace| &trace.points);
        let (first, last) = points()
            .fold((f64::MAX, f64::MIN), |(first, last), point| (first.min(point.0), last.max(point.0)));
        let top = points().map(|point| point.1).fold(f64::MIN_POSITIVE, f64::max);
        let x = |x: f64| format!("{:.1}", LEFT + (RIGHT - LEFT) * (x - first) / (last - first).max(1.0));
        let y = |y: f64| format!("{:.1}", BOTTOM - (BOTTOM - TOP) * y / top);
        let trace = |trace: &Trace| json!({"name": trace.name, "points": trace.points.iter().map(|point| format!("{},{}", x(point.0), y(point.1))).collect::<Vec<_>>().join(" ")});
        json!({
            "title": self.title, "ends": self.ends, "traces": self.traces.iter().map(trace).collect::<Vec<_>>(),
            "ticks": ([0.0, 0.5, 1.0].map(|share| json!({"y": y(top * share), "label": if share == 0.0 { "0".into() } else { label(top * share) }}))),
            "marks": self.marks.iter().map(|(at, label)| json!({"x": x(*at), "label": label})).collect::<Vec<_>>(),
        })
    }
}

/// Each counter over time.
pub fn memory(title: String, series: &MemorySeries, budget: Option<Bytes>) -> Option<Value> {
    let series = Some(series).filter(|series| series.millis.len() >= FEWEST_SAMPLES)?;
    let trace = |(counter, values): (&Counter, &Vec<Option<Bytes>>)| {
        let points: Vec<_> = series
            .millis
            .iter()
            .zip(values)
            .filter_map(|(&millis, value)| Some((millis as f64, (*value)?.as_f64())))
            .collect();
        points
            .iter()
            .any(|point| point.1 > 0.0)
            .then(|| Trace { name: counter.to_string().replace('_', " "), points })
    };
    let last = *series.millis.last()?;
    let budget = budget.map(|budget| Trace {
        name: "budget".into(),
        points: vec![(0.0, budget.as_f64()), (last as f64, budget.as_f64())],
    });
    let freed =
        series.millis.iter().zip(&series.mark).filter(|(_, mark)| **mark == faultline_program::Mark::Freed);
    let chart = Chart {
        title,
        traces: series.counters.iter().filter_map(trace).chain(budget).collect(),
        marks: freed.map(|(&millis, _)| (millis as f64, "freed".into())).collect(),
        ends: ["0 s".into(), format!("{:.2} s", last as f64 / 1e3)],
    };
    Some(chart.draw(|value| Bytes(value as u64).to_string()))
}
