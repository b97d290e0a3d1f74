//! IREE, the engine of Shark.

use faultline_envs::Runtime;
use faultline_meter::Vendor;
use faultline_worker_runtimes::Language;

use crate::Promises;
use crate::host::unless;
use crate::runtimes::{FOR_ONNX, Graphs};

pub static IREE: Graphs = Graphs {
    backends: &["iree:cpu", "iree:vulkan", "iree:cuda", "iree:hip", "iree:metal"],
    takes_plug_ins: false,
    imports: "onnx.parser onnx.inliner",
    language: Language::Onnx,
    // Its approximations clamp their arguments, and its threads flush subnormal numbers.
    promises: Promises { non_finite: false, subnormals: false, ..Promises::ALL },
    out_of_memory: &[],
    impossible: |device, host| match device {
        "vulkan" => unless(!cfg!(target_os = "macos"), "macOS has no Vulkan; use iree:metal"),
        "cuda" => host.lacks_cuda(),
        "hip" => unless(host.has(Vendor::Amd), "no AMD GPU was found"),
        "metal" => host.lacks_metal(),
        _ => None,
    },
    packages: |_| Runtime { own: vec!["iree-base-compiler", "iree-base-runtime"], beside: FOR_ONNX.into() },
    standalone: |device| {
        include_str!("standalone/iree.py.j2").replace("\"DEVICE\"", &format!("\"{device}\""))
    },
};
