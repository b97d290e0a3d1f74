#![doc = include_str!("../README.md")]

use faultline_scenario::program::{DType, Fill, Op, Program};
use faultline_scenario::{Backend, Case, Claim, Expectation, Outcome, Proof, Scenario, Setting, Stack};

const HALF: &[DType] = &[DType::F16, DType::Bf16];

pub fn scenario() -> Scenario {
    let cpu = || Stack::on(&[Backend::CandleCpu]);
    Scenario::new(
        "narrow-sums",
        "candle adds up half-precision values in half precision, so long sums and softmax go wrong",
        "https://github.com/huggingface/candle/issues/3727",
        claims,
    )
    .reported_on("candle on the CPU", cpu())
    .proven()
    .runs_on(Stack::on(&[Backend::CandleCpu, Backend::CandleMetal, Backend::CandleCuda]), HALF)
    .expect(Expectation::fails(
        cpu().with("candle", "==0.11.1"),
        "a fix is proposed in https://github.com/huggingface/candle/pull/3717",
    ))
}

fn claims(Setting { dtype, .. }: Setting) -> Vec<Claim> {
    let claim =
        |op: Op, fill: Fill| {
            let program = |stored, computed| {
                Program::build(stored, |p| {
                    p.input("x", &[8, 4096], fill).bench("op", 0.04, |p| {
                        p.op("wide", Op::Cast { dtype: computed }, &["x"])
                            .op("wide", op.clone(), &["wide"])
                            .op("out", Op::Cast { dtype: stored }, &["wide"]);
                    });
                    p.inspect("wide").read("out");
                })
            };
            Claim::new(
                op.name(),
                &format!("{} of 4,096 values loses the later ones", op.name()),
                Case::new("plain", program(dtype, dtype)),
            )
            .symptoms([Outcome::Wrong])
            .control(Case::new("f32", program(DType::F32, DType::F32)))
            .workarounds([Case::new("compute-in-f32", program(dtype, DType::F32))
                .proof(Proof::inspected("wide", "f32"))])
        };
    vec![claim(Op::Softmax, Fill::normal(0.1)), claim(Op::Sum, Fill::ONES)]
}
