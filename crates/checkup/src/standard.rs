//! The work that is timed, and the work that shows whether memory comes back.

use faultline_program::{Builder, DType, Fill, Mark, Op, Program, View};
use faultline_record::{Case, Returned};

use crate::model_ops::weights;

const NORMAL: Fill = Fill::normal(1.0);
const SECONDS: f64 = 0.4;

#[derive(Debug, Clone)]
pub struct Standard {
    /// In results.
    pub work: &'static str,
    /// In a sentence.
    pub name: &'static str,
    pub size: String,
    pub program: Program,
}

/// On a GPU, attention and matmul are those of SDXL at 1024x1024.
pub fn timed(dtype: DType, is_gpu: bool) -> [Standard; 3] {
    let (qkv, [m, k, n], [channels, side]) = if is_gpu {
        ([2, 10, 4096, 64], [2048, 5120, 1280], [160, 64])
    } else {
        ([1, 2, 1024, 64], [128, 1280, 1280], [64, 16])
    };
    let time = |inputs: &dyn Fn(&mut Builder), work: &dyn Fn(&mut Builder)| {
        Program::build(dtype, |p| {
            inputs(p);
            p.bench("work", SECONDS, work).read("out");
        })
    };
    let attention =
        time(&|p| ["q", "k", "v"].iter().for_each(|name| _ = p.input(name, &qkv, NORMAL)), &|p| {
            p.op("out", Op::Sdpa, &["q", "k", "v"]);
        });
    let matmul = time(&|p| _ = p.input("x", &[m, k], NORMAL).input("w", &[k, n], weights(k)), &|p| {
        p.op("out", Op::Matmul, &["x", "w"]);
    });
    let unet = time(&|p| unet_inputs(p, channels, side), &|p| unet_step(p, channels, side));
    let by = |sizes: &[usize]| sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    [
        Standard { work: "unet-step", name: "a UNet step", size: by(&[channels, side, side]), program: unet },
        Standard { work: "attention", name: "the timed attention", size: by(&qkv), program: attention },
        Standard { work: "matmul", name: "the timed matmul", size: by(&[m, k, n]), program: matmul },
    ]
}

fn unet_inputs(p: &mut Builder, channels: usize, side: usize) {
    p.input("latent", &[1, 4, side, side], NORMAL);
    let wide = 2 * channels;
    let convolutions = [
        ("first", 4, channels),
        ("upper", channels, channels),
        ("down", channels, wide),
        ("lower", wide, wide),
        ("last", wide + channels, 4),
    ];
    for (name, inputs, outputs) in convolutions {
        p.input(name, &[outputs, inputs, 3, 3], weights(9 * inputs));
    }
    ["to_q", "to_k", "to_v"].iter().for_each(|name| _ = p.input(name, &[wide, wide], weights(wide)));
}

/// Two levels with a residual block each, attention in the lower one, and a skip connection.
fn unet_step(p: &mut Builder, channels: usize, side: usize) {
    let conv = |stride| Op::Conv2d { padding: 1, stride };
    let block = |p: &mut Builder, x: &str, weight: &str| {
        p.op("h", Op::GroupNorm { groups: 32, eps: 1e-5 }, &[x]).op("h", Op::Silu, &["h"]);
        p.op("h", conv(1), &["h", weight]).op(x, Op::Add, &[x, "h"]);
    };
    let reshape = |shape: &[usize]| View::Reshape { shape: shape.into() };
    let (wide, tokens) = (2 * channels, side * side / 4);
    block(p.op("skip", conv(1), &["latent", "first"]), "skip", "upper");
    block(p.op("x", conv(2), &["skip", "down"]), "x", "lower");
    p.view("h", "x", reshape(&[wide, tokens])).view("h", "h", View::permute(&[1, 0]));
    p.op("h", Op::Contiguous, &["h"]);
    for name in ["q", "k", "v"] {
        p.op(name, Op::Matmul, &["h", &format!("to_{name}")]);
        p.view(name, name, reshape(&[1, tokens, wide / 64, 64])).view(
            name,
            name,
            View::permute(&[0, 2, 1, 3]),
        );
    }
    p.op("h", Op::Sdpa, &["q", "k", "v"]).view("h", "h", View::permute(&[0, 1, 3, 2]));
    p.op("h", Op::Contiguous, &["h"]).view("h", "h", reshape(&[1, wide, side / 2, side / 2]));
    p.op("x", Op::Add, &["x", "h"]).op("x", Op::Interpolate { size: vec![side, side] }, &["x"]);
    p.op("x", Op::Cat { dim: 1 }, &["x", "skip"]).op("out", conv(1), &["x", "last"]);
}

/// Makes 256 MiB of tensors, drops them, and empties the cache.
pub fn load_and_drop() -> Program {
    let names: Vec<String> = (0..8).map(|index| format!("x{index}")).collect();
    Program::build(DType::F32, |p| {
        // What a device sets up for its first kernel never comes back.
        p.input("first", &[1], Fill::ONES).sample(Mark::Iteration);
        names.iter().for_each(|name| _ = p.input(name, &[32, 1 << 18], Fill::ONES));
        p.sample(Mark::Loaded).free(&names).sample(Mark::Freed).empty_cache();
    })
}

/// `None` where no counter saw the tensors of [`load_and_drop`].
pub fn returned(case: &Case) -> Option<Returned> {
    let (series, counter) = (case.memory.as_ref()?, case.peak_source?);
    let at = |mark| series.points(counter).find(|point| point.0 == mark).map(|point| point.2);
    let held = |mark| Some(at(mark)?.above(at(Mark::Iteration)?));
    let mut returned = Returned::default();
    (returned.loaded_bytes, returned.freed_bytes, returned.emptied_bytes) =
        (held(Mark::Loaded)?, held(Mark::Freed)?, held(Mark::Emptied)?);
    (returned.loaded_bytes >= faultline_record::Bytes::mib(128)).then_some(returned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_work_is_valid_for_every_framework_at_both_sizes() {
        for (dtype, is_gpu) in DType::FLOATS.into_iter().flat_map(|dtype| [(dtype, false), (dtype, true)]) {
            let checks = crate::model_ops::checks(dtype, is_gpu).into_iter().map(|check| check.program);
            for program in checks.chain(timed(dtype, is_gpu).map(|own| own.program)) {
                let checked = program.check().and_then(|_| program.lower()?.check());
                assert!(checked.is_ok() && program.is_portable(), "{checked:?}");
            }
        }
    }
}
