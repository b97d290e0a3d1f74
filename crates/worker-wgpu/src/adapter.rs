//! Finding, choosing and describing an adapter.

use faultline_program::DType;
use faultline_protocol::Failure;
use faultline_record::{Backend, Device};
use wgpu::{Adapter, Backends, DeviceType};

/// Every adapter of the backend, the most capable first.
pub fn list(backend: Backend) -> Result<Vec<Adapter>, Failure> {
    let (backends, missing) = match backend {
        Backend::WgpuMetal => (Backends::METAL, "no Metal adapter: it needs a Mac"),
        Backend::WgpuDx12 => (Backends::DX12, "no DX12 adapter: it needs Windows 10 or later"),
        _ => (
            Backends::VULKAN,
            "no Vulkan adapter: install the GPU's driver, or a software one (`apt install mesa-vulkan-drivers libvulkan1`)",
        ),
    };
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    descriptor.backends = backends;
    let mut adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    if adapters.is_empty() { Err(Failure::Unavailable(missing.into())) } else { Ok(adapters) }
}

pub fn describe(backend: Backend, adapter: &Adapter) -> Device {
    let info = adapter.get_info();
    let mut device = Device::new(backend, info.name);
    device.driver = Some(format!("{} {}", info.driver, info.driver_info).trim().to_owned())
        .filter(|driver| !driver.is_empty());
    device.packages.insert("wgpu".into(), crate::VERSION.into());
    device.software = info.device_type == DeviceType::Cpu;
    device.host_memory = device.software;
    // WGSL has no bf16.
    device.dtypes = vec![DType::F32];
    if adapter.features().contains(wgpu::Features::SHADER_F16) {
        device.dtypes.push(DType::F16);
    }
    device
}
