//! The open device: buffers, transfers, and the errors that wgpu reports through callbacks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use faultline_program::{DType, Layout};
use faultline_protocol::Failure;
use faultline_record::{Backend, Bytes, Device};
use wgpu::{Buffer, BufferUsages};

use crate::{Tensor, Tuning, adapter};

/// Copies and vector loads need whole words, and a binding cannot be empty.
const ALIGNMENT: u64 = 16;

#[derive(Clone, Default)]
struct FirstFailure(Arc<Mutex<Option<Failure>>>);

impl FirstFailure {
    /// A lost device explains any error that came before its own report.
    fn record(&self, failure: Failure) {
        let mut first = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if first.is_none() || matches!(failure, Failure::Lost(_)) {
            *first = Some(failure);
        }
    }

    fn check(&self) -> Result<(), Failure> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone().map_or(Ok(()), Err)
    }
}

pub struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    pub(crate) described: Device,
    pub(crate) pipelines: HashMap<String, wgpu::ComputePipeline>,
    pub tuning: Tuning,
    failure: FirstFailure,
}

impl Gpu {
    /// Opens the adapter of this name, or the most capable. `seen` gets each adapter's name, and
    /// whether it is software.
    pub fn new(
        backend: Backend,
        name: Option<&str>,
        mut seen: impl FnMut(String, bool),
    ) -> Result<Self, Failure> {
        let adapters: Vec<_> = adapter::list(backend)?
            .into_iter()
            .map(|adapter| (adapter::describe(backend, &adapter), adapter))
            .collect();
        adapters.iter().for_each(|(device, _)| seen(device.name.clone(), device.software));
        let chosen = adapters.into_iter().find(|(device, _)| name.is_none_or(|name| device.name == name));
        let (described, adapter) = chosen.ok_or_else(|| {
            Failure::Unavailable("the adapter is gone; `faultline doctor` lists the others".into())
        })?;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::SHADER_F16,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).map_err(|cause| {
            Failure::Unavailable(format!("cannot open {} ({cause}); update its driver", described.name))
        })?;
        let failure = FirstFailure::default();
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            let text = faultline_record::on_one_line(&error.to_string());
            on_error.record(if matches!(error, wgpu::Error::OutOfMemory { .. }) {
                Failure::Oom(text)
            } else {
                Failure::Error(text)
            });
        }));
        device.set_device_lost_callback(move |reason, message| {
            on_loss.record(Failure::Lost(format!("{reason:?} {message}")))
        });
        Ok(Self {
            limits: device.limits(),
            device,
            queue,
            described,
            pipelines: HashMap::new(),
            tuning: Tuning::default(),
            failure,
        })
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.failure.check()
    }

    pub(crate) fn buffer(&self, size: u64, usage: BufferUsages) -> Result<Buffer, Failure> {
        let size = size.max(1).next_multiple_of(ALIGNMENT);
        // The kernels index with 32 bits.
        let limit =
            self.limits.max_buffer_size.min(self.limits.max_storage_buffer_binding_size).min(u32::MAX.into());
        if size > limit {
            return Err(Failure::TooLarge(format!(
                "a buffer of {} is past this adapter's limit of {}",
                Bytes(size),
                Bytes(limit)
            )));
        }
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        });
        self.check().map(|()| buffer)
    }

    pub(crate) fn allocate(&self, dtype: DType, shape: &[usize]) -> Result<Tensor, Failure> {
        if !self.described.dtypes.contains(&dtype) {
            return Err(Failure::Unsupported(format!("this adapter's shaders have no {dtype}")));
        }
        let layout = Layout::contiguous(shape);
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(Tensor { buffer: self.buffer((layout.elements() * dtype.bytes()) as u64, usage)?, layout, dtype })
    }

    pub(crate) fn write(&self, buffer: &Buffer, bytes: &[u8]) -> Result<(), Failure> {
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        self.queue.write_buffer(buffer, 0, words);
        if let &[low, high] = rest {
            self.queue.write_buffer(buffer, words.len() as u64, &[low, high, 0, 0]);
        }
        self.check()
    }

    pub(crate) fn read(&self, buffer: &Buffer) -> Result<Vec<u8>, Failure> {
        let staging = self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
        self.queue.submit([encoder.finish()]);
        // A failed mapping shows below, as an unmapped range.
        staging.map_async(wgpu::MapMode::Read, .., |_| {});
        self.wait()?;
        staging
            .get_mapped_range(..)
            .map(|view| view.to_vec())
            .map_err(|cause| Failure::Error(cause.to_string()))
    }

    pub(crate) fn wait(&self) -> Result<(), Failure> {
        self.check()?;
        self.queue.submit([]);
        // wgpu panics if it meets a lost device while it waits.
        let poll = std::panic::AssertUnwindSafe(|| self.device.poll(wgpu::PollType::wait_indefinitely()));
        let polled = std::panic::catch_unwind(poll);
        self.check()?;
        polled
            .map_err(|_| Failure::Lost("while waiting for it".into()))?
            .map(drop)
            .map_err(|cause| Failure::Error(cause.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_device_is_a_failure_of_its_own() {
        let backend = [Backend::WgpuVulkan, Backend::WgpuMetal, Backend::WgpuDx12];
        let gpu = backend
            .into_iter()
            .find_map(|backend| Gpu::new(backend, None, |_, _| {}).ok())
            .expect("an adapter");
        gpu.device.destroy();
        assert!(matches!(gpu.wait(), Err(Failure::Lost(_))));
    }
}
