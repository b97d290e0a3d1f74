//! The same cap, as a user of torch meets it.

use faultline_scenario::program::{Builder, DType, Fill, Op, Program, View};
use faultline_scenario::{Case, Claim, Expectation, Outcome, Scenario, Setting, Stack};

const LONG: usize = 70_000;

/// A matmul with a long inner size, on the device of the plug-in torchvulkan.
pub fn long_matmul() -> Scenario {
    let vulkan = || Stack::on(&["torch:vulkan".parse().expect("a well-formed name")]);
    let lavapipe = || vulkan().device("llvmpipe");
    Scenario::new(
        "vulkan-long-matmul",
        "On lavapipe, torchvulkan's matmul drops the end of a long inner dimension, without an error",
        crate::MESA_LIMITS,
        claims,
    )
    .reported_on("torchvulkan 0.2.1 and torch 2.13.0, on lavapipe in Mesa 22.3.6", lavapipe())
    .proven()
    .runs_on(vulkan(), &[DType::F32])
    .expect(Expectation::fails(lavapipe().with("torchvulkan", "==0.2.1"), "the sum stops at 58,255 terms"))
    .expect(Expectation::may_fail(lavapipe(), "seen with torchvulkan 0.2.1"))
}

fn claims(Setting { dtype, .. }: Setting) -> Vec<Claim> {
    let case = |name, inner, multiply: fn(&mut Builder)| {
        let program = Program::build(dtype, |p| {
            multiply(p.input("a", &[1, inner], Fill::ONES).input("b", &[inner, 1], Fill::ONES));
            p.read("count");
        });
        Case::new(name, program)
    };
    let whole = |p: &mut Builder| _ = p.op("count", Op::Matmul, &["a", "b"]);
    let in_halves = |p: &mut Builder| {
        for (half, start) in [("first", 0), ("second", LONG / 2)] {
            p.view("row", "a", View::narrow(1, start, LONG / 2));
            p.view("column", "b", View::narrow(0, start, LONG / 2));
            p.op(half, Op::Matmul, &["row", "column"]);
        }
        p.op("count", Op::Add, &["first", "second"]);
    };
    let claim = Claim::new("long-product", "a product of ones is too low", case("70000-terms", LONG, whole))
        .symptoms([Outcome::Wrong])
        .control(case("4096-terms", 4096, whole))
        .workarounds([case("two-halves", LONG, in_halves)
            .advice("Split the inner dimension in two, and add the two products")]);
    vec![claim]
}
