//! Real series in which nothing changed, and trials of a detector on them.
#![allow(dead_code)] // The test and the benchmark each use a part.

use std::path::Path;

use faultline_program::mix;
use faultline_report::changes::{Metric, Series, step};
use faultline_report::history::History;

const TRIALS: u64 = 2000;
const RUNS_BEFORE: usize = 20;

#[derive(Clone)]
pub struct Real {
    metric: Metric,
    values: Vec<f64>,
    loads: Vec<Option<f64>>,
    cores: u32,
}

/// Whether a series, after so many of its runs, alerts of a regression at or after an index.
pub type Detector = fn(&Real, usize, usize) -> bool;

fn is_worse(metric: Metric, ratio: f64, by: f64) -> bool {
    if metric == Metric::Rate { ratio < 1.0 - by } else { ratio > 1.0 + by }
}

pub fn learned(real: &Real, runs: usize, from: usize) -> bool {
    let alerts = |step: &step::Step| {
        step.at >= from
            && is_worse(real.metric, step.after / step.before, 0.0)
            && step::load_rose(&real.loads[..runs], *step, real.cores).is_none()
    };
    step::find(&real.values[..runs], real.metric).iter().any(alerts)
}

pub fn fixed_threshold(real: &Real, runs: usize, _: usize) -> bool {
    matches!(real.values[..runs], [.., last, now] if is_worse(real.metric, now / last, 0.07))
}

pub struct Noise(Vec<Real>);

/// The mean of the logarithms, and their standard deviation.
fn spread(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value.ln() - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

impl Noise {
    /// From a two-core machine; `docs/performance.md` says how. A rate is written with its load.
    pub fn recorded() -> Self {
        let series = |line: &str| {
            let (metric, points) = line.split_once(' ').unwrap();
            let point = |point: &str| {
                point.split_once('@').map_or_else(
                    || (point.parse::<f64>().unwrap(), None),
                    |(value, load)| (value.parse().unwrap(), load.parse::<f64>().ok()),
                )
            };
            let (values, loads) = points.split(' ').map(point).unzip();
            Real {
                metric: if metric == "it/s" { Metric::Rate } else { Metric::Peak },
                values,
                loads,
                cores: 2,
            }
        };
        Self(include_str!("recorded.txt").lines().map(series).collect())
    }

    pub fn from_results(results: &Path) -> Self {
        let history = History::load(results);
        let real = |series: &Series<'_>| Real {
            metric: series.metric,
            values: series.values(),
            loads: series.loads(),
            cores: series.points[0].0.fingerprint.cores.unwrap_or(u32::MAX),
        };
        Self(
            Series::all(&history)
                .iter()
                .filter(|series| series.points.len() >= step::FEWEST_RUNS)
                .map(real)
                .collect(),
        )
    }

    pub fn of(&self, metric: Metric) -> impl Iterator<Item = &Real> {
        self.0.iter().filter(move |real| real.metric == metric)
    }

    pub fn typical(&self, metric: Metric) -> f64 {
        faultline_judge::median(self.of(metric).map(|real| spread(&real.values).1)).unwrap_or(f64::NAN)
    }

    /// The first so many runs of each series.
    pub fn first(&self, runs: usize) -> Self {
        let cut =
            |real: &Real| Real { values: real.values.iter().copied().take(runs).collect(), ..real.clone() };
        Self(self.0.iter().map(cut).collect())
    }

    /// The share of series that alert after any one of their runs.
    pub fn false_alerts(&self, detector: Detector) -> f64 {
        let alerts = |real: &&Real| (1..=real.values.len()).any(|runs| detector(real, runs, 0));
        self.0.iter().filter(alerts).count() as f64 / self.0.len() as f64
    }

    /// The share of seeded series in which a step by `factor` alerts within three runs. Each draws
    /// its noise from one real series, rescaled to the deviation `scale` if there is one.
    pub fn found(&self, detector: Detector, metric: Metric, factor: f64, scale: Option<f64>) -> f64 {
        let all: Vec<&Real> = self.of(metric).collect();
        let is_found = |&trial: &u64| {
            let source = &all[trial as usize % all.len()].values;
            let (mean, deviation) = spread(source);
            let value = |run: usize| {
                let noise = source[(mix(trial, run as u64) % source.len() as u64) as usize].ln() - mean;
                (mean + noise * scale.map_or(1.0, |scale| scale / deviation)).exp()
                    * if run < RUNS_BEFORE { 1.0 } else { factor }
            };
            let seeded = Real {
                metric,
                values: (0..RUNS_BEFORE + 3).map(value).collect(),
                loads: vec![None; RUNS_BEFORE + 3],
                cores: 1,
            };
            (1..=3).any(|after| detector(&seeded, RUNS_BEFORE + after, RUNS_BEFORE - 2))
        };
        (0..TRIALS).filter(is_found).count() as f64 / TRIALS as f64
    }
}
