//! `watch --inside`: which lines' tensors pile up.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use faultline_program::Mark;
use faultline_record::{Bytes, Inside, Pile};
use faultline_watch::Watched;
use serde::Deserialize;

use crate::entry;
use crate::spool::Spool;

/// The first and the last of so many stretches are compared, each at its lowest.
const STRETCHES: usize = 6;
const MOST_LINES: usize = 5;

/// What the tensors of one process held at one time.
#[derive(Debug, Deserialize)]
struct Count {
    time: f64,
    all: u64,
    lines: BTreeMap<String, u64>,
    has_compiled_code: bool,
}

fn grown(counts: &[Count], held: impl Fn(&Count) -> u64) -> u64 {
    let length = counts.len() / STRETCHES;
    let lowest = |stretch: &[Count]| stretch.iter().map(&held).min().unwrap_or(0);
    lowest(&counts[counts.len() - length..]).saturating_sub(lowest(&counts[..length]))
}

/// `judged` is in seconds since 1970.
fn growth(spool: &Spool<'_>, judged: std::ops::RangeInclusive<f64>) -> Inside {
    let (mut inside, mut lines) = (Inside::default(), BTreeMap::<String, u64>::new());
    for mut counts in spool.logs::<Count>("piles") {
        counts.retain(|count| judged.contains(&count.time));
        let Some(last) = counts.last().filter(|_| counts.len() >= STRETCHES) else { continue };
        inside.grown_bytes.get_or_insert_default().0 += grown(&counts, |count| count.all);
        inside.has_compiled_code |= last.has_compiled_code;
        for line in last.lines.keys() {
            *lines.entry(line.clone()).or_default() +=
                grown(&counts, |count| count.lines.get(line).copied().unwrap_or(0));
        }
    }
    let least = inside.grown_bytes.map_or(0, |all| all.0 / 10);
    let piles = lines.into_iter().filter(|&(_, bytes)| bytes > least && least > 0);
    inside.piles = piles.map(|(source, bytes)| Pile::new(source, Bytes(bytes))).collect();
    inside.piles.sort_by_key(|pile| std::cmp::Reverse(pile.grown_bytes));
    inside.piles.truncate(MOST_LINES);
    inside.unseen = entry::failure(spool).filter(|_| inside.grown_bytes.is_none());
    inside
}

/// The inner error says why the command did not start.
pub fn watch_inside(words: &[OsString], cache: &Path) -> io::Result<io::Result<Watched>> {
    let folder = tempfile::tempdir()?;
    let spool = Spool(folder.path());
    let mut command = entry::command(words, cache, &spool)?;
    let start = SystemTime::now().duration_since(UNIX_EPOCH).map_err(io::Error::other)?.as_secs_f64();
    Ok(faultline_watch::run_as(words, command.env_remove("FAULTLINE_SPOOL_BUDGET")).map(|mut watched| {
        let series = &watched.watch.memory;
        let judged = series.millis.iter().zip(&series.mark).filter(|(_, mark)| **mark == Mark::Iteration);
        let mut times = judged.map(|(&millis, _)| start + millis as f64 / 1e3);
        let (first, last) = (times.next().unwrap_or(start), times.next_back().unwrap_or(start));
        watched.watch.inside = Some(growth(&spool, first..=last));
        watched
    }))
}
