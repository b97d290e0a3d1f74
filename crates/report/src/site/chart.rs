//! A line chart, in the coordinates of the macro `chart`. Its upright axis starts at 0.

use serde_json::{Value, json};

const LEFT: f64 = 62.0;
const RIGHT: f64 = 384.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 150.0;

pub struct Trace {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

pub struct Chart {
    pub title: String,
    /// What to see in it.
    pub sentence: String,
    /// What lies along each axis, with its unit.
    pub across: String,
    pub up: String,
    /// The labelled places across. The first and the last are its ends.
    pub ticks: Vec<(f64, String)>,
    pub traces: Vec<Trace>,
    /// Labelled upright lines, and what they stand for.
    pub marks: (Vec<(f64, String)>, &'static str),
}

/// Round numbers from 0 to `most` or just past it, each with its label.
pub fn ticks(most: f64) -> Vec<(f64, String)> {
    let most = if most.is_finite() && most > 1e-9 { most } else { 1.0 };
    let unit = 10_f64.powf((most / 4.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|own| own * unit)
        .find(|step| step * 4.0 >= most)
        .unwrap_or(10.0 * unit);
    let decimals = (-step.log10().floor()).max(0.0) as usize;
    let label = |value: f64| match step {
        _ if value == 0.0 => "0".into(),
        1e6.. => format!("{}M", value / 1e6),
        1e4.. => format!("{}k", value / 1e3),
        _ => format!("{value:.decimals$}"),
    };
    (0..=(most / step).ceil() as u32)
        .map(|count| f64::from(count) * step)
        .map(|own| (own, label(own)))
        .collect()
}

impl Chart {
    pub fn draw(&self) -> Value {
        let heights = ticks(
            self.traces.iter().flat_map(|trace| &trace.points).map(|point| point.1).fold(0.0, f64::max),
        );
        let end = |ticks: &[(f64, String)]| ticks.last().map_or(1.0, |tick| tick.0);
        let (first, last, top) =
            (self.ticks.first().map_or(0.0, |tick| tick.0), end(&self.ticks), end(&heights));
        let x = |x: f64| {
            format!("{:.1}", LEFT + (RIGHT - LEFT) * (x - first) / (last - first).max(f64::MIN_POSITIVE))
        };
        let y = |y: f64| format!("{:.1}", BOTTOM - (BOTTOM - TOP) * y / top);
        let trace = |trace: &Trace| {
            let points = trace.points.iter().map(|point| format!("{},{}", x(point.0), y(point.1)));
            json!({"name": trace.name, "points": Vec::from_iter(points).join(" ")})
        };
        let placed = |all: &[(f64, String)], place: &dyn Fn(f64) -> String| {
            Vec::from_iter(all.iter().map(|(at, label)| json!({"at": place(*at), "label": label})))
        };
        json!({
            "title": self.title, "sentence": self.sentence, "across": self.across, "up": self.up,
            "traces": Vec::from_iter(self.traces.iter().map(trace)), "xs": placed(&self.ticks, &x), "ys": placed(&heights, &y),
            "marks": placed(&self.marks.0, &x), "mark": self.marks.1,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_are_round_and_reach_the_largest_value() {
        let labels = |most| Vec::from_iter(super::ticks(most).into_iter().map(|tick| tick.1)).join(" ");
        assert_eq!(
            [21.2, 0.31, 631e3, 0.0].map(labels),
            ["0 10 20 30", "0 0.1 0.2 0.3 0.4", "0 200k 400k 600k 800k", "0 0.5 1.0"]
        );
    }
}
