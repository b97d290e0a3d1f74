//! What tells a slow machine from slow work. `yardstick.py` in the torch worker does the same.

use std::collections::HashMap;
use std::ffi::OsString;
use std::hint::black_box;
use std::time::Instant;

/// The nanoseconds that a fixed piece of arithmetic takes now. It is the least of a few tries, of which each is too
/// short to lose its core.
pub fn time() -> u64 {
    let once = |_| {
        let start = Instant::now();
        black_box((0..black_box(40_000)).fold(0, |sum, index| sum ^ faultline_program::mix(1, index)));
        start.elapsed().as_nanos() as u64
    };
    (0..3).map(once).min().unwrap_or_default()
}

/// How long each thread has been ready to run and without a core. Only Linux says.
pub struct Waits(HashMap<OsString, u64>);

impl Waits {
    pub fn now() -> Self {
        let of_thread = |thread: std::fs::DirEntry| {
            let counts = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.file_name(), counts.split(' ').nth(1)?.parse().ok()?))
        };
        Self(
            std::fs::read_dir("/proc/self/task")
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(of_thread)
                .collect(),
        )
    }

    pub fn longest_since(&self) -> u64 {
        let since =
            |(thread, waited): (OsString, u64)| waited.saturating_sub(*self.0.get(&thread).unwrap_or(&0));
        Self::now().0.into_iter().map(since).max().unwrap_or_default()
    }
}
