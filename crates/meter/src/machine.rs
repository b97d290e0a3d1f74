//! The host as a whole.

use faultline_record::{Bytes, Fingerprint};
use sysinfo::{
    CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System,
};

/// Environment variables that start like this change results, speed or memory.
const TELLING: &[&str] = &[
    "ATEN_",
    "CANDLE_",
    "CUBLAS_",
    "CUDA_LAUNCH",
    "CUDA_VISIBLE",
    "DNNL_",
    "GLIBC_TUNABLES",
    "HIP_VISIBLE",
    "HSA_",
    "IPEX_",
    "LD_PRELOAD",
    "LP_NUM_THREADS",
    "LRU_CACHE_CAPACITY",
    "MALLOC_",
    "MIOPEN_FIND",
    "MKL_",
    "NVIDIA_TF32",
    "OMP_",
    "ONEAPI_DEVICE",
    "ONEDNN_",
    "PYTORCH_",
    "RADV_",
    "RAYON_",
    "ROCR_VISIBLE",
    "SYCL_",
    "TORCH_ALLOW",
    "TORCH_BLAS",
    "TORCH_CUDNN",
    "TORCH_ROCM",
    "WGPU_",
    "ZE_",
];

/// A stable name that gives away nothing: host names often hold their owner's.
pub fn machine_name() -> String {
    let hash = faultline_program::digest(System::host_name().unwrap_or_default().as_bytes());
    format!("{}-{}-{}", std::env::consts::OS, std::env::consts::ARCH, &hash[..6])
}

fn with_memory(also: RefreshKind) -> Option<System> {
    System::new_with_specifics(also.with_memory(MemoryRefreshKind::nothing().with_ram())).ok()
}

/// The fingerprint, without its devices.
pub fn fingerprint() -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    fingerprint.os = [System::long_os_version(), System::kernel_long_version()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    fingerprint.cpu = std::env::consts::ARCH.into();
    fingerprint.cores = std::thread::available_parallelism().ok().map(|cores| cores.get() as u32);
    if let Some(system) = with_memory(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())) {
        if let Some(brand) =
            system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty())
        {
            fingerprint.cpu = brand.into();
        }
        let total =
            system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory).min(system.total_memory());
        fingerprint.memory_bytes = Some(Bytes(total));
    }
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let variables = std::env::vars_os().filter_map(text);
    fingerprint.env =
        variables.filter(|(name, _)| TELLING.iter().any(|start| name.starts_with(start))).collect();
    fingerprint
}

/// What a new process could take without swapping, within a container's limit too.
pub fn available_memory() -> Option<Bytes> {
    let system = with_memory(RefreshKind::nothing())?;
    let in_group =
        system.cgroup_limits().map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    Some(Bytes(system.available_memory().min(in_group))).filter(|bytes| bytes.0 > 0)
}

/// The one-minute load average. Windows has none.
pub fn load() -> Option<f64> {
    if cfg!(windows) { None } else { System::load_average().ok().map(|load| load.one) }
}

/// The processes that `pid` started, and those that they did. This reads the whole process table.
pub fn descendants(pid: u32) -> Vec<u32> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let mut found = vec![pid];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        // Windows keeps the number of a parent that is gone, and gives that number out again.
        let born = system.process(sysinfo::Pid::from_u32(parent)).map_or(0, |process| process.start_time());
        let is_child = |process: &&sysinfo::Process| {
            process.parent().is_some_and(|own| own.as_u32() == parent) && process.start_time() >= born
        };
        let children: Vec<u32> = system
            .processes()
            .values()
            .filter(is_child)
            .map(|process| process.pid().as_u32())
            .filter(|child| !found.contains(child))
            .collect();
        found.extend(children);
        next += 1;
    }
    found.split_off(1)
}

pub fn process_name(pid: u32) -> Option<String> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
    Some(system.process(pid)?.name().to_string_lossy().into())
}
