//! Ops on a permuted view, whose workaround is to make it contiguous.

use faultline_scenario::program::{DType, Fill, Op, Program, View};
use faultline_scenario::{Case, Claim, Proof, Setting};

use crate::{SYMPTOMS, time_and_check};

pub fn claims(setting: Setting) -> Vec<Claim> {
    // Channels go last, as they do on the way into a UNet's transformer block.
    let works: [(_, _, &[usize]); 2] =
        [("permute-add", Op::Add, &[2, 256, 64]), ("permute-matmul", Op::Matmul, &[2, 64, 32])];
    let claim = |(name, op, other): (&str, Op, &[usize])| {
        let program = |dtype, contiguous: bool| {
            Program::build(dtype, |p| {
                p.input("x", &[2, 64, 256], Fill::normal(1.0)).input("other", other, Fill::normal(1.0));
                time_and_check(p, |p| {
                    p.view("permuted", "x", View::permute(&[0, 2, 1]));
                    if contiguous {
                        p.op("permuted", Op::Contiguous, &["permuted"]);
                    }
                    p.op("out", op.clone(), &["permuted", "other"]);
                });
                p.inspect("permuted").read("permuted");
            })
        };
        Claim::new(
            name,
            &format!("{} misreads a permuted view", op.name()),
            Case::new("view", program(setting.dtype, false)),
        )
        .symptoms(SYMPTOMS)
        .control(Case::new("f32", program(DType::F32, false)))
        .workarounds([Case::new("contiguous", program(setting.dtype, true))
            .proof(Proof::inspected("permuted", "contiguous"))
            .advice("Call `.contiguous()` on a permuted tensor before you use it")])
    };
    works.map(claim).into()
}
