//! wgpu, which is linked in. Its kernels are faultline's own, so nothing runs without faultline.

use faultline_protocol::Job;
use faultline_record::Backend;

use crate::host::unless;
use crate::{Adapter, Host, Promises};

#[derive(Debug)]
pub struct Wgpu;

impl Adapter for Wgpu {
    fn backends(&self) -> Vec<Backend> {
        vec![Backend::WgpuVulkan, Backend::WgpuMetal, Backend::WgpuDx12]
    }

    fn impossible(&self, backend: Backend, host: &Host) -> Option<&'static str> {
        match backend {
            Backend::WgpuMetal => host.lacks_metal(),
            Backend::WgpuDx12 => unless(cfg!(windows), "it needs Windows"),
            _ => unless(!cfg!(target_os = "macos"), "macOS has no Vulkan; use wgpu:metal"),
        }
    }

    fn links(&self, package: &str) -> bool {
        package == "wgpu"
    }

    fn variables(&self, job: &Job) -> Vec<(&'static str, Option<String>)> {
        let threads = job.threads.map(|threads| ("LP_NUM_THREADS", Some(threads.to_string())));
        // A backtrace would bury a panic's own words.
        threads.into_iter().chain([("RUST_BACKTRACE", None)]).collect()
    }

    fn promises(&self) -> Promises {
        // WGSL may assume that nothing overflows and nothing is NaN.
        Promises { non_finite: false, ..Promises::ALL }
    }
}
