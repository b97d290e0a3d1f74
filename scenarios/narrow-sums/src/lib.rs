#![doc = include_str!("../README.md")]

use faultline_scenario::program::{DType, Fill, Op, Program};
use faultline_scenario::{Backend, Case, Claim, Expectation, Outcome, Proof, Scenario, Setting, Stack};

const HALF: &[DType] = &[DType::F16, DType::Bf16];

pub fn scenario() -> Scenario {
    let cpu = || Stack::on(&[Backend::CandleCpu]);
    let linked = || cpu().with("candle", "==0.11.1");
    Scenario::new(
        "narrow-sums",
        "candle adds up half-precision values in half precision, so long sums and softmax go wrong",
        "https://github.com/huggingface/candle/issues/3727",
        claims,
    )
    .reported_on("candle on the CPU", cpu())
    .proven()
    .runs_on(Stack::on(&[Backend::CandleCpu, Backend::CandleMetal, Backend::CandleCuda]), HALF)
    .expect(
        Expectation::fails(linked(), "a fix is proposed in https://github.com/huggingface/candle/pull/3717")
            .claims(&["softmax", "sum"]),
    )
    .expect(
        Expectation::fails(linked(), "the gemm crate's f16 kernel for one row does the same")
            .claims(&["one-row"])
            .dtypes(&[DType::F16]),
    )
}

fn claims(Setting { dtype, .. }: Setting) -> Vec<Claim> {
    let claim = |name, op: Op, fill: Fill, shapes: &[[usize; 2]]| {
        let (stored, wide) = (&["a", "b"][..shapes.len()], &["wide_a", "wide_b"][..shapes.len()]);
        let program = |dtype, computed| {
            Program::build(dtype, |p| {
                stored.iter().zip(shapes).for_each(|(name, shape)| _ = p.input(name, shape, fill));
                p.bench("op", 0.04, |p| {
                    stored
                        .iter()
                        .zip(wide)
                        .for_each(|(name, wide)| _ = p.op(wide, Op::Cast { dtype: computed }, &[name]));
                    p.op("wide", op.clone(), wide).op("out", Op::Cast { dtype }, &["wide"]);
                });
                p.inspect("wide").read("out");
            })
        };
        Claim::new(
            name,
            "a sum of 4,096 terms loses the later ones",
            Case::new("plain", program(dtype, dtype)),
        )
        .symptoms([Outcome::Wrong])
        .control(Case::new("f32", program(DType::F32, DType::F32)))
        .workarounds([Case::new("compute-in-f32", program(dtype, DType::F32))
            .proof(Proof::inspected("wide", "f32"))
            .advice("Cast the inputs to f32, and the result back")])
    };
    vec![
        claim("softmax", Op::Softmax, Fill::normal(0.1), &[[8, 4096]]),
        claim("sum", Op::SUM, Fill::ONES, &[[8, 4096]]),
        claim("one-row-matmul", Op::Matmul, Fill::ONES, &[[1, 4096], [4096, 64]]),
    ]
}
