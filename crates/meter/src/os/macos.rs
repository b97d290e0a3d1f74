use std::mem::MaybeUninit;

use faultline_record::{Bytes, Counters};

use crate::{Gpu, ProcessMemory, Vendor};

/// The physical footprint: unlike the resident size, it has Metal's buffers and compressed pages.
/// `None` once the process is gone.
pub fn process_memory(pid: u32) -> Option<ProcessMemory> {
    let mut usage = MaybeUninit::<libc::rusage_info_v4>::zeroed();
    // SAFETY: the buffer has the type that the flavour names, and all zeros is a valid value of it.
    let usage = unsafe {
        let status =
            libc::proc_pid_rusage(pid as libc::c_int, libc::RUSAGE_INFO_V4, usage.as_mut_ptr().cast());
        (status == 0).then(|| usage.assume_init())?
    };
    let (resident, peak) = (Bytes(usage.ri_phys_footprint), Bytes(usage.ri_lifetime_max_phys_footprint));
    (usage.ri_proc_exit_abstime == 0).then_some(ProcessMemory {
        resident,
        peak: peak.max(resident),
        swap: None,
        mapped: None,
        anonymous: None,
    })
}

/// Metal's driver is part of the OS.
pub fn gpus() -> Vec<Gpu> {
    let vendor = if cfg!(target_arch = "aarch64") { Vendor::Apple } else { Vendor::Other };
    vec![Gpu { driver: sysinfo::System::long_os_version().ok(), ..Gpu::new(vendor) }]
}

/// What the GPU drivers hold for a process. macOS counts that in the footprint alone.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct DriverMeter;

impl DriverMeter {
    pub fn new() -> Self {
        Self
    }

    pub fn read(&mut self, _pid: u32) -> Counters {
        Counters::new()
    }

    pub(crate) fn read_all(&mut self, _pids: &[u32]) -> Counters {
        Counters::new()
    }
}

/// Only Linux has process namespaces.
pub fn is_contained() -> bool {
    false
}

pub fn offspring(members: &[u32]) -> Vec<u32> {
    members.iter().take(1).flat_map(|&root| crate::descendants(root)).collect()
}

/// The system does not say what processes share.
pub fn shares(_pid: u32) -> Option<crate::sharing::Shares> {
    None
}

/// Only Linux's figure is used.
pub fn bytes_read(_pid: u32) -> Option<Bytes> {
    None
}
