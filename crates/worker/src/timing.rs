//! The timer's rule: how a benchmark warms up, and when it has sampled enough. The torch worker's `timing.py`
//! has the same loop, and a test holds it to the same constants.

use std::time::Instant;

use faultline_protocol::{Event, Failure, Lap};

macro_rules! shared {
    ($($(#[$why:meta])* $name:ident: $type:ty = $value:literal;)*) => {
        $($(#[$why])* const $name: $type = $value;)*

        #[cfg(test)]
        const IN_PYTHON: &str = concat!($(stringify!($name), " = ", stringify!($value), "\n"),*);
    };
}

shared! {
    /// A batch this long hides the clock's and the synchronisation's own cost.
    SHORTEST_BATCH_NS: u64 = 2_000_000;
    FEWEST: usize = 3;
    STABLE_AFTER: usize = 15;
    MOST: usize = 100;
    /// The quartiles' distance, as a share of the median.
    STABLE_SPREAD: f64 = 0.03;
    /// Samples are reported together, because each report wakes the runner in the middle of the next.
    HELD_NS: u64 = 250_000_000;
    /// With glibc, the first 10 to 20 results of a loop take new pages, which can cost more than the op.
    /// A few among them take none, so one calm batch proves nothing.
    CALM_CALLS: u64 = 8;
    SETTLING_BATCHES: usize = 32;
    SETTLING_SECONDS: f64 = 2.0;
    FEW_PAGES: u64 = 16;
    /// From 32 MiB up, every result takes new pages.
    MANY_PAGES: u64 = 8192;
    /// A page costs a virtual machine up to 2.5 microseconds, which is 0.5% of this.
    PAGE_IS_CHEAP_NS: u64 = 500_000;
}

/// How many pages the system has given this process so far.
pub fn new_pages() -> u64 {
    #[cfg(unix)]
    return nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_SELF)
        .map_or(0, |usage| usage.minor_page_faults() as u64);
    #[cfg(not(unix))]
    0
}

/// A lap, and how long its threads waited for a core.
#[derive(Debug, Clone)]
pub struct Timed {
    pub lap: Lap,
    pub waited_ns: u64,
}

impl Timed {
    /// Runs the yardstick.
    pub fn paced(self) -> Event {
        Event::Paced { lap: self.lap, waited_ns: self.waited_ns, yardstick_ns: crate::yardstick::time() }
    }
}

/// `time` makes so many calls, and gives their lap with the count of new pages that they took.
pub fn bench(
    seconds: f64,
    mut time: impl FnMut(u64) -> Result<(Timed, u64), Failure>,
    mut report: impl FnMut(Event),
) -> Result<(), Failure> {
    let (first, first_pages) = time(1)?;
    report(Event::Lap(Lap { warm_up: true, ..first.lap }));
    let mut calls = 1;
    let (batch_ns, pages) = loop {
        match time(calls)? {
            (Timed { lap, .. }, _) if lap.wall_ns < SHORTEST_BATCH_NS => calls *= 2,
            (Timed { lap, .. }, pages) => break (lap.wall_ns, pages),
        }
    };
    if pages < MANY_PAGES * calls && pages.max(first_pages * calls) * PAGE_IS_CHEAP_NS > batch_ns {
        // Until the allocator uses its memory again.
        let (start, mut calm) = (Instant::now(), 0);
        for _ in 0..SETTLING_BATCHES {
            if calm >= CALM_CALLS || start.elapsed().as_secs_f64() >= SETTLING_SECONDS {
                break;
            }
            calm = if time(calls)?.1 <= FEW_PAGES { calm + calls } else { 0 };
        }
    }
    let (start, mut samples, mut held) = (Instant::now(), Vec::new(), Vec::new());
    while !enough(&samples, start.elapsed().as_secs_f64() >= seconds) {
        let (timed, _) = time(calls)?;
        samples.push(timed.lap.wall_ns);
        held.push(timed.paced());
        if samples.iter().rev().take(held.len()).sum::<u64>() >= HELD_NS {
            held.drain(..).for_each(&mut report);
        }
    }
    held.into_iter().for_each(report);
    Ok(())
}

fn enough(samples: &[u64], out_of_time: bool) -> bool {
    let count = samples.len();
    if count >= MOST || (count >= FEWEST && out_of_time) {
        return true;
    }
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    count >= STABLE_AFTER
        && (sorted[count * 3 / 4] - sorted[count / 4]) as f64 <= STABLE_SPREAD * sorted[count / 2] as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_torch_worker_has_the_same_constants() {
        let python =
            include_str!("../../worker-torch/python/faultline_worker/timing.py").replace("\r\n", "\n");
        assert!(python.contains(&format!("\n{IN_PYTHON}\n")), "timing.py has to have:\n{IN_PYTHON}");
    }

    #[test]
    fn calls_that_take_new_pages_are_not_sampled() {
        let (mut made, mut sampled) = (0, Vec::new());
        let time = |calls| {
            made += 1;
            // One early call is calm by luck.
            let (wall_ns, pages) = if made < 15 && made != 5 { (9_000_000, 2000) } else { (3_000_000, 0) };
            let lap = Lap { label: String::new(), warm_up: false, calls, wall_ns, cpu_ns: None };
            Ok((Timed { lap, waited_ns: 0 }, pages))
        };
        let report = |event| {
            sampled.extend(if let Event::Paced { lap, .. } = event { Some(lap.wall_ns) } else { None })
        };
        bench(3600.0, time, report).unwrap();
        assert_eq!(sampled, [3_000_000; STABLE_AFTER]);
    }

    #[test]
    fn sampling_stops_when_stable_or_out_of_time() {
        let noisy: Vec<u64> = (100..120).collect();
        assert!(enough(&[100; 15], false));
        assert!(!enough(&[100; 14], false));
        assert!(!enough(&noisy, false));
        assert!(enough(&noisy, true));
        assert!(!enough(&[100; 2], true));
    }
}
