//! The one judge of memory. It tells a leak from a bounded cache, from retention and from a spill.
//!
//! A case marks its iterations, and its series is read up to its first `freed` sample. If the cache was emptied
//! there and again after more iterations, a leak has to show between those two points, where no cache can hide it.
//! A watched program marks nothing, so `floors.rs` gathers what stands in for that.

mod floors;
mod port;

use faultline_program::Mark;
use faultline_record::{Bytes, Counter, Growth, MemorySeries, Shape};

use crate::median;
pub use port::leak_rule_in_python;

const FEWEST_SAMPLES: usize = 12;
/// Less than this is the allocator's own restlessness.
const NOTICEABLE: Bytes = Bytes::mib(8);
/// Each half of the late run has to rise by this much for the whole to be rising.
const RISE: Bytes = Bytes::mib(1);
/// Between two emptyings, bytes an iteration.
const LEAK_RATE: f64 = 32.0 * 1024.0;
const NEAR_CAPACITY: f64 = 0.9;
const SPILLED: Bytes = Bytes::mib(128);
const SPILL_SLOWDOWN: f64 = 1.5;

/// What is known besides the series.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Context {
    /// The device's memory, if it is not the host's.
    pub capacity: Option<Bytes>,
    /// The counters to read, the one nearest to what the device holds first.
    pub counters: Vec<Counter>,
    /// From [`crate::slowdown`].
    pub slowdown: Option<f64>,
}

type Point = (Mark, u64, Bytes);

/// What one counter's samples show, before it is given a name.
struct Evidence {
    /// From the first sample to the highest.
    grown: Bytes,
    /// A noticeable part of that was still there late in the run.
    stays: bool,
    /// And it was still growing.
    goes_on: bool,
    /// Late in the run, in bytes an iteration.
    rate: Option<f64>,
    /// By the first emptying of the cache.
    returned: Option<Bytes>,
}

/// Of a case, which marks its iterations.
pub fn growth(series: &MemorySeries, context: &Context) -> Growth {
    let known = context.counters.iter().filter(|&&counter| is_known(series, counter));
    let all: Vec<Growth> =
        known.map(|&counter| judged(Evidence::of(series, counter), series, counter, context)).collect();
    let gravest = all
        .iter()
        .find(|growth| growth.is_creep())
        .or(all.iter().find(|growth| growth.shape != Shape::Unknown))
        .or(all.first());
    gravest.map_or(Growth::unknown(None), |gravest| or_spill(gravest.clone(), series))
}

/// Of a watched program, without its start-up and its exit. The rate is in bytes a millisecond.
pub fn trend(series: &MemorySeries, slowdown: Option<f64>) -> Growth {
    let Some(floors) = floors::of(series) else { return Growth::unknown(Some(Counter::ProcessResident)) };
    let context = Context { slowdown, ..Context::default() };
    let of_counter = |counter| {
        if !is_known(&floors, counter) {
            return Growth::unknown(None);
        }
        or_spill(judged(floors::evidence(&floors, series, counter), &floors, counter, &context), &floors)
    };
    let graver = [Shape::Spill, Shape::Leak, Shape::Bounded, Shape::Flat, Shape::Unknown];
    [Counter::DriverDedicated, Counter::DriverShared, Counter::ProcessResident]
        .into_iter()
        .map(of_counter)
        .min_by_key(|own| graver.iter().position(|&shape| shape == own.shape))
        .expect("three counters")
}

fn judged(evidence: Option<Evidence>, series: &MemorySeries, counter: Counter, context: &Context) -> Growth {
    let mut growth = Growth::unknown(Some(counter));
    let Some(seen) = evidence else { return growth };
    growth.shape = match (seen.stays, seen.goes_on) {
        (false, _) => Shape::Flat,
        (true, true) => Shape::Leak,
        (true, false) if is_mostly_returned(seen.grown, seen.returned) => Shape::Retention,
        (true, false) => Shape::Bounded,
    };
    let near_capacity =
        |held: &Bytes| context.capacity.is_some_and(|capacity| *held >= capacity.times(NEAR_CAPACITY));
    let freed = series.points(counter).filter(|point| point.0 == Mark::Freed).map(|point| point.2).max();
    growth.held_at_capacity = freed.filter(near_capacity).filter(|_| counter != Counter::ProcessResident);
    (growth.grown_bytes, growth.returned_bytes) = (Some(seen.grown), seen.returned);
    (growth.bytes_per_iteration, growth.slowdown) = (seen.rate, context.slowdown);
    growth
}

