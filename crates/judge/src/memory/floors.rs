//! The evidence in a series where nothing marks the iterations or empties the cache.

use faultline_program::Mark;
use faultline_record::{Bytes, Counter, MemorySeries};

use super::{Evidence, NOTICEABLE};
use crate::median;

/// The stretches that the run is cut into.
const WINDOWS: usize = 18;
const SHORTEST_MILLIS: u64 = 1500;
/// Growth that has slowed to less than this share of its earlier pace is levelling off.
const LEVELLING: f64 = 0.2;
/// An allocator that settles takes less.
const CACHE: Bytes = Bytes::mib(24);

/// Each stretch's low level, as an iteration: an iteration's own tensors come and go, and a leak raises the floor.
/// `None` of too short a series.
pub fn of(series: &MemorySeries) -> Option<MemorySeries> {
    let (count, span) = (series.millis.len(), series.millis.last().zip(series.millis.first()));
    if count < WINDOWS || span.is_none_or(|(last, first)| last.saturating_sub(*first) < SHORTEST_MILLIS) {
        return None;
    }
    let mut floors = MemorySeries::default();
    for window in (0..WINDOWS).map(|window| window * count / WINDOWS..(window + 1) * count / WINDOWS) {
        let floor = |(&counter, values): (&Counter, &Vec<Option<Bytes>>)| {
            let mut known: Vec<Bytes> = values.get(window.clone())?.iter().flatten().copied().collect();
            known.sort_unstable();
            Some((counter, *known.get(known.len() / 4)?))
        };
        let millis = series.millis[window.start + window.len() / 4];
        floors.push(millis, millis, Mark::Iteration, &series.counters.iter().filter_map(floor).collect());
    }
    Some(floors)
}

/// The evidence of the floors, held to what only a long look from outside can show.
pub(super) fn evidence(floors: &MemorySeries, series: &MemorySeries, counter: Counter) -> Option<Evidence> {
    let (mut seen, floors) = (Evidence::of(floors, counter)?, levels(floors, counter));
    let (rises, stairs) = (seen.goes_on, Stairs::of(&floors));
    seen.stays &= is_kept(&floors, rises);
    if rises && !levels_off(&floors) {
        seen.goes_on = stairs.is_none_or(|stairs| !stairs.have_ended());
    } else {
        let pace = stairs.filter(|stairs| seen.stays && stairs.go_on()).map(|stairs| stairs.pace);
        (seen.goes_on, seen.rate) = (pace.is_some(), pace.or(seen.rate));
    }
    let (has_grown, still_grows) = beyond_scatter(&floors);
    seen.goes_on &= seen.stays && still_grows;
    seen.stays &= seen.goes_on || has_grown;
    if let Some(filled) = filled_early(&levels(series, counter)).filter(|_| !seen.goes_on) {
        (seen.stays, seen.grown) = (true, seen.grown.max(filled));
    }
    Some(seen)
}

/// Milliseconds and bytes.
type Level = (f64, f64);

fn levels(series: &MemorySeries, counter: Counter) -> Vec<Level> {
    let values = series.millis.iter().zip(series.counters.get(&counter).into_iter().flatten());
    values.filter_map(|(&millis, bytes)| Some((millis as f64, (*bytes)?.as_f64()))).collect()
}

fn lowest(levels: &[Level]) -> f64 {
    levels.iter().map(|level| level.1).fold(f64::MAX, f64::min)
}

/// A level that is left again belongs to an iteration or a stage, and is no cache and no leak.
fn is_kept(floors: &[Level], rises: bool) -> bool {
    let (quarter, last) = (floors.len() / 4, floors.len() - 1);
    let early = floors[..quarter].iter().map(|level| level.1).fold(0.0, f64::max);
    let stays = |from: usize, above: f64| lowest(&floors[from..]) - above >= NOTICEABLE.as_f64();
    if rises {
        lowest(&floors[last - quarter..]) > early
    } else {
        stays(2 * quarter, lowest(&floors[..quarter])) || stays(last - 2, early)
    }
}

