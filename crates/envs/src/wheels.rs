//! Which build of torch a device needs.

use faultline_record::Backend;
use pep440_rs::Version;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wheels {
    Cpu,
    Cuda,
    Rocm,
    Xpu,
    DirectMl,
}

/// The user's own index, as against one of PyTorch's.
pub const DEFAULT: &str = "default";

impl Wheels {
    pub fn of(backend: Backend) -> Self {
        match backend {
            Backend::TorchCuda => Self::Cuda,
            Backend::TorchRocm => Self::Rocm,
            Backend::TorchXpu => Self::Xpu,
            Backend::TorchDirectMl => Self::DirectMl,
            // A Mac's one build has MPS too.
            _ => Self::Cpu,
        }
    }

    /// The values of uv's `--torch-backend` to try, in order.
    pub(crate) fn sources(self) -> Vec<String> {
        if let Some(forced) = std::env::var("FAULTLINE_TORCH_WHEELS").ok().filter(|forced| !forced.is_empty())
        {
            return vec![forced];
        }
        let sources: &[&str] = match self {
            // Only Linux's default wheels bring gigabytes of CUDA libraries.
            Self::Cpu if cfg!(target_os = "linux") => &["cpu", DEFAULT],
            Self::Cpu | Self::DirectMl => &[DEFAULT],
            Self::Cuda => &["auto", DEFAULT],
            // `auto` needs ROCm's own tools, which the wheels do not.
            Self::Rocm => &[
                "rocm7.2",
                "rocm7.1",
                "rocm7.0",
                "rocm6.4",
                "rocm6.3",
                "rocm6.2",
                "rocm6.1",
                "rocm6.0",
                "rocm5.7",
                "rocm5.6",
                "rocm5.4.2",
            ],
            Self::Xpu => &["xpu"],
        };
        sources.iter().map(|&source| source.into()).collect()
    }
}

/// The Pythons that a release of torch has wheels for, as far as that is known.
pub fn pythons(torch: &Version) -> Option<&'static str> {
    let bounds = [
        ([1, 11], ">=3.8,<3.10"),
        ([1, 13], ">=3.8,<3.11"),
        ([2, 2], ">=3.8,<3.12"),
        ([2, 5], ">=3.8,<3.13"),
        ([2, 6], ">=3.9,<3.13"),
        ([2, 9], ">=3.9,<3.14"),
    ];
    bounds
        .into_iter()
        .find(|(first_without, _)| *torch < Version::new(first_without))
        .map(|(_, pythons)| pythons)
}

/// Older releases were built against NumPy 1, as were those for Windows up to 2.4.0.
pub fn numpy(torch: &Version) -> &'static str {
    if *torch < Version::new([2, 4, 1]) { "numpy<2" } else { "numpy" }
}
