//! When a benchmark has sampled enough. `timing.py` in the torch worker follows the same rules.

use std::time::Duration;

/// A batch this long hides the clock's and the synchronisation's own cost.
pub const SHORTEST_BATCH: Duration = Duration::from_millis(2);
/// Samples are reported together, because each report wakes the runner in the middle of the next.
pub const HELD: Duration = Duration::from_millis(250);
const FEWEST: usize = 3;
const STABLE_AFTER: usize = 15;
const MOST: usize = 100;
/// The quartiles' distance, as a share of the median.
const STABLE_SPREAD: f64 = 0.03;

pub fn enough(samples: &[u64], out_of_time: bool) -> bool {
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
    use super::enough;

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
