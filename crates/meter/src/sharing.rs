//! The memory of processes that share pages, as forked workers do, with each page counted once.
//!
//! The kernel takes milliseconds to work that out, so it is asked now and then. In between, what a
//! process gains in anonymous memory is its own.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use faultline_record::Bytes;

use crate::{ProcessMemory, os, process_memory};

/// Smaller processes are simply added: what they share with the largest is too little to matter.
const LARGE: Bytes = Bytes::mib(32);
/// The wait after asking is this many times what that took.
const THRIFT: u32 = 400;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Sharing {
    /// Each process's part of the whole, and its anonymous memory at that time.
    parts: BTreeMap<u32, (Bytes, Bytes)>,
    due: Option<Instant>,
}

type Member = (u32, ProcessMemory);

fn is_large((_, memory): &&Member) -> bool {
    memory.resident >= LARGE
}

fn own(memory: &ProcessMemory) -> Bytes {
    memory.resident.above(memory.mapped.unwrap_or_default())
}

fn sum(all: impl Iterator<Item = Bytes>) -> Bytes {
    all.fold(Bytes(0), |sum, more| sum + more)
}

/// What they hold together, by the kernel. `None` if one ended meanwhile, since the others then answer for its pages too.
pub fn ask(all: &[Member]) -> Option<Bytes> {
    let total = sum(all.iter().map(|(pid, memory)| os::anonymous_share(*pid).unwrap_or(own(memory))));
    all.iter().filter(is_large).all(|(pid, _)| process_memory(*pid).is_some()).then_some(total)
}

impl Sharing {
    /// Without the pages of files. `all` has the eldest first.
    pub fn total(&mut self, all: &[Member], ask: impl FnOnce(&[Member]) -> Option<Bytes>) -> Bytes {
        let anonymous = |memory: &ProcessMemory| memory.anonymous.unwrap_or(own(memory));
        // Only Linux says what is shared.
        let workers: Vec<u32> = all
            .iter()
            .filter(is_large)
            .skip(1)
            .filter(|(_, memory)| memory.anonymous.is_some())
            .map(|&(pid, _)| pid)
            .collect();
        let start = Instant::now();
        let mut together = workers.is_empty().then_some(Bytes(0));
        if together.is_none() && self.due.is_none_or(|due| start >= due) {
            together = ask(all);
            self.due = Some(Instant::now() + (start.elapsed() * THRIFT).min(LONGEST_WAIT));
        }
        if let Some(together) = together {
            // The eldest gets all that it holds, which stays when its workers leave.
            let others = all.iter().filter(|(pid, _)| !workers.contains(pid)).map(|(_, memory)| own(memory));
            let each = Bytes(together.above(sum(others)).0 / workers.len().max(1) as u64);
            let part = |(pid, memory): &Member| {
                (*pid, (if workers.contains(pid) { each } else { own(memory) }, anonymous(memory)))
            };
            self.parts = all.iter().map(part).collect();
        }
        sum(all.iter().map(|(pid, memory)| {
            // A process that has just been forked has nothing of its own.
            let (part, then) = *self.parts.entry(*pid).or_insert((Bytes(0), anonymous(memory)));
            (part + anonymous(memory)).above(then)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_pages_count_once_between_the_kernels_answers() {
        let mut sharing = Sharing::default();
        // Each process's number, anonymous MiB and shared MiB; and the kernel's answer, if it is due.
        let mut total = |all: &[(u32, u64, u64)], answer: Option<u64>| {
            let memory = |&(pid, anonymous, shared)| {
                let (resident, anonymous) = (Bytes::mib(anonymous + shared), Some(Bytes::mib(anonymous)));
                (pid, ProcessMemory { resident, anonymous, ..ProcessMemory::default() })
            };
            sharing.due = answer.is_none().then(|| Instant::now() + Duration::from_secs(3600));
            let all: Vec<_> = all.iter().map(memory).collect();
            sharing.total(&all, |_| Some(Bytes::mib(answer.unwrap()))).0 >> 20
        };
        assert_eq!(total(&[(1, 300, 0)], None), 300);
        assert_eq!(total(&[(1, 300, 0), (2, 300, 0), (3, 300, 0)], Some(360)), 360);
        assert_eq!(total(&[(1, 350, 0), (2, 310, 0), (3, 300, 0)], None), 420);
        // New workers, and then a segment that all three map.
        assert_eq!(total(&[(1, 350, 0), (4, 350, 0), (5, 350, 0)], None), 350);
        assert_eq!(total(&[(1, 350, 90), (4, 350, 90), (5, 350, 90)], None), 350);
        assert_eq!(total(&[(1, 350, 90), (4, 350, 90), (5, 350, 90)], Some(450)), 450);
        assert_eq!(total(&[(1, 350, 90)], None), 440);
    }
}
