//! From the samples and the bars to the line that is recorded.

use faultline_judge::{median, slowdown};
use faultline_program::Mark;
use faultline_record::{Counter, MemorySeries, Shape, Watch};

use crate::output::Output;
use crate::sampler::Sampler;
use crate::start_up;
use crate::tqdm::Bar;

/// Recorded for the plot.
const KEPT_SAMPLES: usize = 240;

/// The nanoseconds of an iteration, at each reading.
fn times(bar: &Bar) -> Vec<u64> {
    bar.readings.iter().map(|reading| (1e9 / reading.2).round() as u64).collect()
}

/// `launched` is false for a program that was running already, which has no start-up.
pub fn of(name: &str, sampler: &Sampler, output: &mut Output, launched: bool, seconds: f64) -> Watch {
    output.finish();
    let (mut watch, bar) = (Watch::new(name, seconds), output.bars.main());
    let begin = if launched { start_up::end(&sampler.samples, &output.bars, seconds) } else { 0.0 };
    // What it frees as it exits, or takes to save its result, is no part of the trend.
    let exiting = seconds - (seconds / 20.0).clamp(0.25, 2.0);
    let stepping =
        bar.and_then(|bar| bar.readings.last()).map(|last| last.0).filter(|&last| last > seconds * 0.75);
    let end = stepping.unwrap_or(exiting).min(exiting);
    let (mut steady, every) = (MemorySeries::default(), sampler.samples.len().div_ceil(KEPT_SAMPLES));
    for (index, (time, reading)) in sampler.samples.iter().enumerate() {
        let (millis, judged) = (time.as_millis() as u64, (begin..=end).contains(&time.as_secs_f64()));
        if judged {
            // Pages of files come and go as the system sees fit, and are no leak.
            let mut own = reading.counters.clone();
            own.entry(Counter::ProcessResident)
                .and_modify(|all| *all = all.above(reading.mapped.unwrap_or_default()));
            steady.push(millis, 0, Mark::Iteration, &own);
        }
        if index % every == 0 {
            let mark = if judged {
                Mark::Iteration
            } else if time.as_secs_f64() < begin {
                Mark::Start
            } else {
                Mark::End
            };
            watch.memory.push(millis, 0, mark, &reading.counters);
        }
    }
    (watch.its_per_sec, watch.slowdown) = (
        bar.and_then(|bar| median(bar.readings.iter().map(|reading| reading.2))),
        bar.and_then(|bar| slowdown(&times(bar))),
    );
    let trend = faultline_judge::trend(&steady, watch.slowdown);
    (watch.shape, watch.counter, watch.grown_bytes) = (trend.shape, trend.counter, trend.grown_bytes);
    watch.bytes_per_second =
        trend.bytes_per_iteration.filter(|_| trend.shape != Shape::Unknown).map(|rate| (rate * 1e3).round());
    let pace = bar.and_then(|bar| {
        let (first, last) = (bar.readings[bar.readings.len() / 2..].first()?, bar.readings.last()?);
        Some((last.1 - first.1) / (last.0 - first.0)).filter(|pace| pace.is_finite() && *pace > 0.0)
    });
    watch.bytes_per_iteration = watch.bytes_per_second.zip(pace).map(|(rate, pace)| (rate / pace).round());
    let peak = |counter| sampler.peaks.get(&counter).copied().filter(|peak| peak.0 > 0);
    (watch.peak_bytes, watch.gpu_peak_bytes) =
        (peak(Counter::ProcessResident), peak(Counter::DriverDedicated).or(peak(Counter::DriverShared)));
    watch.out_of_memory = output.hint.clone();
    watch
}
