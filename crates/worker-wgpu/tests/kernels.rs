//! Every kernel against the oracle, on the most capable adapter of this machine.

use std::collections::HashMap;

use faultline_program::{Builder, DType, Fill, Form, Op, Program, Step, View};
use faultline_protocol::Failure;
use faultline_record::{Backend, Framework};
use faultline_worker::Engine;
use faultline_worker_wgpu::Gpu;

const NORMAL: Fill = Fill::normal(1.0);

fn open() -> Gpu {
    let backends = Backend::ALL.iter().filter(|backend| backend.framework() == Framework::Wgpu);
    backends.copied().find_map(|backend| Gpu::new(backend, None, |_, _| {}).ok()).expect("an adapter")
}

fn check(gpu: &mut Gpu, write: impl Fn(&mut Builder)) {
    for dtype in gpu.describe().dtypes {
        let program = Program::build(dtype, &write).with_input_checks();
        program.check().unwrap();
        let streams = program.streams(3);
        let mut expected = faultline_oracle::expect(&program, &streams).into_iter();
        let mut tensors = HashMap::new();
        for step in &program.steps {
            let made = match step {
                Step::Input(input) => match input.fill.constant() {
                    Some(value) => gpu.full(dtype, &input.shape, Some(value)),
                    None => gpu.upload(dtype, &input.shape, &streams[&input.stream].bytes),
                },
                Step::View { of, view, .. } => gpu.view(&tensors[of], view),
                Step::Call(call) => {
                    let args: Vec<_> = call.args.iter().map(|name| &tensors[name]).collect();
                    gpu.call(call, &args, call.form.overwrites().then(|| &tensors[&call.out]))
                }
                Step::Read { name } => {
                    let damage =
                        expected.next().unwrap().compare(&gpu.download(&tensors[name]).unwrap()).damage;
                    assert_eq!(damage.map(|damage| damage.to_string()), None, "{dtype} {:?}", gpu.tuning);
                    continue;
                }
                _ => unreachable!(),
            };
            let made = made.unwrap();
            tensors.extend(step.binds().map(|name| (name, made)));
        }
    }
}

/// With the tiled and the naive kernels, whole and split into many dispatches.
fn check_every_tuning(write: impl Fn(&mut Builder)) {
    let mut gpu = open();
    let whole = gpu.tuning;
    for (tiled, split) in [(true, false), (true, true), (false, false), (false, true)] {
        gpu.tuning = whole;
        gpu.tuning.tiled = tiled;
        if split {
            (gpu.tuning.work_per_dispatch, gpu.tuning.terms_per_dispatch) = (20_000, 50);
        }
        check(&mut gpu, &write);
    }
}

#[test]
fn elementwise_kernels_follow_any_layout() {
    check(&mut open(), |p| {
        p.input("x", &[5, 7, 9], NORMAL).input("row", &[5], NORMAL).input("room", &[9, 15, 5], Fill::Nan);
        p.view("t", "x", View::permute(&[2, 1, 0])).view(
            "out",
            "room",
            View::Slice { dim: 1, start: 1, len: 7, step: 2 },
        );
        p.call("out", Op::Add, &["t", "row"], Form::Out).read("room");
        p.call("out", Op::Mul, &["out", "t"], Form::InPlace).read("room");
        p.op("y", Op::Silu, &["t"])
            .read("y")
            .op("z", Op::Lerp { weight: None }, &["t", "y", "row"])
            .read("z");
        p.op("c", Op::Contiguous, &["t"]).read("c").op("w", Op::Cast { dtype: DType::F32 }, &["t"]).read("w");
    });
}

#[test]
fn row_kernels_take_short_long_and_strided_rows() {
    let mut gpu = open();
    for width in [5, 64, 1001, 70_000] {
        check(&mut gpu, |p| {
            p.input("columns", &[width, 3], NORMAL).view("x", "columns", View::permute(&[1, 0])).input(
                "w",
                &[width],
                NORMAL,
            );
            p.op("soft", Op::Softmax, &["x"]).read("soft").op("sum", Op::SUM, &["soft"]).read("sum");
            p.op("plain", Op::LayerNorm { eps: 1e-5, weight: false, bias: false }, &["x"]).read("plain");
            p.op("affine", Op::LayerNorm { eps: 1e-5, weight: true, bias: true }, &["x", "w", "w"])
                .read("affine");
        });
    }
}

#[test]
fn products_are_right_at_and_beside_the_tile_size() {
    for (rows, inner, columns) in [(64, 64, 64), (65, 131, 63), (1, 17, 200)] {
        check_every_tuning(|p| {
            p.input("a", &[2, rows, inner], NORMAL).input("bt", &[2, columns, inner], NORMAL).view(
                "b",
                "bt",
                View::permute(&[0, 2, 1]),
            );
            p.op("c", Op::Matmul, &["a", "b"]).read("c");
            p.op("added", Op::Baddbmm { beta: 0.5, alpha: 2.0 }, &["c", "a", "b"]).read("added");
            p.input("stale", &[2, rows, columns], Fill::Nan);
            p.call("stale", Op::Baddbmm { beta: 0.0, alpha: 1.0 }, &["stale", "a", "b"], Form::InPlace)
                .read("stale");
        });
    }
}

#[test]
fn sums_and_launches_past_the_adapters_limits_are_split() {
    check(&mut open(), |p| {
        p.input("a", &[12, 70_000], NORMAL).view("b", "a", View::permute(&[1, 0])).op(
            "a",
            Op::Scale { factor: 0.01 },
            &["a"],
        );
        p.op("long", Op::Matmul, &["a", "b"]).read("long");
        p.input("rows", &[66_000, 2], NORMAL).op("many", Op::SUM, &["rows"]).read("many");
    });
}

#[test]
fn attention_is_right_for_ragged_sizes() {
    for (queries, keys, dim) in [(64, 128, 64), (70, 77, 40), (3, 200, 130)] {
        check_every_tuning(|p| {
            p.input("q", &[2, 2, queries, dim], Fill::normal(2.0))
                .input("k", &[2, 2, keys, dim], NORMAL)
                .input("v", &[2, 2, keys, dim], NORMAL);
            p.op("out", Op::Sdpa, &["q", "k", "v"]).read("out");
        });
    }
}

#[test]
fn convolution_pads_with_zeros() {
    check(&mut open(), |p| {
        p.input("x", &[2, 3, 9, 11], NORMAL)
            .input("w", &[4, 3, 3, 2], NORMAL)
            .op("y", Op::Conv2d { padding: 1, stride: 1 }, &["x", "w"])
            .read("y");
    });
}

#[test]
fn what_the_adapter_cannot_hold_is_refused_as_such() {
    let mut gpu = open();
    assert!(matches!(gpu.full(DType::F32, &[1 << 31], None), Err(Failure::TooLarge(_))));
    assert!(matches!(gpu.full(DType::Bf16, &[1], None), Err(Failure::Unsupported(_))));
}
