//! The shrinker on a case that is not a sweep's: a program, from which steps are dropped.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use faultline_program::{DType, Fill, Op, Program, Step};
use faultline_shrink::{Problem, Runs, Seeds, shrink};

fn has(program: &Program, op: Op) -> bool {
    program.steps.iter().any(|step| matches!(step, Step::Call(call) if call.op == op))
}

/// A backend whose `exp` is wrong: with any seed if there is a `sin`, and otherwise with the first.
/// Without a `cos` it crashes, which is another fault.
struct Planted;

impl Problem for Planted {
    type Case = Program;
    type Edit = Step;
    type Failure = &'static str;
    type Error = Infallible;

    fn edits(&self, case: &Program) -> Vec<Step> {
        case.steps.iter().rev().cloned().collect()
    }

    fn apply(&self, dropped: &Step, case: &Program) -> Option<Program> {
        let less = Program { steps: case.steps.iter().filter(|&step| step != dropped).cloned().collect() };
        (less != *case && less.check().is_ok()).then_some(less)
    }

    fn are_rivals(&self, one: &Step, other: &Step) -> bool {
        one == other
    }

    fn run(&mut self, cases: &[Program], seeds: Seeds) -> Result<Vec<Runs<&'static str>>, Infallible> {
        let run = |case: &Program, seed| match has(case, Op::Cos) {
            true => (has(case, Op::Exp) && (seed == 0 || has(case, Op::Sin))).then_some("wrong"),
            false => Some("crash"),
        };
        let count = if seeds == Seeds::Own { 1 } else { 3 };
        Ok(cases.iter().map(|case| (0..count).map(|seed| run(case, seed)).collect()).collect())
    }
}

fn calling(ops: &[Op]) -> Program {
    Program::build(DType::F32, |p| {
        p.input("x", &[4], Fill::ONES);
        ops.iter().for_each(|op| _ = p.op(op.name(), op.clone(), &["x"]));
    })
}

#[test]
fn what_stays_is_what_the_same_fault_needs_with_as_many_seeds() {
    use Op::*;
    let later = Instant::now() + Duration::from_secs(3600);
    for (found, needed, any_seed) in [
        (&[Abs, Sin, Neg, Exp, Cos, Tanh][..], &[Sin, Exp, Cos][..], true),
        (&[Abs, Neg, Exp, Cos, Tanh], &[Exp, Cos], false),
    ] {
        let Ok(shrunk) = shrink(&mut Planted, calling(found), "wrong", later);
        assert_eq!((shrunk.case, shrunk.any_seed, shrunk.cut_short), (calling(needed), any_seed, false));
    }
}

#[test]
fn without_time_the_case_comes_back_marked() {
    let found = calling(&[Op::Abs, Op::Exp, Op::Cos]);
    let Ok(shrunk) = shrink(&mut Planted, found.clone(), "wrong", Instant::now() - Duration::from_millis(1));
    assert_eq!((shrunk.case, shrunk.cut_short), (found, true));
}
