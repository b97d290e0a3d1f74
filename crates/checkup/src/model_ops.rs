//! The ops of diffusion and language models, at the sizes of SDXL and Llama 3, the most important first.
//!
//! The sizes that decide what is added up are always the real ones: channels, keys, widths and the vocabulary.
//! The batch is one, attention has few heads, and a device that is no GPU gets only some of the rows.

use faultline_program::{Builder, DType, Fill, Op, Program, Sliding, View};

use crate::check::{Check, Kind};

const NORMAL: Fill = Fill::normal(1.0);
const VOCABULARY: usize = 128_256;

/// As a layer with so many inputs starts, so that its results are about 1 in size.
pub fn weights(inputs: usize) -> Fill {
    Fill::normal((inputs as f64).powf(-0.5))
}

fn unary(p: &mut Builder, op: Op, shape: &[usize], fill: Fill) {
    p.input("x", shape, fill).op("out", op, &["x"]);
}

fn linear(p: &mut Builder, [rows, inputs, outputs]: [usize; 3]) {
    p.input("x", &[rows, inputs], NORMAL).input("w", &[outputs, inputs], weights(inputs));
    p.view("turned", "w", View::permute(&[1, 0])).op("out", Op::Matmul, &["x", "turned"]);
}

/// Of `x`, which has so many channels.
fn convolve(p: &mut Builder, channels: usize, stride: usize) {
    p.input("w", &[channels, channels, 3, 3], weights(9 * channels));
    p.op("out", Op::Conv2d { padding: 1, stride }, &["x", "w"]);
}

/// Models make the heads by a view of each token's channels.
fn heads(p: &mut Builder, count: usize, [queries, keys]: [usize; 2], dim: usize) {
    for (name, tokens) in [("q", queries), ("k", keys), ("v", keys)] {
        let stored = format!("{name}_tokens");
        p.input(&stored, &[1, tokens, count, dim], NORMAL).view(name, &stored, View::permute(&[0, 2, 1, 3]));
    }
}

fn norm(p: &mut Builder, op: Op, [rows, width]: [usize; 2], args: &[&str]) {
    p.input("x", &[rows, width], Fill::Normal { mean: 0.5, std: 2.0 });
    args[1..].iter().for_each(|name| _ = p.input(name, &[width], NORMAL));
    p.op("out", op, args);
}

type Write = fn(&mut Builder, &dyn Fn(usize) -> usize);

/// Each is given a function from the real count of rows to the count that this device gets.
const COMMON: &[(&str, Write)] = &[
    ("matmul", |p, rows| linear(p, [rows(1024), 1280, 1280])),
    ("attention", |p, rows| {
        heads(p, 2, [rows(2048), 4096], 64);
        p.op("out", Op::Sdpa, &["q", "k", "v"]);
    }),
    ("conv2d", |p, rows| convolve(p.input("x", &[1, 320, rows(64), 32], NORMAL), 320, 1)),
    ("softmax", |p, rows| unary(p, Op::Softmax, &[rows(256), 4096], NORMAL)),
    ("group_norm", |p, rows| {
        let fill = Fill::Normal { mean: 0.5, std: 2.0 };
        unary(p, Op::GroupNorm { groups: 8, eps: 1e-5 }, &[1, 80, rows(128), 128], fill);
    }),
    ("layer_norm", |p, rows| {
        norm(p, Op::LayerNorm { eps: 1e-5, weight: true, bias: true }, [rows(1024), 1280], &["x", "w", "b"]);
    }),
    ("attention as matmul and softmax", |p, rows| {
        for (name, tokens) in [("q", rows(1024)), ("k", 4096), ("v", 4096)] {
            p.input(name, &[2, tokens, 64], NORMAL);
        }
        p.op("out", Op::BmmAttention { slice: None }, &["q", "k", "v"]);
    }),
    ("linear with a bias", |p, rows| {
        p.input("x", &[1, rows(1024), 640], NORMAL).input("w", &[640, 640], weights(640));
        p.input("b", &[640], NORMAL).op("out", Op::Linear, &["x", "w", "b"]);
    }),
    ("silu", |p, rows| unary(p, Op::Silu, &[1, 320, rows(32), 32], Fill::normal(3.0))),
    ("gelu", |p, rows| unary(p, Op::Gelu, &[rows(64), 5120], Fill::normal(3.0))),
    ("add and mul", |p, rows| {
        p.input("x", &[1, 320, rows(32), 32], NORMAL).input("by", &[1, 320, 1, 1], NORMAL);
        p.op("sum", Op::Add, &["x", "by"]).read("sum").op("out", Op::Mul, &["x", "by"]);
    }),
    ("causal attention", |p, rows| {
        heads(p, 2, [rows(2048); 2], 128);
        p.op("out", Op::CausalSdpa, &["q", "k", "v"]);
    }),
    ("matmul for one token", |p, _| linear(p, [1, 4096, 512])),
    ("attention to a prompt", |p, rows| {
        heads(p, 10, [rows(1024), 77], 64);
        p.op("out", Op::Sdpa, &["q", "k", "v"]);
    }),
    ("mean", |p, rows| {
        unary(
            p,
            Op::Mean { dims: vec![1] },
            &[rows(256).max(32), 4096],
            Fill::Uniform { low: 0.0, high: 2.0 },
        );
    }),
    ("conv2d with a stride", |p, rows| convolve(p.input("x", &[1, 320, rows(64), 32], NORMAL), 320, 2)),
    ("upsampling", |p, rows| {
        unary(p, Op::Interpolate { size: vec![2 * rows(32), 1024] }, &[1, 8, rows(32), 512], NORMAL);
    }),
    ("embedding", |p, _| {
        let indices = (0..77).map(|token| token * 641 % 49_408).collect();
        unary(p, Op::Embedding { indices }, &[49_408, 8], NORMAL);
    }),
    ("cat of a transposed view", |p, rows| {
        p.input("x", &[1, rows(512), 8, 128], NORMAL).view("new", "x", View::permute(&[0, 2, 1, 3]));
        p.input("old", &[1, 8, 77, 128], NORMAL).op("out", Op::Cat { dim: 2 }, &["old", "new"]);
    }),
];

