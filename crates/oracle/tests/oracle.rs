use faultline_oracle::{Expected, expect};
use faultline_program::{Builder, DType, Fill, Form, HostTensor, Op, Program, View};
use faultline_record::{Band, Damage, Pattern};

fn expected(dtype: DType, write: impl FnOnce(&mut Builder)) -> Vec<Expected> {
    let program = Program::build(dtype, write);
    program.check().unwrap();
    expect(&program, &program.streams(7))
}

const TOKENS: usize = 256;

fn attention(dtype: DType, op: Op) -> Expected {
    let shape: &[usize] = if op == Op::Sdpa { &[1, 3, TOKENS, 64] } else { &[3, TOKENS, 64] };
    let write = |p: &mut Builder| {
        for name in ["q", "k", "v"] {
            p.input(name, shape, Fill::normal(1.0));
        }
        p.op("out", op, &["q", "k", "v"]).read("out");
    };
    expected(dtype, write).remove(0)
}

fn plant(expected: &Expected, fault: impl Fn(usize, f32) -> f32) -> Option<Damage> {
    let honest = expected.honest();
    let values = honest.values().enumerate().map(|(at, value)| fault(at, value));
    expected.compare(&HostTensor::from_values(honest.dtype, honest.shape.clone(), values)).damage
}

#[test]
fn kernels_give_values_worked_out_by_hand() {
    let outputs = expected(DType::F32, |p| {
        p.input("ones", &[1, 1, 3, 3], Fill::ONES)
            .op("conv", Op::Conv2d { padding: 1, stride: 1 }, &["ones", "ones"])
            .read("conv");
        p.op("sum", Op::SUM, &["conv"]).read("sum").op("soft", Op::Softmax, &["ones"]).read("soft");
        p.op("square", Op::Matmul, &["conv", "conv"]).read("square");
        p.op("norm", Op::LayerNorm { eps: 0.0, weight: false, bias: false }, &["sum"]).read("norm");
    });
    assert_eq!(outputs[0].truth(), [4.0, 6.0, 4.0, 6.0, 9.0, 6.0, 4.0, 6.0, 4.0]);
    assert_eq!(outputs[1].truth(), [14.0, 21.0, 14.0]);
    assert_eq!(outputs[2].truth(), [1.0 / 3.0; 9]);
    assert_eq!(outputs[3].truth()[..3], [68.0, 102.0, 68.0]);
    assert!((outputs[4].truth()[1] - 2.0_f64.sqrt()).abs() < 1e-12);
}

#[test]
fn composite_attention_equals_the_calls_that_workers_get() {
    let program = Program::build(DType::Bf16, |p| {
        p.input("q", &[3, 70, 16], Fill::normal(1.0)).input("k", &[3, 50, 16], Fill::normal(1.0));
        p.op("out", Op::BmmAttention { slice: Some(2) }, &["q", "k", "k"]).read("out");
    });
    let streams = program.streams(1);
    assert_eq!(
        expect(&program, &streams)[0].honest(),
        expect(&program.lower().unwrap(), &streams)[0].honest()
    );
}

#[test]
fn bands_at_ten_percent_are_located_to_the_row() {
    for dtype in DType::FLOATS {
        for (op, head) in [(Op::Sdpa, vec![0, 1]), (Op::BmmAttention { slice: None }, vec![1])] {
            let expected = attention(dtype, op);
            assert_eq!(plant(&expected, |_, value| value), None);
            for rows in [8, 64] {
                let band = TOKENS + 37..TOKENS + 37 + rows;
                let damage =
                    plant(&expected, |at, value| if band.contains(&(at / 64)) { value * 1.1 } else { value })
                        .unwrap();
                assert_eq!(damage.pattern, Pattern::Bands);
                assert_eq!(
                    damage.bands,
                    [Band { head: head.clone(), first_row: 37, last_row: 36 + rows }],
                    "{dtype}"
                );
            }
        }
    }
}

#[test]
fn one_nan_is_told_from_corruption() {
    let damage =
        plant(&attention(DType::F16, Op::Sdpa), |at, value| if at == 700 { f32::NAN } else { value })
            .unwrap();
    assert_eq!(damage.to_string(), "1 NaN or infinite in `out`: row 10 of head [0, 0]");
}

