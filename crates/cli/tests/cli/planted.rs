//! Each planted fault has to be caught, and named.

use faultline_program::DType;
use faultline_record::{Backend, Kinship, Outcome, Profile, Shape, Verdict};
use faultline_scenario::program::Step;
use faultline_scenario::{Setting, Work};

use crate::support::{Desk, Lines, Ran, patched_lab, try_claim};

pub fn planted(desk: &Desk, fault: &str, args: &str) -> std::process::Command {
    desk.planted(fault, &format!("run {args} --backend torch:cpu --format json --seed 7"))
}

pub fn run_planted(fault: &str, args: &str, status: i32) -> Lines {
    Ran::from(planted(&Desk::new(), fault, args).output().unwrap()).exits(status).lines()
}

/// The full profile's claim, with its 14 runs, on two heads of 256 tokens.
fn attention(fault: &str) -> Lines {
    let mut claim = faultline_attention_1024::scenario()
        .claims(Setting::new(Some(DType::Bf16), Profile::Full, Kinship::Analogue))
        .remove(0);
    for case in claim.controls.iter_mut().chain([&mut claim.trigger]) {
        let Work::Program(program) = &mut case.work else { unreachable!() };
        for step in &mut program.steps {
            if let Step::Input(input) = step {
                input.shape = vec![1, 2, (input.shape[2] / 8).max(4), 64];
            }
        }
    }
    let desk = Desk::new();
    let mut runner = patched_lab(&desk, "planted", &format!("PLANTED={fault} PLANTED_TOKENS=512"));
    let target = runner.targets(Backend::TorchCpu).unwrap().unwrap().remove(0);
    try_claim(&mut runner, &target, claim)
}

#[test]
fn faults_in_attention_are_located() {
    for (fault, outcome, words) in [
        (
            "band-8",
            Outcome::Wrong,
            "banded corruption of `out`: rows 203 to 210 of head [0, 1], off by up to 10%, in 14 of 14 runs",
        ),
        ("bands-64", Outcome::Wrong, "rows 64 to 127 of head [0, 1], rows 384 to 447 of head [0, 1], off by"),
        ("nan", Outcome::NonFinite, "1 NaN or infinite in `out`: row 77 of head [0, 1]"),
        ("one-in-five", Outcome::Wrong, "in 3 of 14 runs"),
        ("changed-input", Outcome::Wrong, "input `k` was changed: row 9 of head [0, 0]"),
    ] {
        let lines = attention(fault);
        let trigger = lines.case("sdpa", "1024x1024");
        assert_eq!(
            (lines.cells[0].verdict, trigger.outcome, trigger.its_per_sec),
            (Verdict::Reproduced, outcome, None),
            "{fault}"
        );
        assert!(trigger.detail.contains(words) && trigger.news, "{fault}: {}", trigger.detail);
    }
}

#[test]
fn a_thin_band_at_the_real_token_count_is_news() {
    let lines = run_planted("band-8", "attention-1024/sdpa --dtype bf16", 1);
    assert!(
        lines.cells[0].verdict == Verdict::Reproduced && lines.cells[0].reason.contains("rows 203 to 210"),
        "{:?}",
        lines.cells
    );
}

#[test]
fn a_leak_of_half_a_megabyte_is_measured() {
    let lines = run_planted("leak", "memory-creep --dtype f32", 1);
    for claim in ["fixed-shape", "changing-shapes"] {
        let trigger = lines.case(claim, "generate");
        assert_eq!(
            (trigger.outcome, trigger.growth.as_ref().unwrap().shape),
            (Outcome::Creep, Shape::Leak),
            "{claim}: {}",
            trigger.detail
        );
    }
    let rate = lines.case("fixed-shape", "generate").growth.as_ref().unwrap().bytes_per_iteration.unwrap();
    assert!((400e3..650e3).contains(&rate), "{rate}");
    assert_eq!(lines.case("changing-shapes", "empty-the-cache").workaround.unwrap().cured, Some(false));
}
