//! What differs between candle's devices.

use candle_core::{Device, Tensor};
use faultline_program::DType;
use faultline_protocol::Failure;
use faultline_record::{Backend, Counters};

use crate::{VERSION, theirs};

pub fn open(backend: Backend) -> Result<Device, Failure> {
    let (opened, built, feature, needs) = match backend {
        Backend::CandleMetal => (
            Device::new_metal as fn(usize) -> candle_core::Result<Device>,
            cfg!(feature = "metal"),
            "metal",
            "a Mac",
        ),
        Backend::CandleCuda => (
            Device::new_cuda as fn(usize) -> candle_core::Result<Device>,
            cfg!(feature = "cuda"),
            "cuda",
            "an NVIDIA GPU and `nvcc` on PATH",
        ),
        _ => return Ok(Device::Cpu),
    };
    if !built {
        return Err(Failure::Unavailable(format!(
            "this build lacks candle's `{feature}` feature; with {needs}, `cargo xtask run` turns it on, as does `cargo install --features {feature}`"
        )));
    }
    opened(0).map_err(|cause| {
        Failure::Unavailable(format!("candle cannot open the device ({cause}); check its driver"))
    })
}

pub fn describe(backend: Backend, device: &Device) -> faultline_record::Device {
    // The runner knows the CPU's name.
    let mut described = faultline_record::Device::new(backend, String::new());
    described.packages.insert("candle".into(), VERSION.into());
    // Older GPUs have no bf16 kernels.
    let works = |dtype: &DType| {
        Tensor::ones(2, theirs(*dtype), device)
            .and_then(|ones| (&ones + &ones)?.to_device(&Device::Cpu))
            .is_ok()
    };
    described.dtypes = DType::FLOATS.into_iter().filter(works).collect();
    match device {
        #[cfg(feature = "metal")]
        Device::Metal(metal) => {
            use objc2_metal::MTLDevice;
            described.name = metal.device().as_ref().name().to_string();
            described.capacity_bytes =
                Some(faultline_record::Bytes(metal.device().recommended_max_working_set_size() as u64));
        }
        #[cfg(feature = "cuda")]
        Device::Cuda(cuda) => {
            described.name = cuda.cuda_stream().context().name().unwrap_or_else(|_| "CUDA device 0".into())
        }
        _ => {
            described.host_memory = true;
            described.threads = Some(candle_core::utils::get_num_threads() as u32);
        }
    }
    described
}

pub fn counters(device: &Device) -> Counters {
    match device {
        #[cfg(feature = "metal")]
        Device::Metal(metal) => [(
            faultline_record::Counter::FrameworkReserved,
            faultline_record::Bytes(metal.device().current_allocated_size() as u64),
        )]
        .into(),
        _ => Counters::new(),
    }
}
