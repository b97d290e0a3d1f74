#![doc = include_str!("../README.md")]

mod permuted;
mod stale;
mod widened;

use faultline_scenario::program::{Builder, DType};
use faultline_scenario::{Backend, Case, Claim, Expectation, Outcome, Proof, Scenario, Setting, Stack};

/// The report names wrong pictures, and a shader compiler that aborts.
const SYMPTOMS: [Outcome; 3] = [Outcome::Wrong, Outcome::NonFinite, Outcome::Crash];

pub fn scenario() -> Scenario {
    let mps = || Stack::on(&[Backend::TorchMps]);
    let cpu = |range| Stack::on(&[Backend::TorchCpu]).with("torch", range);
    let small = ["baddbmm-in-place", "baddbmm-out"];
    let torchvulkan =
        Stack::on(&["torch:vulkan".parse().expect("a well-formed name")]).with("torchvulkan", "==0.2.1");
    Scenario::new(
        "half-precision-ops",
        "In f16, layer_norm, lerp, permuted views and reused buffers go wrong without four workarounds",
        "https://github.com/invoke-ai/InvokeAI/pull/3641",
        |setting| {
            [widened::claims(setting), permuted::claims(setting), stale::claims(setting), pipeline(setting)]
                .concat()
        },
    )
    .reported_on("Apple silicon, torch 2.0.1", mps())
    .expect(
        Expectation::fails(
            mps().with("torch", "==2.0.*"),
            "https://github.com/pytorch/pytorch/issues/96113, fixed in torch 2.1.0",
        )
        .claims(&["layer-norm-affine"])
        .dtypes(&[DType::F16]),
    )
    .expect(
        Expectation::may_fail(
            mps().with("torch", "<2.14"),
            "https://github.com/pytorch/pytorch/issues/187521",
        )
        .claims(&["baddbmm"]),
    )
    .expect(
        Expectation::may_fail(mps().with("torch", "<2.2"), "the workarounds were written for torch 2.0.1")
            .dtypes(&[DType::F16]),
    )
    .expect(
        Expectation::fails(
            cpu(">=1.13.1,<2.1"),
            "https://github.com/pytorch/pytorch/issues/96037, fixed in torch 2.1.0",
        )
        .claims(&small),
    )
    .expect(Expectation::passes(cpu(">=2.1"), "fixed in torch 2.1.0").claims(&small))
    .expect(
        Expectation::may_fail(
            torchvulkan,
            "torchvulkan's f16 softmax is too coarse, and no workaround covers softmax",
        )
        .claims(&["pipeline"])
        .cases(&["plain", "all-four"])
        .dtypes(&[DType::F16])
        .symptom(Outcome::Wrong),
    )
}

fn pipeline(setting: Setting) -> Vec<Claim> {
    let case = |name, patched| Case::new(name, faultline_pipelines::patched(setting, patched));
    let claim = Claim::new("pipeline", "SDXL goes wrong without the workarounds", case("plain", false))
        .symptoms(SYMPTOMS)
        .workarounds([case("all-four", true)
            .proof(Proof::inspected("layer_norm", "f32"))
            .advice("Apply the workarounds for layer_norm, lerp, permuted tensors and baddbmm together")]);
    Vec::from_iter(faultline_pipelines::are_in(setting).then_some(claim))
}

/// Times `work`, and has its result `out` judged.
fn time_and_check(p: &mut Builder, work: impl FnOnce(&mut Builder)) {
    p.bench("op", 0.04, work).read("out");
}
