//! Deals a generator's trials into batches.

use std::collections::BTreeMap;

use faultline_record::Device;
use faultline_runner::Shard;
use rayon::prelude::*;

use crate::{Generator, Trial};

/// Batches start small, so that a short budget sees many ops, and grow to hide a worker's start.
const FIRST: usize = 128;
const LARGEST: usize = 4096;
/// Of one batch, which is all in memory at once.
const WORK: usize = 1 << 24;
const DRAWN_AT_ONCE: u64 = 512;
/// So many draws without a trial to run mean that there are no more.
const BARREN: u64 = 200_000;

/// Trials with one count of threads.
#[derive(Default)]
struct Queue {
    trials: Vec<Trial>,
    work: usize,
    /// The index of its first.
    since: u64,
}

pub struct Feed<'a> {
    generator: &'a Generator,
    device: &'a Device,
    shard: Option<Shard>,
    drawn: u64,
    end: u64,
    size: usize,
    queues: BTreeMap<Option<u32>, Queue>,
}

impl<'a> Feed<'a> {
    pub fn new(generator: &'a Generator, device: &'a Device, shard: Option<Shard>) -> Self {
        Self { generator, device, shard, drawn: 0, end: u64::MAX, size: FIRST, queues: BTreeMap::new() }
    }

    /// Ends after the seed's first so many trials, whichever of them are dealt.
    #[must_use]
    pub fn up_to(self, end: u64) -> Self {
        Self { end, ..self }
    }

    /// Whether all the trials that cover the pairs have been dealt.
    pub fn is_past_pairs(&self) -> bool {
        self.queues.values().map(|queue| queue.since).min().unwrap_or(self.drawn)
            >= self.generator.systematic()
    }

    /// The next trials that are fair to the device and `wanted`; none if there are no more.
    pub fn batch(&mut self, wanted: impl Fn(&Trial) -> bool + Sync) -> Vec<Trial> {
        let end = self.end.min(self.drawn + BARREN);
        let is_full = |queue: &Queue, size| queue.trials.len() >= size || queue.work >= WORK;
        while !self.queues.values().any(|queue| is_full(queue, self.size)) && self.drawn < end {
            let until = end.min(self.drawn + DRAWN_AT_ONCE);
            let draw = |index: u64| {
                let own = self.shard.is_none_or(|shard| shard.has(&index.to_string()));
                let trial = own.then(|| self.generator.trial(index))??;
                (wanted(&trial) && trial.is_fair(self.device)).then_some((index, trial))
            };
            let drawn: Vec<_> = (self.drawn..until).into_par_iter().filter_map(draw).collect();
            for (since, mut trial) in drawn {
                trial.threads = trial.threads.filter(|_| self.device.host_memory);
                let queue = self.queues.entry(trial.threads).or_insert(Queue { since, ..Queue::default() });
                queue.work += trial.work().unwrap_or(0);
                queue.trials.push(trial);
            }
            self.drawn = until;
        }
        self.size = LARGEST.min(self.size * 3 / 2);
        let oldest = self.queues.iter().min_by_key(|(_, queue)| queue.since).map(|(&threads, _)| threads);
        oldest.and_then(|threads| self.queues.remove(&threads)).unwrap_or_default().trials
    }
}
