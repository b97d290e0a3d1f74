//! Overflow, NaN, long sums, and comparisons that could not have failed.

use faultline_oracle::{Expected, expect};
use faultline_program::{Builder, DType, Fill, HostTensor, Op, Program};

#[derive(Debug, PartialEq)]
enum Answer {
    Right,
    Wrong,
    NotChecked,
}
use Answer::*;

fn expected(dtype: DType, write: impl FnOnce(&mut Builder)) -> Expected {
    let program = Program::build(dtype, write);
    program.check().unwrap();
    expect(&program, &program.streams(7)).remove(0)
}

fn of_constant(dtype: DType, op: Op, shape: &[usize], value: f64) -> Expected {
    expected(dtype, |p| _ = p.input("x", shape, Fill::Constant { value }).op("y", op, &["x"]).read("y"))
}

/// For a result that has `value` everywhere.
fn answer(expected: &Expected, value: f64) -> Answer {
    let values = vec![value; expected.truth().len()];
    let judged =
        expected.compare(&HostTensor::from_f64(expected.honest().dtype, expected.shape().into(), values));
    match (&judged.damage, judged.mostly_unchecked()) {
        (Some(_), _) => Wrong,
        (_, Some(_)) => NotChecked,
        _ => Right,
    }
}

fn norm() -> Op {
    Op::Norm { ord: 2.0, dims: Vec::new() }
}

#[test]
fn infinity_is_right_only_where_the_true_value_does_not_fit() {
    let fits = of_constant(DType::F32, norm(), &[2], 3e25);
    assert_eq!([f64::INFINITY, 0.0, 3e25 * 2_f64.sqrt()].map(|y| answer(&fits, y)), [Wrong, Wrong, Right]);
    let past = of_constant(DType::F16, Op::SUM, &[4], 6e4);
    assert_eq!([f64::INFINITY, 65504.0, f64::NAN].map(|y| answer(&past, y)), [Right, Wrong, Wrong]);
}

#[test]
fn an_underflow_inside_an_op_excuses_no_zero() {
    let tiny = of_constant(DType::F32, norm(), &[2], 3e-30);
    assert_eq!([0.0, 3e-30 * 2_f64.sqrt()].map(|y| answer(&tiny, y)), [Wrong, Right]);
}

#[test]
fn an_overflow_inside_one_op_excuses_no_later_one() {
    let unit = expected(DType::F32, |p| {
        p.input("x", &[2], Fill::Constant { value: 3e25 }).op("n", norm(), &["x"]);
        p.op("y", Op::Div, &["x", "n"]).read("y");
    });
    assert_eq!([0.0, 0.5_f64.sqrt()].map(|y| answer(&unit, y)), [Wrong, Right]);
}

#[test]
fn a_long_sum_may_drift_but_not_by_half_a_percent() {
    let long = of_constant(DType::F32, Op::SUM, &[1 << 21], 0.1);
    let truth = long.truth()[0];
    assert_eq!([0.995, 0.9999].map(|share| answer(&long, share * truth)), [Wrong, Right]);
}

#[test]
fn a_fully_masked_row_is_a_convention_and_a_nan_that_goes_in_is_not() {
    let attend = |query, mask| {
        expected(DType::F32, |p| {
            p.input("q", &[1, 1, 8, 8], query).input("k", &[1, 1, 8, 8], Fill::normal(1.0)).input(
                "m",
                &[8, 8],
                mask,
            );
            p.op("y", Op::MaskedSdpa, &["q", "k", "k", "m"]).read("y");
        })
    };
    let masked = attend(Fill::normal(1.0), Fill::Infinite { negative: true });
    assert_eq!([0.0, f64::NAN, 0.3].map(|y| answer(&masked, y)), [Right, Right, NotChecked]);
    let poisoned = attend(Fill::Nan, Fill::Constant { value: 0.0 });
    assert_eq!([0.0, f64::NAN].map(|y| answer(&poisoned, y)), [Wrong, Right]);
}

#[test]
fn a_normalised_constant_is_near_zero() {
    let level =
        of_constant(DType::F32, Op::LayerNorm { eps: 1e-5, weight: false, bias: false }, &[8, 1000], 0.1);
    assert_eq!([0.0, 9e-7, 0.1].map(|y| answer(&level, y)), [Right, Right, Wrong]);
}

#[test]
fn a_comparison_that_could_not_fail_checks_nothing() {
    let all = |dtype, value| HostTensor::from_f64(dtype, vec![64], [value; 64]);
    let given = |truth: HostTensor, honest| {
        Expected::given("y", DType::F32, &truth, Some(&all(DType::F32, honest))).unwrap()
    };
    assert_eq!(answer(&given(all(DType::F64, 1.0), f64::NAN), 1000.0), NotChecked);
    assert_eq!([1.5, 100.0].map(|y| answer(&given(all(DType::F64, 1.0), 1.5), y)), [NotChecked, Wrong]);
    assert_eq!([1.0, 1.5].map(|y| answer(&given(all(DType::F16, 1.0), 1.0), y)), [NotChecked, Wrong]);
}

#[test]
fn integers_that_are_one_float_still_differ() {
    for large in [1_i64 << 24, 1 << 60] {
        let [truth, next] = [large, large + 1].map(|value| HostTensor {
            dtype: DType::I64,
            shape: vec![1],
            bytes: value.to_le_bytes().into(),
        });
        let expected = Expected::given("n", DType::I64, &truth, None).unwrap();
        assert!(expected.compare(&next).damage.is_some() && expected.compare(&truth).damage.is_none());
    }
}

#[test]
fn a_root_of_minus_infinity_may_follow_ieee_754() {
    let root = expected(DType::F32, |p| {
        p.input("x", &[4], Fill::Infinite { negative: true });
        p.op("y", Op::Pow { exponent: 0.5 }, &["x"]).read("y");
    });
    assert_eq!([f64::NAN, f64::INFINITY].map(|y| answer(&root, y)), [Right, NotChecked]);
}
