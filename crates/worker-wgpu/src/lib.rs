//! Runs a program on wgpu. wgpu has no tensor ops, so the kernels are faultline's own: what is under
//! test is the shader compiler, the driver and the device. They sum in f32 whatever the dtype.

mod adapter;
mod gpu;
mod kernels;
mod launch;
mod tuning;

use faultline_program::{Call, DType, HostTensor, Layout, View};
use faultline_protocol::{Failure, Job};
use faultline_record::{Bytes, Counter, Counters, Device};
use faultline_worker::Engine;

pub use gpu::Gpu;
pub use tuning::Tuning;

/// The version of wgpu that is linked.
pub const VERSION: &str = "31.0.1";

/// A view of a buffer.
#[derive(Debug, Clone)]
pub struct Tensor {
    buffer: wgpu::Buffer,
    layout: Layout,
    dtype: DType,
}

impl Engine for Gpu {
    type Tensor = Tensor;

    fn open(job: &Job) -> Result<Self, Failure> {
        Self::new(job.backend, job.adapter.as_deref(), |name, software| {
            faultline_worker::send(&faultline_protocol::Event::Adapter { name, software });
        })
    }

    fn describe(&self) -> Device {
        self.described.clone()
    }

    fn pci(&self) -> Option<String> {
        Some(self.device.adapter_info().device_pci_bus_id).filter(|address| !address.is_empty())
    }

    fn upload(&mut self, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor, Failure> {
        let tensor = self.allocate(dtype, shape)?;
        self.write(&tensor.buffer, bytes)?;
        Ok(tensor)
    }

    fn full(&mut self, dtype: DType, shape: &[usize], value: Option<f32>) -> Result<Tensor, Failure> {
        let tensor = self.allocate(dtype, shape)?;
        if let Some(value) = value {
            kernels::fill(self, &tensor, value)?;
        }
        Ok(tensor)
    }

    fn view(&self, tensor: &Tensor, view: &View) -> Result<Tensor, Failure> {
        Ok(Tensor { layout: tensor.layout.view(view).map_err(Failure::Error)?, ..tensor.clone() })
    }

    fn call(&mut self, call: &Call, args: &[&Tensor], target: Option<&Tensor>) -> Result<Tensor, Failure> {
        kernels::call(self, &call.op, args, target)
    }

    fn download(&mut self, tensor: &Tensor) -> Result<HostTensor, Failure> {
        // The whole buffer comes back and is gathered here, so that no kernel stands between a
        // result and its judge.
        let (whole, size) = (self.read(&tensor.buffer)?, tensor.dtype.bytes());
        let bytes = tensor.layout.positions().flat_map(|at| &whole[at * size..][..size]).copied().collect();
        Ok(HostTensor { dtype: tensor.dtype, shape: tensor.layout.shape.clone(), bytes })
    }

    fn facts(&self, tensor: &Tensor) -> (DType, usize, bool) {
        (tensor.dtype, tensor.layout.elements(), tensor.layout.is_contiguous())
    }

    fn synchronize(&mut self) -> Result<(), Failure> {
        self.wait()
    }

    /// wgpu frees a dropped buffer at the next submit and poll.
    fn empty_cache(&mut self) -> Result<bool, Failure> {
        self.wait()?;
        if self.described.host_memory {
            faultline_worker::trim_heap();
        }
        Ok(true)
    }

    fn counters(&self) -> Counters {
        let counters = |report: wgpu::AllocatorReport| {
            [
                (Counter::FrameworkAllocated, Bytes(report.total_allocated_bytes)),
                (Counter::FrameworkReserved, Bytes(report.total_reserved_bytes)),
            ]
        };
        self.device.generate_allocator_report().into_iter().flat_map(counters).collect()
    }
}