/// A spill shows in other counters than the device's own.
fn or_spill(mut growth: Growth, series: &MemorySeries) -> Growth {
    // An integrated GPU has shared memory alone, so nothing can spill into it.
    let has_own = series.points(Counter::DriverDedicated).any(|(.., bytes)| bytes > SPILLED);
    let spills = |counter| rise(&iterations(series, counter)) >= SPILLED;
    let spilled = (has_own && spills(Counter::DriverShared)) || spills(Counter::ProcessSwap);
    if spilled && growth.slowdown.is_some_and(|slowdown| slowdown >= SPILL_SLOWDOWN) {
        growth.shape = Shape::Spill;
    }
    growth
}

fn is_known(series: &MemorySeries, counter: Counter) -> bool {
    series.points(counter).any(|(.., bytes)| bytes.0 > 0)
}

fn is_mostly_returned(grown: Bytes, returned: Option<Bytes>) -> bool {
    returned.is_some_and(|returned| returned >= NOTICEABLE.max(grown.times(0.5)))
}

fn iterations(series: &MemorySeries, counter: Counter) -> Vec<Point> {
    let from_first = series.points(counter).skip_while(|point| point.0 != Mark::Iteration);
    from_first.take_while(|point| point.0 != Mark::Freed).filter(|point| point.0 == Mark::Iteration).collect()
}

fn rise(points: &[Point]) -> Bytes {
    points
        .iter()
        .map(|point| point.2)
        .max()
        .zip(points.first())
        .map_or(Bytes(0), |(most, first)| most.above(first.2))
}

/// Each `freed` sample with the `emptied` one that follows it.
fn checkpoints(series: &MemorySeries, counter: Counter) -> Vec<(Point, Point)> {
    let points: Vec<Point> = series.points(counter).collect();
    points
        .windows(2)
        .filter(|pair| (pair[0].0, pair[1].0) == (Mark::Freed, Mark::Emptied))
        .map(|pair| (pair[0], pair[1]))
        .collect()
}

/// The most that any emptying of the cache gave back, by any counter; `None` if none was sampled.
pub fn released(series: &MemorySeries) -> Option<Bytes> {
    let of_counter = |&counter| {
        let points: Vec<Point> = series.points(counter).collect();
        points
            .windows(2)
            .filter(|pair| pair[1].0 == Mark::Emptied)
            .map(|pair| pair[0].2.above(pair[1].2))
            .max()
    };
    series.counters.keys().filter(|&&counter| counter != Counter::LiveTensors).filter_map(of_counter).max()
}

