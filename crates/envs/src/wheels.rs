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
/// The newest that uv's `--torch-backend` takes.
const LAST_NAMED_ROCM: &str = "rocm7.2";

impl Wheels {
    /// `None` for a backend that no build of torch is known to serve.
    #[deprecated = "torch's adapter chooses the wheels, for plug-ins too"]
    pub fn serving(backend: Backend) -> Option<Self> {
        match backend {
            // A Mac's one build has MPS too.
            Backend::TorchCpu | Backend::TorchMps => Some(Self::Cpu),
            Backend::TorchCuda => Some(Self::Cuda),
            Backend::TorchRocm => Some(Self::Rocm),
            Backend::TorchXpu => Some(Self::Xpu),
            Backend::TorchDirectMl => Some(Self::DirectMl),
            _ => None,
        }
    }

    /// [`Self::serving`], with the CPU's wheels for a backend that is not torch's.
    #[deprecated = "it answers with the CPU's wheels for a backend that it does not know"]
    #[expect(deprecated)]
    pub fn of(backend: Backend) -> Self {
        Self::serving(backend).unwrap_or(Self::Cpu)
    }

    /// The package that decides an environment: `torch-directml` pins its own torch.
    pub(crate) fn lead(self) -> &'static str {
        if self == Self::DirectMl { "torch-directml" } else { "torch" }
    }

    /// PyTorch's indexes to try, in order, named as for uv's `--torch-backend`.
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
                "rocm10.0",
                "rocm7.14",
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

/// `torch.compile` imports it, though not every torch asks for it. Before 2.4 it takes `pkg_resources.packaging` too.
pub fn setuptools(torch: &Version) -> &'static str {
    if *torch < Version::new([2, 4]) { "setuptools<70" } else { "setuptools" }
}

/// How uv is told of a source of wheels.
pub enum Source {
    Own,
    /// By `--torch-backend`.
    Named,
    /// By its address, which is that of this named source but for the name.
    Beside(&'static str),
}

impl Source {
    pub fn of(source: &str) -> Self {
        let rocm = |name: &str| name.strip_prefix("rocm")?.parse::<Version>().ok();
        match source {
            DEFAULT => Self::Own,
            _ if rocm(source) > rocm(LAST_NAMED_ROCM) => Self::Beside(LAST_NAMED_ROCM),
            _ => Self::Named,
        }
    }
}

/// Older releases were built against NumPy 1, as were those for Windows up to 2.4.0.
pub fn numpy(torch: &Version) -> &'static str {
    if *torch < Version::new([2, 4, 1]) { "numpy<2" } else { "numpy" }
}
