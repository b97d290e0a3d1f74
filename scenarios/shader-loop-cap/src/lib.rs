#![doc = include_str!("../README.md")]

mod long_matmul;

use faultline_scenario::program::{DType, Fill, Op, Program};
use faultline_scenario::{Backend, Case, Claim, Expectation, Outcome, Scenario, Setting, Stack};

pub use long_matmul::long_matmul;

const MESA_LIMITS: &str = "https://gitlab.freedesktop.org/mesa/mesa/-/blob/mesa-22.3.6/src/gallium/auxiliary/gallivm/lp_bld_limits.h";

pub fn scenario() -> Scenario {
    let lavapipe = || Stack::on(&[Backend::WgpuVulkan]).device("llvmpipe");
    Scenario::new(
        "shader-loop-cap",
        "lavapipe ends a shader's loops after 65,535 passes, without an error",
        MESA_LIMITS,
        claims,
    )
    .reported_on("lavapipe, in Mesa 22.3.6", lavapipe())
    .proven()
    .runs_on(Stack::on(&[Backend::WgpuVulkan, Backend::WgpuMetal, Backend::WgpuDx12]), &[DType::F32])
    .expect(Expectation::fails(lavapipe(), "Mesa's LP_MAX_TGSI_LOOP_ITERATIONS is 65,535"))
}

fn claims(Setting { dtype, .. }: Setting) -> Vec<Claim> {
    let count = |name, op: Op, ones| {
        let program = Program::build(dtype, |p| {
            _ = p
                .input("ones", &[1, ones], Fill::ONES)
                .bench("op", 0.04, |p| _ = p.op("count", op, &["ones"]))
                .read("count")
        });
        Case::new(name, program)
    };
    let claim = Claim::new(
        "long-loop",
        "a shader's loop stops early, without an error",
        count("70000-passes", Op::SerialSum, 70_000),
    )
    .symptoms([Outcome::Wrong])
    .control(count("60000-passes", Op::SerialSum, 60_000))
    .workarounds([count("split-the-loop", Op::SUM, 70_000)
        .advice("Split the work, so that no loop of one shader invocation runs more than 65,535 times")]);
    vec![claim]
}
