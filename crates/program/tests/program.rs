use faultline_program::{Builder, DType, Fill, Form, Layout, Mark, Op, Program, Step, View, mix};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn refusal(write: impl FnOnce(&mut Builder)) -> String {
    let program = Program::build(DType::F32, |p| write(p.input("x", &[2, 3], Fill::ONES)));
    program.check().unwrap_err().to_string()
}

#[test]
fn a_bad_step_is_refused_with_its_cause() {
    assert_eq!(refusal(|p| _ = p.op("y", Op::Silu, &["z"])), "`y = silu(z)`: there is no tensor `z` here");
    assert!(refusal(|p| _ = p.op("y", Op::Matmul, &["x", "x"])).contains("cannot take the shapes"));
    assert!(refusal(|p| _ = p.op("y", Op::Add, &["x"])).contains("takes 2 tensors"));
    assert!(refusal(|p| _ = p.free(&["x"]).read("x")).contains("no tensor `x`"));
    assert!(refusal(|p| _ = p.view("y", "x", View::narrow(1, 2, 2))).contains("not in dimension 1"));
    assert!(refusal(|p| _ = p.input("y", &[usize::MAX, 2], Fill::ONES)).contains("past the limit"));
}

#[test]
fn a_loop_whose_passes_differ_is_refused() {
    assert!(refusal(|p| _ = p.repeat(2, |p| _ = p.op("x", Op::Silu, &["x"]))).contains("carries `x`"));
    let through_a_view = |p: &mut Builder| {
        _ = p.view("v", "x", View::narrow(0, 0, 1)).call("v", Op::Add, &["v", "v"], Form::InPlace)
    };
    assert!(refusal(|p| _ = p.repeat(2, through_a_view)).contains("overwrites `v`"));
}

#[test]
fn a_view_keeps_its_storage_in_the_estimate() {
    let program = Program::build(DType::F16, |p| {
        p.input("a", &[1000], Fill::ONES).view("v", "a", View::narrow(0, 0, 1)).free(&["a"]);
        p.input("b", &[500], Fill::ONES).free(&["v", "b"]).input("c", &[1200], Fill::ONES);
    });
    assert_eq!(program.check().unwrap().least, 3000);
}

#[test]
fn seeded_inputs_are_fixed_for_ever() {
    // The first output of the published SplitMix64 reference for seed 1234567.
    assert_eq!(mix(1_234_567, 0), 6_457_827_717_110_365_317);
    let program =
        Program::build(DType::F32, |p| _ = p.input("x", &[20_000], Fill::Normal { mean: 3.0, std: 2.0 }));
    let values: Vec<f32> = program.streams(1)["x"].values().collect();
    let mean = values.iter().sum::<f32>() / 20_000.0;
    let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / 20_000.0;
    assert!((mean - 3.0).abs() < 0.05 && (variance - 4.0).abs() < 0.15, "{mean} {variance}");
    assert_eq!(program.streams(1), program.streams(1));
    assert_ne!(program.streams(1), program.streams(2));
}

#[test]
fn live_inputs_are_read_back() {
    let program = Program::build(DType::F32, |p| {
        p.input("kept", &[1], Fill::ONES).input("gone", &[1], Fill::ONES).free(&["gone"]).sample(Mark::Freed);
    });
    assert_eq!(program.with_input_checks().steps[4..], [Step::Read { name: "kept".into() }]);
}

#[test]
fn sliced_attention_lowers_to_valid_framework_calls() {
    let program = Program::build(DType::F16, |p| {
        p.input("q", &[3, 8, 4], Fill::ONES).repeat(2, |p| {
            p.op("o", Op::BmmAttention { slice: Some(2) }, &["q", "q", "q"]).read("o");
        });
    });
    let lowered = program.lower().unwrap();
    lowered.check().unwrap();
    let softmaxes =
        lowered.flatten().filter(|step| matches!(step, Step::Call(call) if call.op == Op::Softmax));
    assert_eq!(softmaxes.count(), 2);
    assert_eq!(lowered.describe(&[1, 0]).unwrap(), "step 2.1 (o = input [3, 8, 4] f16)");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_permuted_slice_visits_the_elements_that_indexing_does(a in 1..5_usize, b in 1..9_usize, start in 0..8_usize, step in 1..4_usize) {
        prop_assume!(start < b && step <= b);
        let len = (b - start).div_ceil(step);
        let layout = Layout::contiguous(&[a, b]).view(&View::Slice { dim: 1, start, len, step }).unwrap();
        let layout = layout.view(&View::permute(&[1, 0])).unwrap();
        let expected: Vec<usize> = (start..b).step_by(step).flat_map(|j| (0..a).map(move |i| i * b + j)).collect();
        prop_assert_eq!(layout.positions().collect::<Vec<_>>(), expected);
    }
}
