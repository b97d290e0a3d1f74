//! Reads a process tree's memory at a pace that costs it next to nothing.

use std::time::{Duration, Instant};

use faultline_meter::{TreeMeter, TreeReading};
use faultline_record::{Bytes, Counter, Counters};

const PERIOD: Duration = Duration::from_millis(50);
/// The wait after a reading is at least this many times what the reading took.
const THRIFT: u32 = 400;
/// So that a reading that a busy machine held up leaves no long gap.
const LONGEST_PERIOD: Duration = Duration::from_secs(2);
/// At this many, every other sample goes, and the period doubles.
const MOST_SAMPLES: usize = 4096;

pub struct Sampler {
    start: Instant,
    pub samples: Vec<(Duration, TreeReading)>,
    pub peaks: Counters,
}

impl Sampler {
    pub fn new(start: Instant) -> Self {
        Self { start, samples: Vec::new(), peaks: Counters::new() }
    }

    /// Waking the thread makes it ask `done` at once.
    pub fn follow(&mut self, mut meter: TreeMeter, done: impl Fn() -> bool) {
        let (mut keep_every, mut costs) = (1, [Duration::ZERO; 3]);
        for turn in (0_usize..).take_while(|_| !done()) {
            let before = Instant::now();
            let reading = meter.read();
            if !reading.as_ref().is_some_and(|reading| reading.thorough) {
                costs.rotate_left(1);
                costs[0] = before.elapsed();
            }
            if let Some(reading) = reading {
                self.raise_peak(Some(reading.peak));
                reading.counters.iter().for_each(|(&counter, &bytes)| self.raise(counter, bytes));
                self.samples.extend((turn % keep_every == 0).then(|| (self.start.elapsed(), reading)));
            }
            if self.samples.len() >= MOST_SAMPLES {
                self.samples = std::mem::take(&mut self.samples).into_iter().step_by(2).collect();
                keep_every *= 2;
            }
            let cost = costs.into_iter().min().unwrap_or_default();
            std::thread::park_timeout((cost * THRIFT).clamp(PERIOD, LONGEST_PERIOD));
        }
    }

    fn raise(&mut self, counter: Counter, bytes: Bytes) {
        let peak = self.peaks.entry(counter).or_default();
        *peak = bytes.max(*peak);
    }

    pub fn raise_peak(&mut self, resident: Option<Bytes>) {
        resident.into_iter().for_each(|bytes| self.raise(Counter::ProcessResident, bytes));
    }
}