impl Evidence {
    /// `None` of too few samples. `leaks.py` is its port.
    fn of(series: &MemorySeries, counter: Counter) -> Option<Self> {
        let run = Some(iterations(series, counter)).filter(|run| run.len() >= FEWEST_SAMPLES)?;
        // The medians of three stretches of the late half, which a single spike does not move.
        let late = &run[run.len() / 2..];
        let stretch = |third: usize| {
            let points = &late[third * late.len() / 3..(third + 1) * late.len() / 3];
            let middle = |part: fn(&Point) -> f64| median(points.iter().map(part)).unwrap_or(0.0);
            (middle(|point| point.1 as f64), middle(|point| point.2.as_f64()))
        };
        let [first, second, third] = [0, 1, 2].map(stretch);
        let rising = second.1 - first.1 >= RISE.as_f64() && third.1 - second.1 >= RISE.as_f64();
        let (grown, checkpoints) = (rise(&run), checkpoints(series, counter));
        let returned = checkpoints.first().map(|(freed, emptied)| freed.2.above(emptied.2));
        let goes_on = match &checkpoints[..] {
            // Over so long a stretch, memory that is taken in rare large steps shows too.
            [(_, first), .., (_, last)] if last.1 > first.1 => {
                let kept = last.2.above(first.2);
                third.1 - run[run.len() / 4].2.as_f64() >= RISE.as_f64()
                    && kept >= NOTICEABLE
                    && kept.as_f64() / (last.1 - first.1) as f64 >= LEAK_RATE
            }
            _ => rising && !is_mostly_returned(grown, returned),
        };
        let rate = (third.0 > first.0).then(|| (third.1 - first.1) / (third.0 - first.0));
        Some(Self { grown, stays: grown >= NOTICEABLE, goes_on, rate, returned })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELD: Counter = Counter::DriverDedicated;

    /// 192 iterations with checkpoints after 128 and 192. `kept` survives emptying, `cached` does not.
    fn series(
        kept: impl Fn(f64) -> f64,
        cached: impl Fn(f64) -> f64,
        shared: impl Fn(f64) -> f64,
    ) -> MemorySeries {
        let mut series = MemorySeries::default();
        for done in (4..=192).step_by(4) {
            let (at, noise) = (done as f64, (faultline_program::mix(1, done) % 100) as f64 / 100.0);
            let mut push = |mark, mib: f64| {
                let reading = [
                    (HELD, Bytes::mib(1).times(200.0 + mib + noise)),
                    (Counter::DriverShared, Bytes::mib(1).times(shared(at))),
                ];
                series.push(0, done, mark, &reading.into());
            };
            push(Mark::Iteration, kept(at) + cached(at));
            if done == 128 || done == 192 {
                push(Mark::Freed, kept(at) + cached(at));
                push(Mark::Emptied, kept(at));
            }
        }
        series
    }

    fn judge(series: &MemorySeries, capacity: u64, slowdown: f64) -> Growth {
        growth(
            series,
            &Context { capacity: Some(Bytes::mib(capacity)), counters: vec![HELD], slowdown: Some(slowdown) },
        )
    }

    #[test]
    fn each_shape_is_told_from_the_others() {
        let (none, plateau) = (|_| 0.0, |at: f64| 10.0 * at.min(40.0));
        for (series, slowdown, shape) in [
            (series(none, none, none), 1.0, Shape::Flat),
            (series(|at| 0.5 * at, none, none), 1.0, Shape::Leak),
            (series(|at| 0.5 * at, plateau, none), 1.0, Shape::Leak),
            (series(|at| 20.0 * (at / 40.0).floor(), none, none), 1.0, Shape::Leak),
            (series(plateau, none, none), 1.0, Shape::Bounded),
            (series(|at| at.min(120.0), none, none), 1.0, Shape::Bounded),
            (series(|at| if at > 150.0 { 50.0 } else { 0.0 }, none, none), 1.0, Shape::Flat),
            (series(none, |at| 2.0 * at, none), 1.0, Shape::Retention),
            (series(plateau, none, |at| 5.0 * at), 3.0, Shape::Spill),
            (series(plateau, none, |at| 5.0 * at), 1.1, Shape::Bounded),
            (series(plateau, none, none), 3.0, Shape::Bounded),
        ] {
            let growth = judge(&series, 8000, slowdown);
            assert_eq!(
                (growth.shape, growth.is_creep()),
                (shape, matches!(shape, Shape::Leak | Shape::Spill)),
                "{growth}"
            );
        }
        let rate = judge(&series(|at| 0.5 * at, none, none), 8000, 1.0).bytes_per_iteration.unwrap();
        assert!((rate / 524_288.0 - 1.0).abs() < 0.05, "{rate}");
    }

    #[test]
    fn a_plateau_is_creep_only_near_the_capacity() {
        let full = series(|at| 10.0 * at.min(40.0), |_| 0.0, |_| 0.0);
        assert!(judge(&full, 620, 1.0).is_creep() && !judge(&full, 1200, 1.0).is_creep());
    }

    #[test]
    fn a_short_series_decides_nothing() {
        let mut short = MemorySeries::default();
        (0..8)
            .for_each(|done| short.push(0, done, Mark::Iteration, &[(HELD, Bytes::mib(100 * done))].into()));
        assert_eq!(judge(&short, 8000, 1.0).shape, Shape::Unknown);
        assert_eq!(judge(&MemorySeries::default(), 8000, 1.0), Growth::unknown(None));
    }
}
