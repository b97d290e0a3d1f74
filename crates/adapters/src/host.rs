//! What a backend may need of the machine.

use faultline_meter::{Gpu, Vendor};

/// This machine's GPUs.
#[derive(Debug, Clone)]
pub struct Host {
    pub(crate) gpus: Vec<Gpu>,
}

/// `why`, unless it is `possible`.
pub(crate) fn unless(possible: bool, why: &'static str) -> Option<&'static str> {
    (!possible).then_some(why)
}

impl Host {
    pub fn this() -> Self {
        Self { gpus: faultline_meter::gpus() }
    }

    pub(crate) fn has(&self, vendor: Vendor) -> bool {
        self.gpus.iter().any(|gpu| gpu.vendor == vendor)
    }

    pub(crate) fn lacks_metal(&self) -> Option<&'static str> {
        unless(cfg!(target_os = "macos"), "it needs a Mac, and this is not one")
    }

    pub(crate) fn lacks_cuda(&self) -> Option<&'static str> {
        unless(
            self.has(Vendor::Nvidia),
            "no NVIDIA GPU was found; if there is one, install its driver until `nvidia-smi` lists it",
        )
    }
}
