//! ONNX Runtime. Any provider that the user's own build has is a device too, under its name in lower case.

use faultline_envs::Runtime;
use faultline_worker_runtimes::Language;

use crate::Promises;
use crate::hints::SECOND_MODEL;
use crate::host::unless;
use crate::runtimes::{FOR_ONNX, Graphs};

pub static ONNX_RUNTIME: Graphs = Graphs {
    backends: &[
        "onnxruntime:cpu",
        "onnxruntime:directml",
        "onnxruntime:coreml",
        "onnxruntime:cuda",
        "onnxruntime:webgpu",
    ],
    takes_plug_ins: true,
    imports: "onnx.parser onnxruntime",
    language: Language::Onnx,
    // ONNX does not say what a maximum makes of NaN.
    promises: Promises { comparisons_keep_nan: false, ..Promises::ALL },
    out_of_memory: &[(
        &["Failed to allocate memory for requested buffer"],
        SECOND_MODEL,
        "in ONNX Runtime, delete a session before you make the next: its arena is given back only then",
    )],
    impossible: |device, host| match device {
        "directml" => unless(cfg!(windows), "it needs Windows"),
        "coreml" => host.lacks_metal(),
        "cuda" => host.lacks_cuda(),
        _ => None,
    },
    packages: |device| {
        let (own, plug_in) = match device {
            "directml" => ("onnxruntime-directml", None),
            "cuda" => ("onnxruntime-gpu[cuda,cudnn]", None),
            "webgpu" => ("onnxruntime", Some("onnxruntime-ep-webgpu")),
            _ => ("onnxruntime", None),
        };
        Runtime { own: vec![own], beside: FOR_ONNX.into_iter().chain(plug_in).collect() }
    },
    standalone: |device| include_str!("standalone/onnxruntime.py.j2").replace("DEVICE", device),
};
