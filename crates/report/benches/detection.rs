//! How well `check` finds steps, on noise from real runs in which nothing changed.
//! `cargo xtask bench detection [RESULTS]` takes your own runs in place of the recorded noise.

#[path = "../tests/noise/mod.rs"]
mod noise;

use faultline_report::changes::Metric;
use noise::{Detector, Noise, fixed_threshold, learned};

fn main() {
    let noise = match std::env::args().skip(1).find(|arg| !arg.starts_with('-')) {
        Some(results) => Noise::from_results(results.as_ref()),
        None => Noise::recorded(),
    };
    for metric in [Metric::Rate, Metric::Peak] {
        println!(
            "{metric}: {} series, with a median deviation of {:.1}%",
            noise.of(metric).count(),
            100.0 * noise.typical(metric)
        );
    }
    let detectors: [(&str, Detector); 2] =
        [("learned noise", learned), ("7% against the last run", fixed_threshold)];
    for (name, detector) in detectors {
        println!("\n{name}");
        println!(
            "  series that ever alert, with nothing changed: {:.2}%",
            100.0 * noise.false_alerts(detector)
        );
        println!(
            "  seeded series that alert in three runs with no step, at 3% noise: {:.1}%",
            100.0 * noise.found(detector, Metric::Rate, 1.0, Some(0.03))
        );
        for (what, metric, step, scale) in [
            ("10% in it/s, at 3% noise", Metric::Rate, 0.9, Some(0.03)),
            ("5% in memory, at its real noise", Metric::Peak, 1.05, None),
        ] {
            println!(
                "  a step of {what}, found within three runs: {:.1}%",
                100.0 * noise.found(detector, metric, step, scale)
            );
        }
        for (runs, noise) in [("all runs", &noise), ("the first 14 runs", &noise.first(14))] {
            let found = |step: u32| noise.found(detector, Metric::Rate, 1.0 - f64::from(step) / 100.0, None);
            let smallest = |share| {
                (1..20)
                    .map(|step| 5 * step)
                    .find(|&step| found(step) >= share)
                    .map_or("none".into(), |step| format!("{step}%"))
            };
            let (half, most, deviation) =
                (smallest(0.5), smallest(0.95), 100.0 * noise.typical(Metric::Rate));
            println!(
                "  the smallest drop in it/s found at the noise of {runs} ({deviation:.0}%): {half} half of the time, {most} 19 times in 20"
            );
        }
    }
}
