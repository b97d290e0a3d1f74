//! When a program had loaded its libraries and its model. Times are in seconds.

use std::time::Duration;

use faultline_meter::TreeReading;
use faultline_record::Bytes;

use crate::tqdm::Bars;

/// A program that maps this much more of its files is still loading code or weights.
const MAPPING: Bytes = Bytes::mib(2);
/// Python reads its modules and maps none, so an import goes on after its last library.
const READING: Bytes = Bytes(64 << 10);
/// No import goes this long without reading.
const PAUSE: f64 = 1.0;
/// Reading that lasts longer is the program's work.
const LONGEST: f64 = 10.0;

type Sample = (Duration, TreeReading);

pub fn end(samples: &[Sample], bars: &Bars, seconds: f64) -> f64 {
    // A bar's first step has allocated what every step needs.
    if let Some(bar) = bars.main().filter(|bar| bar.readings.len() > 2) {
        return bar.readings[0].0 + 0.1;
    }
    let (latest, guess) = (seconds * 0.75, (seconds / 4.0).min(LONGEST));
    let early = &samples[..samples.partition_point(|(time, _)| time.as_secs_f64() < latest)];
    let loaded = last_mapping(early)
        .map_or(guess, |mapped| reading_pauses(samples, mapped).unwrap_or(guess.max(mapped)).max(0.5));
    workers_started(early, loaded).max(bars.loaded(latest).unwrap_or(0.0)) + 0.1
}

/// Only a new high counts, since the system takes pages of files away and the program maps them again.
fn last_mapping(samples: &[Sample]) -> Option<f64> {
    let (mut last, mut most) = (None, Bytes(0));
    for (time, reading) in samples {
        if let Some(mapped) = reading.mapped.filter(|&mapped| mapped >= most + MAPPING) {
            (last, most) = (Some(time.as_secs_f64()), mapped);
        }
    }
    last
}

/// Workers that start as soon as the program has loaded take a moment to fill their queues.
fn workers_started(samples: &[Sample], loaded: f64) -> f64 {
    let (mut ready, mut most) = (loaded, 1);
    for (time, reading) in samples.iter().take_while(|(time, _)| time.as_secs_f64() < loaded + 2.0 * PAUSE) {
        if reading.processes > most {
            (ready, most) = (ready.max(time.as_secs_f64() + PAUSE), reading.processes);
        }
    }
    ready
}

/// When the first pause after `from` began, or the run ended. `None` for a program that reads on, as a data loader does.
fn reading_pauses(samples: &[Sample], from: f64) -> Option<f64> {
    let (mut last, mut since) = (from, Bytes(0));
    for pair in samples.windows(2).filter(|pair| pair[0].0.as_secs_f64() >= from) {
        let ([before, after], time) = ([0, 1].map(|at| pair[at].1.read), pair[1].0.as_secs_f64());
        since = since + after.zip(before).map_or(Bytes(0), |(after, before)| after.above(before));
        if since >= READING {
            (last, since) = (time, Bytes(0));
        } else if time - last >= PAUSE {
            break;
        }
    }
    Some(last).filter(|last| last - from <= LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a run of a minute, from the MiB that it has mapped and read at each time.
    fn end_of(mapped: impl Fn(f64) -> f64, read: impl Fn(f64) -> f64) -> f64 {
        let sample = |millis| {
            let (time, mut reading) = (Duration::from_millis(millis), TreeReading::default());
            reading.mapped = Some(Bytes::mib(1).times(mapped(time.as_secs_f64())));
            reading.read = Some(Bytes::mib(1).times(read(time.as_secs_f64())));
            (time, reading)
        };
        let samples: Vec<Sample> = (0..60_000).step_by(50).map(sample).collect();
        (end(&samples, &Bars::default(), 60.0) * 10.0).round() / 10.0
    }

    #[test]
    fn only_the_first_workers_are_part_of_start_up() {
        let ready = |forks: f64| {
            let sample = |tenths: u64| {
                let (time, mut reading) = (Duration::from_millis(100 * tenths), TreeReading::default());
                reading.processes = if time.as_secs_f64() >= forks { 3 } else { 1 };
                (time, reading)
            };
            workers_started(&(0..100).map(sample).collect::<Vec<_>>(), 2.0)
        };
        assert_eq!([0.5, 2.5, 6.0].map(ready), [2.0, 3.5, 2.0]);
    }

    #[test]
    fn start_up_lasts_until_mapping_and_reading_have_ended() {
        let libraries = |at: f64| 200.0 * at.min(1.2);
        assert_eq!(end_of(libraries, |_| 0.0), 1.3);
        assert_eq!(end_of(libraries, |at| 10.0 * at.min(2.4)), 2.5);
        // Pages that come back after the system took them, and a file that is read much later.
        let reclaimed = |at: f64| libraries(at) - if (9.0..20.0).contains(&at) { 50.0 } else { 0.0 };
        assert_eq!(end_of(reclaimed, |at| 10.0 * at.min(2.4) + if at > 30.0 { 90.0 } else { 0.0 }), 2.5);
        // A program that ends with its imports has nothing after its start-up.
        assert_eq!(end_of(|at| 5.0 * at, |at| 10.0 * at.min(52.0)), 52.1);
        // A program that polls a small file, and two that read their data as they work.
        assert_eq!(end_of(libraries, |at| 0.01 * at), 1.3);
        assert_eq!(end_of(libraries, |at| 10.0 * at), 10.1);
        assert_eq!(end_of(libraries, |at| 10.0 * at.min(35.0)), 10.1);
    }
}
