//! A process's memory as the OS and the GPU's driver see it, read from outside that process.

// Each system uses some of the formats, and every system tests them all.
#[allow(dead_code)]
mod formats;
mod gpu;
mod machine;
#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(target_os = "macos", path = "os/macos.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod sharing;
mod tree;

use faultline_record::{Bytes, Counter, Counters};

pub use gpu::{Gpu, Vendor};
pub use machine::{available_memory, descendants, fingerprint, load, machine_name, process_name};
pub use os::{DriverMeter, gpus, process_memory};
pub use tree::{TreeMeter, TreeReading};

/// Why a process that uses the GPU may have no figure from its driver, if a cause is known.
pub fn why_no_gpu_figure() -> Option<&'static str> {
    let by_number = || gpus().iter().any(|gpu| matches!(gpu.vendor, Vendor::Nvidia | Vendor::Amd));
    (os::is_contained() && by_number()).then_some(
        "the GPU's driver gave no memory figure. In a container it knows processes by the host's numbers; \
         start the container with --pid=host",
    )
}

/// A process's share of the host's memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcessMemory {
    pub resident: Bytes,
    /// The kernel's own high-water mark, which misses no spike.
    pub peak: Bytes,
    pub swap: Option<Bytes>,
    /// The part of `resident` that is pages of files.
    pub mapped: Option<Bytes>,
    /// The part of `resident` that is neither a file's nor a shared segment's.
    pub anonymous: Option<Bytes>,
}

impl ProcessMemory {
    pub fn counters(&self) -> Counters {
        let swap = self.swap.map(|swap| (Counter::ProcessSwap, swap));
        [(Counter::ProcessResident, self.resident)].into_iter().chain(swap).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_remembers_memory_that_is_gone() {
        let read = || process_memory(std::process::id()).unwrap();
        let before = read();
        drop(std::hint::black_box(vec![1_u8; 200 << 20]));
        assert!(read().peak > before.resident + Bytes::mib(150));
    }
}
