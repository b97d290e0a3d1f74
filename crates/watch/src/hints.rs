//! The texts with which frameworks run out of memory, and what is known of each.

use faultline_record::Hint;

const SECOND: &str = "second-model-oom";
const CREEP: &str = "memory-creep";

/// A phrase, the scenario, and the workaround. The first that matches counts.
const KNOWN: [(&str, &str, &str); 11] = [
    (
        "MPS backend out of memory",
        SECOND,
        "call torch.mps.empty_cache() after you drop a model, and before the next",
    ),
    ("CUDA out of memory", SECOND, "call gc.collect() and torch.cuda.empty_cache() after you drop a model"),
    ("HIP out of memory", SECOND, "call gc.collect() and torch.cuda.empty_cache() after you drop a model"),
    ("XPU out of memory", SECOND, "call gc.collect() and torch.xpu.empty_cache() after you drop a model"),
    (
        "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY",
        SECOND,
        "call gc.collect() and torch.xpu.empty_cache() after you drop a model",
    ),
    (
        "not enough GPU video memory",
        CREEP,
        "DirectML cannot be made to give memory back: restart the program",
    ),
    (
        "Could not allocate tensor with",
        CREEP,
        "DirectML cannot be made to give memory back: restart the program",
    ),
    (
        "DefaultCPUAllocator: can't allocate memory",
        SECOND,
        "with glibc, call malloc_trim(0) after you drop a model",
    ),
    ("DefaultCPUAllocator: not enough memory", SECOND, "drop each model before you load the next"),
    ("CUDA_ERROR_OUT_OF_MEMORY", SECOND, "in candle, call Device::synchronize after you drop a model"),
    (
        "Failed to create metal resource: Buffer",
        SECOND,
        "in candle, call Device::synchronize after you drop a model",
    ),
];

pub fn find(text: &str) -> Option<Hint> {
    let known = KNOWN.iter().find(|(phrase, ..)| text.contains(phrase));
    known.map(|(phrase, scenario, workaround)| Hint::new(phrase, scenario, workaround))
}
