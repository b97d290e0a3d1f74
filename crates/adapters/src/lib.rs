//! What faultline knows of each framework, one file for each. Other crates ask an [`Adapter`], and
//! never which framework it is.

mod adapter;
mod candle;
mod hints;
mod host;
mod iree;
mod mlx;
mod names;
mod onnxruntime;
mod openvino;
mod runtimes;
mod torch;
mod wgpu;

use faultline_record::{Backend, Framework, Hint};

pub use adapter::{Adapter, Promises, PythonWorker, Standalone};
pub use host::Host;
pub use names::{Named, named};

/// Every adapter, in the order in which their backends run.
pub static ALL: &[&dyn Adapter] = &[
    &torch::Torch,
    &candle::Candle,
    &wgpu::Wgpu,
    &onnxruntime::ONNX_RUNTIME,
    &openvino::OPENVINO,
    &iree::IREE,
    &mlx::MLX,
];

/// Where work runs if nothing says where.
pub const USUAL: Backend = Backend::TorchCpu;

/// Where an ONNX file runs if nothing says where.
pub fn usual_for_onnx() -> Backend {
    onnxruntime::ONNX_RUNTIME.backends()[0]
}

/// Whether the backend runs ONNX files.
pub fn reads_onnx(backend: Backend) -> bool {
    of(backend.framework()).is_some_and(Adapter::reads_onnx)
}

/// `None` for a framework that this build knows only from results.
pub fn of(framework: Framework) -> Option<&'static dyn Adapter> {
    ALL.iter().copied().find(|adapter| adapter.backends()[0].framework() == framework)
}

/// The backends that this build knows by name. Plug-ins bring more.
pub fn listed() -> Vec<Backend> {
    ALL.iter().flat_map(|adapter| adapter.backends()).collect()
}

/// Whether only a plug-in can bring the backend.
pub fn is_plug_in(backend: Backend) -> bool {
    of(backend.framework()).is_some_and(|own| own.takes_plug_ins() && !own.backends().contains(&backend))
}

/// Whether the backend's worker is Python's, so that it has packages to pin and to search.
pub fn has_packages(backend: Backend) -> bool {
    of(backend.framework()).is_some_and(|adapter| adapter.python().is_some())
}

/// Whether a release of this package chooses the backend's environment itself, and is not laid over it.
pub fn is_base(backend: Backend, package: &str) -> bool {
    of(backend.framework()).and_then(Adapter::python).is_some_and(|worker| worker.is_base(backend, package))
}

/// Whether the backend is installed and tried only where it is named.
pub fn runs_only_when_named(backend: Backend) -> bool {
    of(backend.framework()).is_some_and(Adapter::runs_only_when_named)
}

/// Whether the package is a framework that is linked into faultline, or a part of one.
pub fn is_linked(package: &str) -> bool {
    ALL.iter().any(|adapter| adapter.links(package))
}

/// What the backend's results may be held to.
pub fn promises(backend: Backend) -> Promises {
    of(backend.framework()).map_or(Promises::ALL, Adapter::promises)
}

/// What is known of the way in which a program ran out of memory, if its output says that it did.
pub fn memory_hint(output: &str) -> Option<Hint> {
    ALL.iter().find_map(|adapter| adapter.memory_hint(output))
}
