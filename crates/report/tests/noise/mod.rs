//! Real series in which nothing changed, and trials of a detector on them.
#![allow(dead_code)] // The test and the benchmark each use a part.

use std::path::Path;

use faultline_program::mix;
use faultline_report::changes::{Metric, Series, step};
use faultline_report::history::History;

const TRIALS: u64 = 2000;
const RUNS_BEFORE: usize = 20;

/// Whether a series, as it stands, alerts of a regression at or after this index.
pub type Detector = fn(&[f64], Metric, usize) -> bool;

fn is_worse(metric: Metric, ratio: f64, by: f64) -> bool {
    if metric == Metric::Rate { ratio < 1.0 - by } else { ratio > 1.0 + by }
}

pub fn learned(values: &[f64], metric: Metric, from: usize) -> bool {
    step::find(values, metric)
        .iter()
        .any(|step| step.at >= from && is_worse(metric, step.after / step.before, 0.0))
}

pub fn fixed_threshold(values: &[f64], metric: Metric, _: usize) -> bool {
    matches!(values, [.., last, now] if is_worse(metric, now / last, 0.07))
}

pub struct Noise(Vec<(Metric, Vec<f64>)>);

/// The mean of the logarithms, and their standard deviation.
fn spread(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value.ln() - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

impl Noise {
    /// 20 quick runs on a shared two-core machine, which was also compiling during most of them.
    pub fn recorded() -> Self {
        let series = |line: &str| {
            let mut words = line.split(' ');
            (
                if words.next() == Some("it/s") { Metric::Rate } else { Metric::Peak },
                words.map(|value| value.parse().unwrap()).collect(),
            )
        };
        Self(include_str!("recorded.txt").lines().map(series).collect())
    }

    pub fn from_results(results: &Path) -> Self {
        let history = History::load(results);
        Self(
            Series::all(&history)
                .iter()
                .filter(|series| series.points.len() >= step::FEWEST_RUNS)
                .map(|series| (series.metric, series.values()))
                .collect(),
        )
    }

    pub fn to_text(&self) -> String {
        self.0
            .iter()
            .map(|(metric, values)| {
                format!(
                    "{metric}{}\n",
                    values.iter().map(|value| format!(" {value:.3e}")).collect::<String>()
                )
            })
            .collect()
    }

    pub fn of(&self, metric: Metric) -> impl Iterator<Item = &[f64]> {
        self.0.iter().filter(move |(own, _)| *own == metric).map(|(_, values)| &values[..])
    }

    pub fn typical(&self, metric: Metric) -> f64 {
        faultline_judge::median(self.of(metric).map(|values| spread(values).1)).unwrap_or(f64::NAN)
    }

    /// The share of series that alert after any one of their runs.
    pub fn false_alerts(&self, detector: Detector) -> f64 {
        let alerts = |(metric, values): &&(Metric, Vec<f64>)| {
            (1..=values.len()).any(|runs| detector(&values[..runs], *metric, 0))
        };
        self.0.iter().filter(alerts).count() as f64 / self.0.len() as f64
    }

    /// The share of seeded series in which a step by `factor` alerts within three runs. Each draws
    /// its noise from one real series, rescaled to the deviation `scale` if there is one.
    pub fn found(&self, detector: Detector, metric: Metric, factor: f64, scale: Option<f64>) -> f64 {
        let real: Vec<&[f64]> = self.of(metric).collect();
        let is_found = |&trial: &u64| {
            let source = real[trial as usize % real.len()];
            let (mean, deviation) = spread(source);
            let value = |run: usize| {
                let noise = source[(mix(trial, run as u64) % source.len() as u64) as usize].ln() - mean;
                (mean + noise * scale.map_or(1.0, |scale| scale / deviation)).exp()
                    * if run < RUNS_BEFORE { 1.0 } else { factor }
            };
            let values: Vec<f64> = (0..RUNS_BEFORE + 3).map(value).collect();
            (1..=3).any(|after| detector(&values[..RUNS_BEFORE + after], metric, RUNS_BEFORE - 2))
        };
        (0..TRIALS).filter(is_found).count() as f64 / TRIALS as f64
    }
}
