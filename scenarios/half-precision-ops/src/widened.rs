//! `layer_norm` and `lerp`, whose workaround is to compute in f32.

use faultline_scenario::program::{Builder, DType, Fill, Form, Op, Program};
use faultline_scenario::{Case, Claim, Proof, Setting};

use crate::{SYMPTOMS, time_and_check};

/// The text encoder's hidden states in Stable Diffusion 1.
const STATES: &[usize] = &[2, 77, 768];

pub fn claims(setting: Setting) -> Vec<Claim> {
    let norm = |weight, bias| Op::LayerNorm { eps: 1e-5, weight, bias };
    let (scalar, tensor) = (Op::Lerp { weight: Some(0.3) }, Op::Lerp { weight: None });
    let works: [(_, _, &[&str], _); 7] = [
        ("layer-norm-affine", norm(true, true), &["x", "weight", "bias"], Form::Function),
        ("layer-norm-weight", norm(true, false), &["x", "weight"], Form::Function),
        ("layer-norm-plain", norm(false, false), &["x"], Form::Function),
        ("lerp-scalar", scalar.clone(), &["x", "end"], Form::Function),
        ("lerp-tensor", tensor.clone(), &["x", "end", "share"], Form::Function),
        ("lerp-method", scalar, &["x", "end"], Form::Method),
        ("lerp-out", tensor, &["x", "end", "share"], Form::Out),
    ];
    works.into_iter().map(|(name, op, args, form)| claim(setting.dtype, name, &op, args, form)).collect()
}

fn claim(dtype: DType, name: &str, op: &Op, args: &[&str], form: Form) -> Claim {
    let plain = |dtype| {
        Program::build(dtype, |p| {
            time_and_check(inputs(p, args), |p| _ = target(p, form).call("out", op.clone(), args, form))
        })
    };
    let widened = Program::build(dtype, |p| {
        time_and_check(inputs(p, args), |p| {
            let wide: Vec<String> = args.iter().map(|arg| format!("wide_{arg}")).collect();
            args.iter()
                .zip(&wide)
                .for_each(|(arg, wide)| _ = p.op(wide, Op::Cast { dtype: DType::F32 }, &[arg]));
            let wide: Vec<&str> = wide.iter().map(String::as_str).collect();
            p.call("wide", op.clone(), &wide, if form == Form::Out { Form::Function } else { form });
            // With `out=`, the caller's own tensor has to get the result.
            match form {
                Form::Out => target(p, form).op("narrow", Op::Cast { dtype }, &["wide"]).call(
                    "out",
                    Op::Copy,
                    &["narrow"],
                    Form::Out,
                ),
                _ => p.op("out", Op::Cast { dtype }, &["wide"]),
            };
        });
        p.inspect("wide");
    });
    let workaround = Case::new(&format!("{}-in-f32", op.name().replace('_', "-")), widened)
        .proof(Proof::inspected("wide", "f32"))
        .advice(&format!("Cast the inputs of {} to f32, and its result back", op.name()));
    Claim::new(name, &format!("{} goes wrong", op.name()), Case::new("plain", plain(dtype)))
        .symptoms(SYMPTOMS)
        .control(Case::new("f32", plain(DType::F32)))
        .workarounds((dtype != DType::F32).then_some(workaround))
}

fn inputs<'a>(p: &'a mut Builder, args: &[&str]) -> &'a mut Builder {
    for &name in args {
        match name {
            "weight" => p.input(name, &STATES[2..], Fill::Normal { mean: 1.0, std: 0.2 }),
            "bias" => p.input(name, &STATES[2..], Fill::normal(0.2)),
            "share" => p.input(name, STATES, Fill::Uniform { low: 0.0, high: 1.0 }),
            _ => p.input(name, STATES, Fill::normal(1.0)),
        };
    }
    p
}

/// For `out=`, a tensor of NaN, so that an element that is not written shows.
fn target(p: &mut Builder, form: Form) -> &mut Builder {
    if form == Form::Out { p.input("out", STATES, Fill::Nan) } else { p }
}
