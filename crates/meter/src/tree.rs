//! The memory of a process together with all that it started.

use faultline_record::{Bytes, Counter, Counters};

use crate::sharing::{self, Sharing};
use crate::{DriverMeter, ProcessMemory, os, process_memory};

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TreeReading {
    pub counters: Counters,
    /// The sum, or the high-water mark of one process if that is more.
    pub peak: Bytes,
    /// The resident part of the largest process's files, where the system says.
    pub mapped: Option<Bytes>,
    /// All that the largest process has read, where the system says.
    pub read: Option<Bytes>,
    /// How many of them are large enough to be workers, or their parent.
    pub processes: usize,
    /// It took longer than most, to learn what they share. The meter spaces such readings itself.
    pub thorough: bool,
}

#[derive(Debug)]
pub struct TreeMeter {
    /// A process stays a member when its parent has gone.
    members: Vec<u32>,
    /// A process that is no member, though all its offspring are.
    parent: Option<u32>,
    driver: Option<DriverMeter>,
    sharing: Sharing,
}

impl TreeMeter {
    pub fn new(root: u32) -> Self {
        let driver = (!crate::gpus().is_empty()).then(DriverMeter::new);
        Self { members: vec![root], parent: None, driver, sharing: Sharing::default() }
    }

    /// On Linux, counts every child of the calling process too, for a caller that adopts the tree's orphans.
    #[must_use]
    pub fn with_orphans(self) -> Self {
        Self { parent: cfg!(target_os = "linux").then(std::process::id), ..self }
    }

    /// `None` while no member's memory can be read.
    pub fn read(&mut self) -> Option<TreeReading> {
        let root = *self.members.first()?;
        for pid in os::offspring(&self.parent.iter().chain(&self.members).copied().collect::<Vec<_>>()) {
            self.members.extend((!self.members.contains(&pid)).then_some(pid));
        }
        let all: Vec<(u32, ProcessMemory)> =
            self.members.iter().filter_map(|&pid| Some((pid, process_memory(pid)?))).collect();
        self.members.retain(|&pid| pid == root || all.iter().any(|(own, _)| *own == pid));
        let (main, largest) = all.iter().max_by_key(|(_, memory)| memory.resident)?;
        let files = all.iter().filter_map(|(_, memory)| memory.mapped).max().unwrap_or_default();
        let mut thorough = false;
        let (level, held) = self.sharing.total(&all, |all| {
            thorough = true;
            sharing::ask(all)
        });
        let resident = (level + files).max(largest.resident);
        let mut counters = Counters::from([(Counter::ProcessResident, resident)]);
        let swap = all.iter().filter_map(|(_, memory)| memory.swap).reduce(|a, b| a + b);
        counters.extend(swap.map(|swap| (Counter::ProcessSwap, swap)));
        let pids: Vec<u32> = all.iter().map(|(pid, _)| *pid).collect();
        counters.extend(self.driver.iter_mut().flat_map(|driver| driver.read_all(&pids)));
        let peak = all.iter().map(|(_, memory)| memory.peak).fold(held + files, Bytes::max);
        let processes = all.iter().filter(sharing::is_large).count();
        Some(TreeReading {
            counters,
            processes,
            thorough,
            peak,
            mapped: largest.mapped,
            read: os::bytes_read(*main),
        })
    }
}
