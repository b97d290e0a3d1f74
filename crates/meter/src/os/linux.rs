#[path = "linux_drivers.rs"]
mod drivers;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use faultline_record::{Bytes, Counters};
use nvml_wrapper::Nvml;
use nvml_wrapper::enums::device::UsedGpuMemory;

use self::drivers::Drivers;
use crate::formats::{drm_cards, status};
use crate::{Gpu, ProcessMemory, Vendor};

/// The second name is all that a driver without its development files has.
static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
    Nvml::init().or_else(|_| Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init()).ok()
});

fn nvidia_cards() -> impl Iterator<Item = nvml_wrapper::Device<'static>> {
    NVML.iter().flat_map(|nvml| {
        (0..nvml.device_count().unwrap_or(0)).filter_map(|index| nvml.device_by_index(index).ok())
    })
}

/// `None` once the process is gone.
pub fn process_memory(pid: u32) -> Option<ProcessMemory> {
    status::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/status")).ok()?))
}

pub fn gpus() -> Vec<Gpu> {
    let describe = |card: nvml_wrapper::Device<'_>| Gpu {
        name: card.name().ok(),
        pci: card
            .pci_info()
            .ok()
            .map(|pci| format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device)),
        driver: card.nvml().sys_driver_version().ok(),
        capacity: card.memory_info().ok().map(|memory| Bytes(memory.total)),
        ..Gpu::new(Vendor::Nvidia)
    };
    let mut gpus: Vec<Gpu> = nvidia_cards().map(describe).collect();
    let mut others = drm_cards::read(Path::new("/sys/class/drm"));
    others.retain(|card| gpus.iter().all(|known| known.pci != card.pci));
    gpus.extend(others);
    gpus
}

/// Each process that NVML lists, once for each card, with its memory there.
fn nvidia_processes() -> Vec<(u32, Bytes)> {
    let of_card = |card: nvml_wrapper::Device<'_>| {
        let listed = [card.running_compute_processes(), card.running_graphics_processes()];
        let known =
            listed.into_iter().flatten().flatten().filter_map(|process| match process.used_gpu_memory {
                UsedGpuMemory::Used(bytes) => Some((process.pid, Bytes(bytes))),
                UsedGpuMemory::Unavailable => None,
            });
        // One that both computes and draws is in both lists.
        known.collect::<BTreeMap<_, _>>()
    };
    nvidia_cards().flat_map(of_card).collect()
}

/// What the GPU drivers hold for a process.
#[derive(Debug)]
pub struct DriverMeter {
    drivers: Drivers,
}

impl Default for DriverMeter {
    fn default() -> Self {
        Self::new()
    }
}

impl DriverMeter {
    pub fn new() -> Self {
        Self { drivers: Drivers::under("/".into()) }
    }

    pub fn read(&mut self, pid: u32) -> Counters {
        self.read_all(&[pid])
    }

    /// What several processes share counts once.
    pub(crate) fn read_all(&mut self, pids: &[u32]) -> Counters {
        self.drivers.read(pids, &nvidia_processes())
    }
}

/// Whether the drivers may know this system's processes by other numbers.
pub fn is_contained() -> bool {
    Drivers::under("/".into()).contained
}

/// All that these processes have started. Most kernels list each thread's children, which is far
/// cheaper than the whole process table.
pub fn offspring(members: &[u32]) -> Vec<u32> {
    static LISTED: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());
    if !*LISTED {
        return members.iter().take(1).flat_map(|&root| crate::descendants(root)).collect();
    }
    let (mut all, mut next) = (members.to_vec(), 0);
    while let Some(&pid) = all.get(next) {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            for child in
                fs::read_to_string(thread.path().join("children")).unwrap_or_default().split_whitespace()
            {
                all.extend(child.parse().ok().filter(|child| !all.contains(child)));
            }
        }
        next += 1;
    }
    all.split_off(members.len())
}

pub fn shares(pid: u32) -> Option<crate::sharing::Shares> {
    status::shares(&fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?)
}

pub fn bytes_read(pid: u32) -> Option<Bytes> {
    status::bytes_read(&fs::read_to_string(format!("/proc/{pid}/io")).ok()?)
}