#[test]
fn a_tile_or_an_element_does_not_hide_in_a_long_row() {
    let expected = expected(DType::Bf16, |p| {
        _ = p.input("x", &[64, 4096], Fill::normal(1.0)).op("y", Op::Add, &["x", "x"]).read("y")
    })
    .remove(0);
    let in_tile = |at: usize| (16..32).contains(&(at / 4096)) && at % 4096 < 16;
    let damage = plant(&expected, |at, value| if in_tile(at) { value * 1.025 } else { value }).unwrap();
    assert_eq!(damage.bands, [Band { head: vec![], first_row: 16, last_row: 31 }]);
    assert_eq!(
        plant(&expected, |at, value| if at == 5 { value + 0.25 } else { value }).unwrap().wrong_rows,
        1
    );
}

#[test]
fn a_sum_kept_in_the_narrow_type_is_wrong() {
    let expected =
        expected(DType::F16, |p| _ = p.input("x", &[4096], Fill::ONES).op("y", Op::SUM, &["x"]).read("y"))
            .remove(0);
    assert_eq!(expected.truth(), [4096.0]);
    assert_eq!(plant(&expected, |_, _| 2048.0).unwrap().worst_error, Some(0.5));
}

#[test]
fn a_write_beside_the_output_is_a_changed_input() {
    let expected = expected(DType::F32, |p| {
        p.input("buffer", &[3, 4], Fill::ONES).input("x", &[1, 4], Fill::normal(1.0)).view(
            "out",
            "buffer",
            View::narrow(0, 1, 1),
        );
        p.call("out", Op::Add, &["x", "x"], Form::Out).read("buffer");
    });
    let damage = plant(&expected[0], |at, value| if at == 8 { value.next_up() } else { value }).unwrap();
    assert_eq!(damage.to_string(), "input `buffer` was changed: row 2");
}

#[test]
fn beta_zero_ignores_nan_and_beta_one_keeps_it() {
    for (beta, finite) in [(0.0, true), (1.0, false)] {
        let expected = expected(DType::F32, |p| {
            p.input("c", &[1, 2, 2], Fill::Nan).input("a", &[1, 2, 2], Fill::ONES);
            p.call("c", Op::Baddbmm { beta, alpha: 1.0 }, &["c", "a", "a"], Form::InPlace).read("c");
        });
        assert_eq!(plant(&expected[0], |_, _| 2.0).is_none(), finite);
        assert_eq!(plant(&expected[0], |_, _| f32::NAN).is_none(), !finite);
    }
}

#[test]
fn another_shape_is_malformed() {
    let expected = expected(DType::F32, |p| _ = p.input("x", &[2, 2], Fill::ONES).read("x"));
    let flat = HostTensor::from_values(DType::F32, vec![4], [1.0; 4]);
    assert_eq!(expected[0].compare(&flat).damage.unwrap().pattern, Pattern::Malformed);
}

#[test]
fn a_whole_models_errors_may_gather_elsewhere_but_not_grow() {
    let with = |spike: usize, size: f32| {
        let value = |at: usize| 1.0 + if at == spike { size } else { [1e-4, -1e-4][at % 2] };
        faultline_program::HostTensor::from_values(DType::F32, vec![1, 4096], (0..4096).map(value))
    };
    let truth = faultline_program::HostTensor::from_values(DType::F32, vec![1, 4096], [1.0; 4096]);
    let op = faultline_oracle::Expected::from_reference("y", &truth, &with(7, 3e-3)).unwrap();
    let wrong =
        |expected: &faultline_oracle::Expected, size| expected.compare(&with(900, size)).damage.is_some();
    let model = op.clone().of_whole_model();
    assert_eq!([wrong(&op, 4e-3), wrong(&model, 4e-3), wrong(&model, 2e-2)], [true, false, true]);
}

#[test]
fn a_small_result_is_not_held_to_an_honest_run_that_was_lucky() {
    let dot = Program::build(DType::F32, |p| {
        p.input("a", &[64], Fill::normal(1.0)).input("b", &[64], Fill::normal(1.0));
        p.op("y", Op::Dot, &["a", "b"]).read("y");
    });
    for seed in 0..3000 {
        let streams = dot.streams(seed);
        let products: Vec<f32> =
            streams["a"].values().zip(streams["b"].values()).map(|(a, b)| a * b).collect();
        let expected = faultline_oracle::expect(&dot, &streams).remove(0);
        let wrong = |sum: f32| {
            expected
                .compare(&faultline_program::HostTensor::from_values(DType::F32, Vec::new(), [sum]))
                .damage
                .is_some()
        };
        let backwards = products.iter().rev().sum();
        assert!(!wrong(backwards) && wrong(backwards + 1e-3), "{seed}");
    }
}
