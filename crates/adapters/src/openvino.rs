//! OpenVINO.

use faultline_envs::Runtime;
use faultline_meter::Vendor;
use faultline_worker_runtimes::Language;

use crate::Promises;
use crate::hints::SECOND_MODEL;
use crate::host::unless;
use crate::runtimes::{FOR_ONNX, Graphs};

pub static OPENVINO: Graphs = Graphs {
    backends: &["openvino:cpu", "openvino:gpu", "openvino:npu"],
    takes_plug_ins: false,
    imports: "onnx.parser openvino",
    language: Language::Onnx,
    // Its kernels clamp their arguments and flush subnormal numbers, and it promises nothing else.
    promises: Promises { non_finite: false, subnormals: false, ..Promises::ALL },
    out_of_memory: &[(
        &["[GPU] Exceeded max size of memory"],
        SECOND_MODEL,
        "in OpenVINO, delete a compiled model and its requests before you compile the next",
    )],
    impossible: |device, host| match device {
        "gpu" => unless(
            host.has(Vendor::Intel),
            "no Intel GPU was found; if there is one, install its driver, and under WSL pass --python",
        ),
        "npu" => unless(
            cfg!(windows) || std::path::Path::new("/dev/accel").exists(),
            "no NPU was found; if there is one, install its driver",
        ),
        _ => None,
    },
    packages: |_| Runtime { own: vec!["openvino"], beside: FOR_ONNX.into() },
    standalone: |device| include_str!("standalone/openvino.py.j2").replace("DEVICE", &device.to_uppercase()),
};
