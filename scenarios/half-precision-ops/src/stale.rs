//! `baddbmm` with `beta=0` has to ignore its buffer. The workaround is to zero that buffer.

use faultline_scenario::program::{Builder, Fill, Form, Op, Program};
use faultline_scenario::{Case, Claim, Proof, Setting};

use crate::SYMPTOMS;

pub fn claims(setting: Setting) -> Vec<Claim> {
    // The sizes are batch, rows, inner and columns. The last is how diffusers gets attention scores.
    let works = [
        ("baddbmm-in-place", Form::InPlace, [2, 4, 4, 4]),
        ("baddbmm-out", Form::Out, [2, 4, 4, 4]),
        ("baddbmm-scores", Form::Function, [2, 256, 40, 77]),
    ];
    let claim = |(name, form, [batch, rows, inner, columns]): (&str, Form, [usize; 4])| {
        let multiply = |p: &mut Builder| {
            let input = if form == Form::Out { "ignored" } else { "buffer" };
            let out = if form.overwrites() { "buffer" } else { "out" };
            p.call(out, Op::Baddbmm { beta: 0.0, alpha: 0.5 }, &[input, "a", "b"], form);
            out
        };
        // Timed with the buffer that an application would have, and judged with a known one.
        let case = |name, timed: Fill, judged: Fill| {
            let shape = [batch, rows, columns];
            let program = Program::build(setting.dtype, |p| {
                p.input("a", &[batch, rows, inner], Fill::normal(1.0)).input(
                    "b",
                    &[batch, inner, columns],
                    Fill::normal(1.0),
                );
                if form == Form::Out {
                    p.input("ignored", &shape, Fill::ONES);
                }
                p.bench("op", 0.04, |p| _ = multiply(p.input("buffer", &shape, timed)));
                p.input("buffer", &shape, judged).op("before", Op::Copy, &["buffer"]).read("before");
                let out = multiply(p);
                p.read(out);
            });
            Case::new(name, program)
        };
        Claim::new(
            name,
            "baddbmm with beta=0 lets a buffer's old NaN through",
            case("stale-nan", Fill::Empty, Fill::Nan),
        )
        .symptoms(SYMPTOMS)
        .control(case("finite-buffer", Fill::Empty, Fill::normal(1.0)))
        .workarounds([case("zeros-for-empty", Fill::ZEROS, Fill::ZEROS)
            .proof(Proof::Read("before".into()))
            .advice("Give baddbmm a tensor from `torch.zeros`, not from `torch.empty`")])
    };
    works.map(claim).into()
}
