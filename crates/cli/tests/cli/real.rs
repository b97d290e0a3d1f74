//! Real bugs in real releases.

use faultline_record::{Kinship, Outcome, Verdict};

use crate::support::Desk;

#[test]
fn get_backend_is_broken_in_0_31_and_fixed_in_0_32() {
    let run = |version, status| {
        Desk::new()
            .run(&format!(
                "run get-backend --backend torch:cpu --dtype f16 --format json --with accelerate=={version}"
            ))
            .exits(status)
            .lines()
    };
    let broken = run("0.31.0", 0);
    // On a machine with a GPU, accelerate's CPU branch cannot be reached.
    if broken.case("memory-function", "script").detail.contains("accelerate chooses") {
        return assert_ne!(broken.cells[0].verdict, Verdict::Reproduced);
    }
    assert_eq!(
        (broken.cells[0].verdict, broken.cells[0].kinship, &*broken.cells[0].dtype.to_string()),
        (Verdict::Reproduced, Kinship::Original, "any")
    );
    assert_eq!(broken.case("memory-function", "script").detail, "TypeError: 'int' object is not callable");
    assert_eq!(broken.case("clear-device-cache", "script").outcome, Outcome::Unsupported);
    assert_eq!(broken.cases[0].packages["accelerate"], "0.31.0");
    let fixed = run("0.32.0", 0);
    assert!(
        fixed.cells[0].verdict == Verdict::NotReproduced
            && fixed.case("clear-device-cache", "script").outcome == Outcome::Pass,
        "{fixed:?}"
    );
    let other = run("0.26.1", 1);
    assert!(
        other.cells[0].verdict == Verdict::Inconclusive && other.cells[0].reason.contains("IndexError"),
        "{other:?}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn baddbmm_keeps_nan_in_torch_2_0_1_alone() {
    let run = |pin| {
        Desk::new()
            .run(&format!("run half-precision-ops --backend torch:cpu --dtype f32 --format json {pin}"))
            .exits(0)
            .lines()
    };
    let old = run("--with torch==2.0.1");
    let trigger = old.case("baddbmm-in-place", "stale-nan");
    assert_eq!(
        (old.cells[0].verdict, trigger.outcome, trigger.its_per_sec),
        (Verdict::Reproduced, Outcome::NonFinite, None)
    );
    let cure = old.case("baddbmm-out", "zeros-for-empty").workaround.unwrap();
    assert_eq!((cure.needed, cure.took_effect, cure.cured), (Some(true), Some(true), Some(true)));
    assert!(run("").cases.iter().all(|case| case.outcome == Outcome::Pass
        && case.its_per_sec.is_some()
        && case.peak_bytes.is_some()));
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
fn a_second_model_overruns_its_budget_until_the_cache_is_emptied() {
    let desk = Desk::new();
    let ran =
        desk.run("run second-model-oom/out-of-memory --backend torch:cpu --dtype f32 --format json").exits(0);
    let lines = ran.lines();
    assert_eq!((lines.cells[0].verdict, lines.cells[0].kinship), (Verdict::Reproduced, Kinship::Analogue));
    let [control, trigger, cure] =
        ["second-alone", "cache-kept", "empty-the-cache"].map(|name| lines.case("out-of-memory", name));
    assert_eq!(
        trigger.budget_bytes,
        Some(trigger.baseline_bytes.unwrap() + control.peak_growth().unwrap().times(1.5))
    );
    assert!(trigger.outcome == Outcome::Oom && trigger.peak_bytes > trigger.budget_bytes);
    assert_eq!(cure.workaround.map(|cure| (cure.took_effect, cure.cured)), Some((Some(true), Some(true))));
    assert!(cure.timings.len() == 2 && cure.timings.iter().all(|stage| stage.its_per_sec.is_some()));
    assert_eq!(desk.recorded(), [ran.out]);
}

#[test]
fn candles_narrow_sums_are_a_known_bug_and_not_the_arc_bug() {
    let lines = Desk::new()
        .run("run narrow-sums attention-1024/bmm --backend candle:cpu --dtype bf16 --format json")
        .exits(0)
        .lines();
    assert_eq!(
        [lines.cells[0].verdict, lines.cells[1].verdict],
        [Verdict::Reproduced, Verdict::Inconclusive]
    );
    assert!(
        lines.cells[1].reason.contains("`1080x1080` fails too")
            && lines.cells[1].reason.contains("narrow-sums")
    );
}