fn levels_off(floors: &[Level]) -> bool {
    let (quarter, last) = (floors.len() / 4, floors.len() - 1);
    let pace =
        |from: usize, to: usize| (floors[to].1 - floors[from].1) / (floors[to].0 - floors[from].0).max(1.0);
    pace(2 * quarter, last) < LEVELLING * pace(0, 2 * quarter)
        && pace(3 * quarter, last) < pace(2 * quarter, 3 * quarter) / 2.0
}

/// Where queues fill and drain, the floors scatter, and some runs rise by luck. Growth never makes them fall.
/// Whether it has grown by more than luck explains, and whether it still does.
fn beyond_scatter(floors: &[Level]) -> (bool, bool) {
    let mut falls: Vec<f64> = floors.windows(2).map(|pair| pair[0].1 - pair[1].1).collect();
    falls.sort_unstable_by(f64::total_cmp);
    let (scatter, third) = (falls[falls.len() * 5 / 6], floors.len() / 3);
    let level = |part: &[Level]| median(part.iter().map(|floor| floor.1)).unwrap_or(0.0);
    let [early, middle, late] =
        [&floors[..third], &floors[third..2 * third], &floors[2 * third..]].map(level);
    let restless = (8.0 * scatter).min(NOTICEABLE.as_f64()).max(scatter / 2.0);
    if scatter <= 0.0 {
        return (true, true);
    }
    (
        late - lowest(&floors[..third]) >= 5.0 * scatter,
        late - early >= 2.5 * scatter && late - middle >= restless,
    )
}

/// The rises of the level that memory never fell below again. Lengths are in stretches.
struct Stairs {
    span: usize,
    longest_pause: usize,
    /// Since the last rise.
    rest: usize,
    /// No floor of that rest stands out from the others.
    still: bool,
    /// The part of all growth that came in the second half.
    late_share: f64,
    pace: f64,
}

impl Stairs {
    /// `None` with fewer than three rises.
    fn of(floors: &[Level]) -> Option<Self> {
        let kept: Vec<f64> = (0..floors.len()).map(|from| lowest(&floors[from..])).collect();
        let (last, total) = (kept.len() - 1, kept[kept.len() - 1] - kept[0]);
        let least = total / last as f64 / 4.0;
        let rises: Vec<usize> = (1..=last).filter(|&at| kept[at] - kept[at - 1] > least).collect();
        let &[first, _, .., latest] = &rises[..] else { return None };
        (total >= NOTICEABLE.as_f64()).then(|| Self {
            span: latest - first,
            longest_pause: rises.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1),
            rest: last - latest,
            still: floors[latest..].iter().all(|floor| floor.1 - kept[latest] <= least),
            late_share: (kept[last] - kept[last / 2]) / total,
            pace: (kept[latest] - kept[first]) / (floors[latest].0 - floors[first].0).max(1.0),
        })
    }

    /// A leak of a few large steps is level most of the time, and at the end too.
    fn go_on(&self) -> bool {
        self.span >= WINDOWS / 3 && self.rest <= self.longest_pause && self.late_share >= 0.3
    }

    fn have_ended(&self) -> bool {
        self.still && self.rest >= 2 * self.longest_pause
    }
}

/// What a cache took that filled within the first stretch, whose floor hides it. One allocation is quicker.
fn filled_early(samples: &[Level]) -> Option<Bytes> {
    let (first, kept) = (samples.first()?, lowest(&samples[samples.len() / 2..]));
    let reached = |share: f64| samples.iter().position(|level| level.1 >= first.1 + share * (kept - first.1));
    Some(Bytes((kept - first.1).max(0.0) as u64))
        .filter(|&filled| filled >= CACHE && reached(0.9) >= reached(0.1).map(|start| start + 4))
}

#[cfg(test)]
mod tests {
    use faultline_record::Shape;

    use super::*;
    use crate::trend;

