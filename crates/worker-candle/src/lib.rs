//! Runs a program on candle: the CPU, and with the features of those names, Metal and CUDA.

mod attend;
mod call;
mod device;
mod ops;
mod table;

use candle_core::{Device, Error, Tensor};
use faultline_program::{Call, DType, HostTensor, View};
use faultline_protocol::{Failure, Job};
use faultline_record::{Backend, Counters};
use faultline_worker::Engine;

pub use call::{ATTEND_SOURCE, in_rust};

/// The version of candle that is linked.
pub const VERSION: &str = "0.11.1";

pub struct Candle {
    backend: Backend,
    device: Device,
}

const DTYPES: [(DType, candle_core::DType); 3] = [
    (DType::F32, candle_core::DType::F32),
    (DType::F16, candle_core::DType::F16),
    (DType::Bf16, candle_core::DType::BF16),
];

fn theirs(dtype: DType) -> candle_core::DType {
    DTYPES.into_iter().find(|(own, _)| *own == dtype).expect("a dtype in which steps compute").1
}

fn failure(error: Error) -> Failure {
    let text = error.to_string();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match error {
        Error::WithBacktrace { inner, .. } => failure(*inner),
        Error::UnsupportedDTypeForOp(..)
        | Error::MatMulUnexpectedStriding(_)
        | Error::RequiresContiguous { .. } => Failure::Unsupported(text),
        _ if says(&[
            "CUDA_ERROR_OUT_OF_MEMORY",
            "Failed to create metal resource: Buffer",
            "Insufficient Memory",
        ]) =>
        {
            Failure::Oom(text)
        }
        // After one of these, every CUDA call of the process fails.
        _ if says(&[
            "CUDA_ERROR_ILLEGAL_",
            "CUDA_ERROR_MISALIGNED_ADDRESS",
            "CUDA_ERROR_ASSERT",
            "CUDA_ERROR_LAUNCH_FAILED",
            "CUDA_ERROR_LAUNCH_TIMEOUT",
            "CUDA_ERROR_ECC_UNCORRECTABLE",
        ]) =>
        {
            Failure::Lost(text)
        }
        _ if says(&[
            "Invalid matmul arguments",
            "must be contiguous",
            "has to be contiguous",
            "does not support",
            "not implemented",
            "non-contiguous",
            "named symbol not found",
        ]) =>
        {
            Failure::Unsupported(text)
        }
        _ => Failure::Error(text),
    }
}

impl Engine for Candle {
    type Tensor = Tensor;

    fn open(job: &Job) -> Result<Self, Failure> {
        Ok(Self { backend: job.backend, device: device::open(job.backend)? })
    }

    fn describe(&self) -> faultline_record::Device {
        device::describe(self.backend, &self.device)
    }

    fn upload(&mut self, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Tensor, Failure> {
        Tensor::from_raw_buffer(bytes, theirs(dtype), shape, &self.device).map_err(failure)
    }

    fn full(&mut self, dtype: DType, shape: &[usize], value: Option<f32>) -> Result<Tensor, Failure> {
        // `Tensor::full` would be one element, expanded.
        let tensor = Tensor::zeros(shape, theirs(dtype), &self.device).map_err(failure)?;
        let Some(value) = value.filter(|&value| value != 0.0) else { return Ok(tensor) };
        let filled = match dtype {
            DType::F16 => tensor.const_set(half::f16::from_f32(value).into()),
            DType::Bf16 => tensor.const_set(half::bf16::from_f32(value).into()),
            DType::F32 => tensor.const_set(value.into()),
            _ => return Err(Failure::Unsupported(format!("the candle worker lacks {dtype}"))),
        };
        filled.map(|()| tensor).map_err(failure)
    }

    fn view(&self, tensor: &Tensor, view: &View) -> Result<Tensor, Failure> {
        let viewed = match view {
            View::Permute { dims } => tensor.permute(&dims[..]),
            &View::Slice { dim, start, len, step: 1 } => tensor.narrow(dim, start, len),
            View::Expand { shape } => tensor.broadcast_as(&shape[..]),
            View::Reshape { shape } => tensor.reshape(&shape[..]),
            _ => return Err(Failure::Unsupported("candle has no stepped slice".into())),
        };
        viewed.map_err(failure)
    }

    fn call(&mut self, call: &Call, args: &[&Tensor], target: Option<&Tensor>) -> Result<Tensor, Failure> {
        call::make(call, args, target)
    }

    fn download(&mut self, tensor: &Tensor) -> Result<HostTensor, Failure> {
        // Widening on the host is exact, and keeps the device's own cast out of the result.
        let widened = tensor
            .to_device(&Device::Cpu)
            .and_then(|host| host.to_dtype(candle_core::DType::F32)?.flatten_all()?.to_vec1());
        Ok(HostTensor::from_values(self.facts(tensor).0, tensor.dims().into(), widened.map_err(failure)?))
    }

    fn facts(&self, tensor: &Tensor) -> (DType, usize, bool) {
        let (dtype, _) = DTYPES
            .into_iter()
            .find(|(_, theirs)| *theirs == tensor.dtype())
            .expect("ops return a listed dtype");
        (dtype, tensor.elem_count(), tensor.is_contiguous())
    }

    fn synchronize(&mut self) -> Result<(), Failure> {
        self.device.synchronize().map_err(failure)
    }

    /// On Metal and CUDA, waiting for the device is what releases the pooled buffers.
    fn empty_cache(&mut self) -> Result<bool, Failure> {
        if self.device.is_cpu() {
            Ok(faultline_worker::trim_heap())
        } else {
            self.synchronize().map(|()| true)
        }
    }

    fn counters(&self) -> Counters {
        device::counters(&self.device)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpus_errors_are_told_apart() {
        let told = |text: &str| failure(Error::Msg(text.into()));
        let illegal =
            r#"DriverError(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered")"#;
        assert!(matches!(told(illegal), Failure::Lost(_)));
        assert!(matches!(
            told("Metal error Invalid matmul arguments [1, 4] [4, 1] (2, 2, 2)"),
            Failure::Unsupported(_)
        ));
        assert!(matches!(told("DriverError(CUDA_ERROR_INVALID_VALUE)"), Failure::Error(_)));
    }
}
