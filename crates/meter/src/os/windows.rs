use faultline_record::{Bytes, Counter, Counters};
use windows::Win32::Foundation::{CloseHandle, STILL_ACTIVE};
use windows::Win32::Graphics::Dxgi::{
    CreateDXGIFactory1, DXGI_ADAPTER_FLAG_SOFTWARE, IDXGIAdapter1, IDXGIDevice, IDXGIFactory1,
};
use windows::Win32::System::Performance::{
    PDH_CSTATUS_NEW_DATA, PDH_CSTATUS_VALID_DATA, PDH_FMT_COUNTERVALUE_ITEM_W, PDH_FMT_LARGE, PDH_HCOUNTER,
    PDH_HQUERY, PDH_MORE_DATA, PdhAddEnglishCounterW, PdhCloseQuery, PdhCollectQueryData,
    PdhGetFormattedCounterArrayW, PdhOpenQueryW,
};
use windows::Win32::System::ProcessStatus::{GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows::Win32::System::Threading::{GetExitCodeProcess, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION};
use windows::core::{Interface, w};

use crate::formats::pdh;
use crate::{Gpu, ProcessMemory, Vendor};

/// The working set. `None` once the process is gone.
pub fn process_memory(pid: u32) -> Option<ProcessMemory> {
    let (mut memory, mut status) = (PROCESS_MEMORY_COUNTERS::default(), 0);
    // SAFETY: both pointers are to locals of the right size, and the handle is closed once.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, false, pid).ok()?;
        let read = GetProcessMemoryInfo(process, &mut memory, size_of::<PROCESS_MEMORY_COUNTERS>() as u32)
            .and_then(|()| GetExitCodeProcess(process, &mut status));
        _ = CloseHandle(process);
        read.ok()?;
    }
    let (resident, peak) = (Bytes(memory.WorkingSetSize as u64), Bytes(memory.PeakWorkingSetSize as u64));
    (status == STILL_ACTIVE.0 as u32).then_some(ProcessMemory {
        resident,
        peak,
        swap: None,
        mapped: None,
        anonymous: None,
    })
}

pub fn gpus() -> Vec<Gpu> {
    // SAFETY: these calls take no pointer of ours.
    let adapters: Vec<IDXGIAdapter1> = unsafe {
        let Ok(factory) = CreateDXGIFactory1::<IDXGIFactory1>() else { return Vec::new() };
        (0..).map_while(|index| factory.EnumAdapters1(index).ok()).collect()
    };
    adapters.iter().filter_map(describe).collect()
}

fn describe(adapter: &IDXGIAdapter1) -> Option<Gpu> {
    const MICROSOFT: u32 = 0x1414;
    // SAFETY: the adapter is alive, and the one pointer is to a constant.
    let (about, driver) =
        unsafe { (adapter.GetDesc1().ok()?, adapter.CheckInterfaceSupport(&IDXGIDevice::IID)) };
    let name = about.Description.split(|&unit| unit == 0).next().map(String::from_utf16_lossy);
    let software = about.Flags & DXGI_ADAPTER_FLAG_SOFTWARE.0 as u32 != 0 || about.VendorId == MICROSOFT;
    (!software).then(|| Gpu {
        name,
        driver: driver.ok().map(pdh::driver_version),
        // An integrated GPU states a token amount, and takes the rest from the system.
        capacity: Some(Bytes(about.DedicatedVideoMemory as u64)).filter(|&bytes| bytes > Bytes::mib(1024)),
        ..Gpu::new(Vendor::from_pci_id(about.VendorId))
    })
}

/// What the GPU drivers hold for a process, as Task Manager shows it.
#[derive(Debug)]
pub struct DriverMeter {
    query: PDH_HQUERY,
    counters: Vec<(Counter, PDH_HCOUNTER)>,
}

impl Default for DriverMeter {
    fn default() -> Self {
        Self::new()
    }
}

impl DriverMeter {
    pub fn new() -> Self {
        let mut meter = Self { query: PDH_HQUERY::default(), counters: Vec::new() };
        let paths = [
            (Counter::DriverDedicated, w!(r"\GPU Process Memory(*)\Dedicated Usage")),
            (Counter::DriverShared, w!(r"\GPU Process Memory(*)\Shared Usage")),
        ];
        // SAFETY: the pointers are to live locals and static strings.
        unsafe {
            if PdhOpenQueryW(None, 0, &mut meter.query) == 0 {
                for (counter, path) in paths {
                    let mut handle = PDH_HCOUNTER::default();
                    if PdhAddEnglishCounterW(meter.query, path, 0, &mut handle) == 0 {
                        meter.counters.push((counter, handle));
                    }
                }
            }
        }
        meter
    }

    pub fn read(&mut self, pid: u32) -> Counters {
        self.read_all(&[pid])
    }

    pub(crate) fn read_all(&mut self, pids: &[u32]) -> Counters {
        // SAFETY: the query is open if it has a counter.
        if self.counters.is_empty() || unsafe { PdhCollectQueryData(self.query) } != 0 {
            return Counters::new();
        }
        let total = |&(counter, handle): &(Counter, PDH_HCOUNTER)| {
            let all = instances(handle);
            let each = pids.iter().filter_map(|&pid| pdh::total(pid, all.iter().cloned()));
            Some((counter, each.reduce(|a, b| a + b)?))
        };
        self.counters.iter().filter_map(total).collect()
    }
}

fn instances(counter: PDH_HCOUNTER) -> Vec<(String, i64)> {
    let (mut bytes, mut count) = (0, 0);
    // SAFETY: the buffer is aligned for the items and as long as the first call asks. The names lie
    // in it, after the items, and are copied before it is dropped.
    unsafe {
        if PdhGetFormattedCounterArrayW(counter, PDH_FMT_LARGE, &mut bytes, &mut count, None) != PDH_MORE_DATA
        {
            return Vec::new();
        }
        let mut buffer = vec![
            PDH_FMT_COUNTERVALUE_ITEM_W::default();
            (bytes as usize).div_ceil(size_of::<PDH_FMT_COUNTERVALUE_ITEM_W>())
        ];
        if PdhGetFormattedCounterArrayW(
            counter,
            PDH_FMT_LARGE,
            &mut bytes,
            &mut count,
            Some(buffer.as_mut_ptr()),
        ) != 0
        {
            return Vec::new();
        }
        let valid = buffer[..count as usize]
            .iter()
            .filter(|item| matches!(item.FmtValue.CStatus, PDH_CSTATUS_VALID_DATA | PDH_CSTATUS_NEW_DATA));
        valid
            .filter_map(|item| Some((item.szName.to_string().ok()?, item.FmtValue.Anonymous.largeValue)))
            .collect()
    }
}

impl Drop for DriverMeter {
    fn drop(&mut self) {
        // SAFETY: the query is closed once; PDH refuses one that was never opened.
        unsafe { PdhCloseQuery(self.query) };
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