    fn shape(seconds: u64, mib: impl Fn(f64) -> f64) -> Shape {
        let mut series = MemorySeries::default();
        for millis in (0..seconds * 1000).step_by(50) {
            let noise = (faultline_program::mix(1, millis) % 100) as f64 / 50.0;
            let held = Bytes::mib(1).times(300.0 + noise + mib(millis as f64 / 1e3));
            series.push(millis, 0, Mark::Iteration, &[(Counter::ProcessResident, held)].into());
        }
        trend(&series, None).shape
    }

    #[test]
    fn queues_that_fill_and_drain_are_no_growth_and_hide_none_that_is_larger() {
        let count = |wanted, growth: fn(f64) -> f64| {
            let queues = |seed, at: f64| (faultline_program::mix(seed, (at * 1e3) as u64) % 140) as f64;
            (2..402).filter(|&seed| shape(5, |at| queues(seed, at) + growth(at)) == wanted).count()
        };
        assert_eq!([count(Shape::Flat, |_| 0.0), count(Shape::Leak, |at| 80.0 * at)], [400; 2]);
        assert!(count(Shape::Bounded, |at| 300.0 * at.min(1.5)) >= 380);
    }

    #[test]
    fn a_full_cache_that_turns_over_is_no_leak() {
        // Measured: torch's convolutions, going round 1,600 shapes. The run ends at the top of a turn.
        let mib = [
            55, 60, 70, 75, 80, 85, 88, 91, 93, 95, 97, 98, 100, 102, 105, 102, 100, 99, 99, 100, 101, 102,
            102, 102, 103, 104, 106, 108, 109, 110, 108, 105, 103, 103, 104, 105, 105, 106, 106, 107, 108,
            108, 109, 109, 110, 108, 106, 104, 103, 103, 104, 105, 106, 106, 107, 108, 108, 109, 109, 110,
            110,
        ];
        let held = |at: f64| f64::from(mib[(at / 6.0 * mib.len() as f64) as usize]);
        assert_eq!(shape(6, held), Shape::Bounded);
        assert_eq!(shape(6, |at| held(at) + 5.0 * at), Shape::Leak);
    }

    #[test]
    fn a_floor_that_rises_is_told_from_tensors_that_come_and_go() {
        let saw = |period: f64| move |at: f64| 400.0 * (at / period).fract();
        assert_eq!(shape(30, |_| 0.0), Shape::Flat);
        for period in [0.3, 1.1, 2.9, 4.3, 6.0] {
            assert_eq!(shape(30, saw(period)), Shape::Flat, "{period}");
        }
        assert_eq!(shape(30, |at| 20.0 * at.min(12.0)), Shape::Bounded);
        assert_eq!(shape(30, |at| 300.0 * (1.0 - (-at / 5.0).exp())), Shape::Bounded);
        assert_eq!(shape(30, |at| if at > 20.0 { 200.0 } else { 0.0 }), Shape::Bounded);
        assert_eq!(shape(60, |at| 100.0 * at.min(0.6)), Shape::Bounded);
        assert_eq!(shape(60, |at| if at > 0.2 { 100.0 } else { 0.0 }), Shape::Flat);
        assert_eq!(shape(30, |at| 2.0 * at), Shape::Leak);
        assert_eq!(shape(30, |at| 100.0 * (at / 4.0).floor()), Shape::Leak);
        assert_eq!(shape(30, |at| 2.0 * at + 100.0 * at.min(5.0)), Shape::Leak);
        assert_eq!(shape(30, |at| 15.0 * at + saw(0.3)(at)), Shape::Leak);
        for steps in [4.0, 4.5, 5.0, 7.0] {
            assert_eq!(shape(30, |at| 20.0 * (at / 30.1 * steps).floor()), Shape::Leak, "{steps}");
        }
        for full in [18.0, 21.0, 24.0, 25.0] {
            assert_eq!(shape(30, |at| 5.0 * at.min(full)), Shape::Bounded, "{full}");
        }
        assert_eq!(shape(30, |at| 100.0 * (at / 4.0).floor().min(3.0)), Shape::Bounded);
        assert_eq!(shape(1, |at| 500.0 * at), Shape::Unknown);
    }
}