const RARER: &[(&str, Write)] = &[
    ("attention with a mask", |p, rows| {
        let tokens = rows(1024).max(640);
        heads(p, 1, [tokens; 2], 64);
        p.input("mask", &[tokens; 2], Fill::Window { before: 127, after: 0 });
        p.op("out", Op::MaskedSdpa, &["q", "k", "v", "mask"]);
    }),
    ("rms_norm", |p, rows| norm(p, Op::RmsNorm { eps: 1e-5 }, [rows(256), 4096], &["x", "w"])),
    ("softmax over a vocabulary", |p, _| unary(p, Op::Softmax, &[2, VOCABULARY], Fill::normal(3.0))),
    ("sin and cos of positions", |p, _| {
        p.input("x", &[256, 128], Fill::Uniform { low: 0.0, high: 1000.0 });
        p.op("sin", Op::Sin, &["x"]).read("sin").op("out", Op::Cos, &["x"]);
    }),
    ("conv2d of a whole picture", |p, rows| convolve(p.input("x", &[1, 32, rows(48), 1024], NORMAL), 32, 1)),
    ("conv2d with channels last", |p, rows| {
        p.input("pixels", &[1, rows(32), 32, 320], NORMAL).view("x", "pixels", View::permute(&[0, 3, 1, 2]));
        convolve(p, 320, 1);
    }),
    ("transposed conv2d", |p, rows| {
        p.input("x", &[1, 128, rows(64), 32], NORMAL).input("w", &[128, 64, 4, 4], weights(512));
        p.op(
            "out",
            Op::ConvTranspose2d(Sliding { padding: 1, stride: 2, ..Sliding::default() }),
            &["x", "w"],
        );
    }),
    // As the gradient of a weight is, over a 512x256 picture or over a batch of so many tokens.
    ("matmul with 131,072 terms in each sum", |p, _| {
        p.input("x", &[6, 131_072], NORMAL).input("y", &[131_072, 6], weights(131_072));
        p.op("out", Op::Matmul, &["x", "y"]);
    }),
];

pub fn checks(dtype: DType, is_gpu: bool) -> Vec<Check> {
    let rows = |real: usize| if is_gpu { real } else { real / 16 };
    let check = |kind: Kind| {
        move |(name, write): &(&str, Write)| {
            let program = Program::build(dtype, |p| {
                write(p, &rows);
                p.read("out");
            });
            Check::new(name, kind.clone(), dtype, &program)
        }
    };
    COMMON.iter().map(check(Kind::Common)).chain(RARER.iter().map(check(Kind::Rarer))).collect()
}
