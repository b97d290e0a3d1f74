//! The memory of processes that share pages, as forked workers do, with each page counted once.
//!
//! The kernel takes milliseconds to say what they share, so it is asked now and then. Only the overlap
//! is kept in between, since that changes slowly, and a batch that happened to be alive does not.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use faultline_record::Bytes;

use crate::{ProcessMemory, os, process_memory};

/// Smaller processes are simply added: what they share with the largest is too little to matter.
const LARGE: Bytes = Bytes::mib(32);
/// The wait after asking is this many times what that took.
const THRIFT: u32 = 400;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

type Member = (u32, ProcessMemory);

/// What the kernel says of some processes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shares {
    /// The part of their anonymous memory that is counted again in another's.
    pub overlap: Bytes,
    /// Their shared segments, with each page divided among its users.
    pub segments: Bytes,
}

#[derive(Debug, Default)]
pub struct Sharing {
    overlaps: BTreeMap<u32, Bytes>,
    due: Option<Instant>,
    /// When it first saw workers. They copy most of what they will at once, so it asks more often then.
    since: Option<Instant>,
}

pub fn is_large((_, memory): &&Member) -> bool {
    memory.resident >= LARGE
}

fn own((_, memory): &Member) -> Bytes {
    memory.resident.above(memory.mapped.unwrap_or_default())
}

fn anonymous((_, memory): &Member) -> Bytes {
    memory.anonymous.unwrap_or_default()
}

/// `None` if one ended meanwhile, since the others then answer for its pages too.
pub fn ask(all: &[Member]) -> Option<Shares> {
    let each: Vec<Shares> = all.iter().filter_map(|(pid, _)| os::shares(*pid)).collect();
    all.iter().filter(is_large).all(|(pid, _)| process_memory(*pid).is_some()).then(|| Shares {
        overlap: each.iter().map(|own| own.overlap).sum(),
        segments: each.iter().map(|own| own.segments).sum(),
    })
}

impl Sharing {
    /// Their level, in which only the largest one's segments count, and all that they are known to hold.
    /// Neither has the pages of files. `all` has the eldest first.
    pub fn total(&mut self, all: &[Member], ask: impl FnOnce(&[Member]) -> Option<Shares>) -> (Bytes, Bytes) {
        let workers: Vec<u32> = all.iter().filter(is_large).skip(1).map(|&(pid, _)| pid).collect();
        // Only Linux says what is shared.
        if workers.is_empty() || all.iter().any(|(_, memory)| memory.anonymous.is_none()) {
            self.overlaps = all.iter().map(|&(pid, _)| (pid, Bytes(0))).collect();
            let total = all.iter().map(own).sum();
            return (total, total);
        }
        let (start, mut shares) = (Instant::now(), None);
        if self.due.is_none_or(|due| start >= due) {
            shares = ask(all);
            let longest = self.since.get_or_insert(start).elapsed().min(LONGEST_WAIT);
            self.due = Some(Instant::now() + (start.elapsed() * THRIFT).min(longest));
        }
        if let Some(Shares { overlap, .. }) = shares {
            // None of it is the eldest's, so that it leaves with the workers.
            let part = |pid| Bytes(if workers.contains(&pid) { overlap.0 / workers.len() as u64 } else { 0 });
            self.overlaps = all.iter().map(|&(pid, _)| (pid, part(pid))).collect();
        }
        // A process that has just been forked has nothing of its own.
        let private: Bytes = all
            .iter()
            .map(|member| {
                anonymous(member).above(*self.overlaps.entry(member.0).or_insert(anonymous(member)))
            })
            .sum();
        let segments =
            all.iter().map(|member| own(member).above(anonymous(member))).max().unwrap_or_default();
        (private + segments, private + segments.max(shares.unwrap_or_default().segments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_pages_count_once_between_the_kernels_answers() {
        let mut sharing = Sharing::default();
        // In MiB: each process's number, anonymous memory and segments; and the kernel's answer, if it is due.
        let mut total = |all: &[(u32, u64, u64)], answer: Option<[u64; 2]>| {
            let memory = |&(pid, anonymous, segments)| {
                let (resident, anonymous) = (Bytes::mib(anonymous + segments), Some(Bytes::mib(anonymous)));
                (pid, ProcessMemory { resident, anonymous, ..ProcessMemory::default() })
            };
            sharing.due = answer.is_none().then(|| Instant::now() + Duration::from_secs(3600));
            let [overlap, segments] = answer.unwrap_or_default().map(Bytes::mib);
            let all: Vec<_> = all.iter().map(memory).collect();
            let (level, most) = sharing.total(&all, |_| Some(Shares { overlap, segments }));
            (level.0 >> 20, most.0 >> 20)
        };
        assert_eq!(total(&[(1, 300, 0)], None), (300, 300));
        assert_eq!(total(&[(1, 300, 0), (2, 300, 0), (3, 300, 0)], Some([540, 0])), (360, 360));
        assert_eq!(total(&[(1, 350, 0), (2, 310, 0), (3, 300, 0)], None), (420, 420));
        // Batches that are alive when the kernel answers are not kept in the level.
        assert_eq!(total(&[(1, 350, 0), (2, 400, 50), (3, 300, 50)], Some([540, 100])), (560, 610));
        assert_eq!(total(&[(1, 350, 0), (2, 310, 0), (3, 300, 0)], None), (420, 420));
        // New workers, and then a segment that all three map.
        assert_eq!(total(&[(1, 350, 0), (4, 350, 0), (5, 350, 0)], None), (350, 350));
        assert_eq!(total(&[(1, 350, 90), (4, 350, 90), (5, 350, 90)], None), (440, 440));
        assert_eq!(total(&[(1, 350, 90)], None), (440, 440));
    }
}
