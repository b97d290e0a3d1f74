//! candle, which is linked in.

use faultline_protocol::Job;
use faultline_record::{Backend, Device, Hint};

use crate::hints::{self, OutOfMemory, SECOND_MODEL};
use crate::{Adapter, Host, Promises, Standalone};

const OUT_OF_MEMORY: &[OutOfMemory] = &[(
    &["CUDA_ERROR_OUT_OF_MEMORY", "Failed to create metal resource: Buffer"],
    SECOND_MODEL,
    "in candle, call Device::synchronize after you drop a model",
)];

#[derive(Debug)]
pub struct Candle;

impl Adapter for Candle {
    fn backends(&self) -> Vec<Backend> {
        vec![Backend::CandleCpu, Backend::CandleMetal, Backend::CandleCuda]
    }

    fn impossible(&self, backend: Backend, host: &Host) -> Option<&'static str> {
        match backend {
            Backend::CandleMetal => host.lacks_metal(),
            Backend::CandleCuda => host.lacks_cuda(),
            _ => None,
        }
    }

    fn links(&self, package: &str) -> bool {
        package.starts_with("candle")
    }

    fn variables(&self, job: &Job) -> Vec<(&'static str, Option<String>)> {
        let threads = job.threads.into_iter().flat_map(|threads| {
            ["RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"].map(|name| (name, Some(threads.to_string())))
        });
        // candle captures a backtrace for each error when this is set.
        threads.chain([("RUST_BACKTRACE", None)]).collect()
    }

    fn memory_hint(&self, output: &str) -> Option<Hint> {
        hints::find(OUT_OF_MEMORY, output)
    }

    fn promises(&self) -> Promises {
        // IEEE 754 has a maximum that drops NaN, and candle does not say which it takes. Its cumsum is a
        // product with a square matrix.
        Promises { comparisons_keep_nan: false, linear_cumsum: false, ..Promises::ALL }
    }

    fn standalone(&self, device: &Device) -> Option<Standalone> {
        let (device, feature) = match device.backend {
            Backend::CandleCpu => ("Result::Ok(Device::Cpu)", ""),
            Backend::CandleMetal => ("Device::new_metal(0)", "metal"),
            Backend::CandleCuda => ("Device::new_cuda(0)", "cuda"),
            _ => return None,
        };
        Some(Standalone::Candle { device, feature })
    }
}
