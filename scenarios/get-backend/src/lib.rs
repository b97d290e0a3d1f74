#![doc = include_str!("../README.md")]

use faultline_scenario::{
    Backend, Case, Claim, Expectation, Outcome, Scenario, Script, Setting, Stack, Symptom,
};

pub fn scenario() -> Scenario {
    let named = || Stack::on(&[Backend::TorchCpu, Backend::TorchMps]);
    let callable = ["memory-function"];
    Scenario::new(
        "get-backend",
        "accelerate's get_backend() returns a number where its callers expect a function",
        "https://github.com/huggingface/accelerate/pull/2857",
        claims,
    )
    .reported_on("accelerate 0.31.0 on macOS; the review found the CPU broken too", named())
    .proven()
    .runs_on(Stack::torch(), &[])
    .needs("accelerate")
    .expect(
        Expectation::fails(named().with("accelerate", ">=0.27,<0.32"), "fixed in accelerate 0.32.0")
            .claims(&callable),
    )
    .expect(Expectation::passes(named().with("accelerate", ">=0.32"), "fixed in accelerate 0.32.0"))
}

fn claims(_: Setting) -> Vec<Claim> {
    let claim = |name, meaning, source, signature| {
        Claim::new(name, meaning, Case::new("script", Script::new(source).warm()))
            .symptoms([Symptom::new(Outcome::Error, signature)])
    };
    vec![
        claim(
            "memory-function",
            "the third value of get_backend() cannot be called",
            include_str!("../scripts/memory_function.py"),
            "'int' object is not callable",
        ),
        claim(
            "clear-device-cache",
            "clear_device_cache leaves memory held after an out-of-memory error",
            include_str!("../scripts/clear_device_cache.py"),
            "AssertionError",
        ),
        claim(
            "batch-size",
            "find_executable_batch_size does not recover from an out-of-memory error",
            include_str!("../scripts/batch_size.py"),
            "AssertionError",
        ),
    ]
}
