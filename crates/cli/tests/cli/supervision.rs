//! A worker that goes wrong ends its own case, and nothing else.

use std::process::Stdio;

use faultline_record::Outcome;

use crate::planted::{planted, run_planted};
use crate::support::{Desk, Lines, eventually};

#[test]
fn a_failing_worker_ends_only_its_case() {
    for (fault, flags, outcome, words, status) in [
        ("crash", "", Outcome::Crash, "SIGSEGV at step 3.1 (out = lerp(x, end))", 1),
        ("killed", "", Outcome::Crash, "SIGKILL at step 3.1", 1),
        ("hang", "--timeout 5", Outcome::Timeout, "no end after 5 s at step 3.1 (out = lerp(x, end))", 1),
        ("hog", "", Outcome::Oom, "stopped at 4.00 GiB at step 3.1", 1),
        // Under the user's own limit, the work may simply be too large for the machine.
        ("hog", "--max-memory 1GiB", Outcome::Skipped, "a worker may take 1.00 GiB here", 0),
    ] {
        let roomy = faultline_meter::available_memory().is_some_and(|free| free.0 > 7 << 30);
        if outcome == Outcome::Oom && !roomy {
            continue;
        }
        let lines = run_planted(
            fault,
            &format!("half-precision-ops/lerp-scalar half-precision-ops/permute-add --dtype f16 {flags}"),
            status,
        );
        let trigger = lines.case("lerp-scalar", "plain");
        assert!(
            trigger.outcome == outcome && trigger.detail.contains(words),
            "{fault}: {} {}",
            trigger.outcome,
            trigger.detail
        );
        assert_eq!(lines.cases.iter().filter(|case| case.outcome == Outcome::Pass).count(), 5, "{fault}");
    }
}

/// Sends `signal` to a run whose worker hangs, and returns its status and the worker's processes.
fn interrupt(signal: &str) -> (Option<i32>, Vec<u32>) {
    crate::support::python();
    let desk = Desk::new();
    let mut command = planted(&desk, "hang", "half-precision-ops/lerp-scalar --dtype f16");
    let mut run = command
        .env("PLANTED_PIDS", desk.path("pids"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the worker hangs", || desk.path("pids").exists());
    duct::cmd!("kill", signal, run.id().to_string()).run().unwrap();
    let status = run.wait().unwrap().code();
    let lines = Lines::parse(&desk.recorded()[0]);
    assert_eq!(
        lines.cases.iter().map(|case| (&*case.case, case.outcome)).collect::<Vec<_>>(),
        [("f32", Outcome::Pass)]
    );
    (
        status,
        std::fs::read_to_string(desk.path("pids"))
            .unwrap()
            .split(' ')
            .map(|pid| pid.parse().unwrap())
            .collect(),
    )
}

#[test]
fn ctrl_c_leaves_no_process_and_a_readable_file() {
    let (status, pids) = interrupt("-INT");
    assert_eq!(status, Some(130));
    eventually("every process ends", || {
        pids.iter().all(|&pid| faultline_meter::process_memory(pid).is_none())
    });
}

#[test]
fn workers_end_with_a_runner_that_is_killed() {
    let (status, pids) = interrupt("-KILL");
    assert_eq!(status, None);
    eventually("every process ends", || {
        pids.iter().all(|&pid| faultline_meter::process_memory(pid).is_none())
    });
}
