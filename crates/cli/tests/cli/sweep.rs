//! The sweep on the real backends, and on planted faults.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use faultline_program::DType;
use faultline_record::{Backend, Finding, Line, Outcome, Phase, Severity, Sweep, Verdict};
use faultline_sweep::{BatchRunner, Generator, Ruling, Trial};

use crate::support::{Desk, Ran};

fn lines(ran: &Ran) -> (Vec<Finding>, Sweep) {
    let (mut findings, mut sweep) = (Vec::new(), None);
    for line in ran.out.lines() {
        match serde_json::from_str(line).unwrap() {
            Line::Finding(finding) => findings.push(*finding),
            Line::Sweep(own) => sweep = Some(*own),
            _ => {}
        }
    }
    (findings, sweep.unwrap())
}

/// Each op's oracle and spelling against the framework's own kernel, whatever bugs that has.
#[test]
fn the_oracle_agrees_with_every_backend_on_every_op() {
    let generator = Generator::new(7, &[], &[DType::F32]);
    let all = faultline_sweep::ops().len();
    let runtimes =
        [("onnxruntime:cpu", 76), ("mlx:cpu", 70)].map(|(name, least)| (name.parse().unwrap(), least));
    let runtimes = runtimes.into_iter().filter(|_| cfg!(target_os = "linux"));
    for (backend, least) in [(Backend::TorchCpu, all), (Backend::CandleCpu, 64)].into_iter().chain(runtimes) {
        let options = faultline_runner::Options::new(crate::support::FAULTLINE.into());
        let mut runner =
            faultline_runner::Runner::open(options, std::rc::Rc::new(faultline_runner::Silent)).unwrap();
        runner.options.seed = 7;
        let target = runner.targets(backend).unwrap().unwrap().remove(0);
        let own = |trial: &Trial| {
            trial.threads() == Some(1) && trial.is_fair(&target.device) && trial.work() < Some(20_000)
        };
        let mut trials: Vec<Trial> =
            (0..generator.systematic()).filter_map(|index| generator.trial(index)).filter(own).collect();
        let (mut batches, mut judged) = (BatchRunner::new(&mut runner, &target), Vec::new());
        for _ in 0..3 {
            judged.extend(
                batches
                    .turn(|| std::mem::take(&mut trials), Instant::now() + Duration::from_secs(900))
                    .unwrap(),
            );
        }
        let count = |op: &str, test: fn(&Ruling) -> bool| {
            judged
                .iter()
                .filter(|(trial, ruling)| trial.op().name() == op && ruling.as_ref().is_some_and(test))
                .count()
        };
        let agreed = faultline_sweep::ops().into_iter().filter(|op| {
            let (right, failed) = (
                count(op.name(), |own| matches!(own, Ruling::Right(_))),
                count(op.name(), |own| matches!(own, Ruling::Failed(_))),
            );
            assert!(right >= failed, "{backend} {}: {right} right, {failed} failed", op.name());
            right > 0
        });
        let agreed = agreed.count();
        assert!(agreed >= least, "{backend}: {agreed}");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_real_bug_is_found_shrunk_and_written_as_a_case() {
    let (desk, old) = (Desk::new(), "--backend torch:cpu --with torch==2.0.1");
    let (findings, _) = lines(&desk.run(&format!(
        "sweep {old} --op baddbmm --dtype f32 --programs 300 --budget 900 --seed 1 --format json"
    )));
    assert!(
        findings.iter().all(|finding| finding.op == "baddbmm" && finding.outcome == Outcome::NonFinite),
        "{findings:?}"
    );
    let finding = findings
        .iter()
        .find(|finding| finding.name == "torch-cpu-baddbmm-nonfinite-in-place-stale")
        .unwrap_or_else(|| panic!("{findings:?}"));
    // half-precision-ops expects it on this release.
    assert!(!finding.news && finding.source.contains("shape = [1, 1, 1], fill = nan"), "{finding:?}");
    let verdict = |flags: &str, status| {
        desk.run(&format!("run {} {flags} --format json", finding.file)).exits(status).lines()
    };
    let (bad, good) = (verdict(old, 1), verdict("", 0));
    assert_eq!(
        (bad.cells[0].verdict, bad.cases.len(), good.cells[0].verdict),
        (Verdict::Reproduced, 2, Verdict::NotReproduced)
    );
    desk.run(&format!("export {} {old}", finding.file)).exits(0);
}

fn planted(desk: &Desk, fault: &str, flags: &str) -> Ran {
    let mut command = desk.planted(
        fault,
        &format!(
            "sweep --backend torch:cpu --dtype f32 --budget 900 --seed 3 --format json {flags} --python"
        ),
    );
    command.arg(crate::support::python());
    Ran::from(command.output().unwrap())
}

#[test]
fn faults_of_ops_that_are_not_portable_are_found_in_their_phase_and_healthy_ones_are_silent() {
    let desk = Desk::new();
    let flags = "--op sinh,hypot,kthvalue,linalg.pinv,empty_like,randn,randn_like --gradients --dtype bf16,c64 --programs 1000";
    let (findings, sweep) = lines(&planted(&desk, "any-op", flags).exits(1));
    let grave = findings.iter().filter(|own| own.severity == Some(Severity::High));
    assert_eq!(
        BTreeSet::from_iter(grave.map(|own| (&*own.op, own.phase))),
        [("hypot", Phase::Forward), ("sinh", Phase::Backward)].into()
    );
    assert!(findings.iter().any(|own| own.name == "torch-cpu-sinh-backward-wrong-cotangent"), "{findings:?}");
    let hypot = findings.iter().find(|own| own.name == "torch-cpu-hypot-wrong").unwrap();
    assert!(hypot.dtype == DType::Bf16 && hypot.source.contains("[[control]]"), "{hypot:?}");
    assert!(
        hypot.steps[0].starts_with("a: bf16 [") && hypot.steps[2] == "result = torch.hypot(a, b)",
        "{hypot:?}"
    );
    let (got, wanted) =
        hypot.example.as_ref().unwrap().split_once(" is ").unwrap().1.split_once(", and should be ").unwrap();
    assert!((got.parse::<f64>().unwrap() / wanted.parse::<f64>().unwrap() - 2.0).abs() < 0.05, "{hypot:?}");
    desk.run(&format!("run {}", hypot.file)).exits(0);

    let checked =
        |op: &str, phase| sweep.total(|own| if own.op == op && own.phase == phase { own.checked } else { 0 });
    assert!(
        [Phase::Forward, Phase::Backward, Phase::ForwardMode]
            .iter()
            .all(|&phase| checked("kthvalue", phase) > 0)
    );
    assert_eq!(checked("randn_like", Phase::Forward), 0, "its empty results hold nothing to judge");
    assert_eq!(
        (checked("empty_like", Phase::Forward), &*sweep.untried["randn"]),
        (0, "it draws random numbers")
    );
}

#[test]
fn a_wrong_second_derivative_is_found_and_named_ops_get_like_shares() {
    let flags = "--op cosh,exp,sinc,gcd --gradients --programs 700";
    let (findings, sweep) = lines(&planted(&Desk::new(), "second-derivative", flags).exits(1));
    let titles = Vec::from_iter(findings.iter().filter(|own| own.op == "cosh").map(|own| &*own.summary));
    assert_eq!(titles, ["the second derivative of cosh is wrong"]);
    let checked = |op: &str| sweep.total(|own| if own.op == op { own.checked } else { 0 });
    assert!(2 * checked("exp") < sweep.total(|own| own.checked), "{sweep:?}");
    assert_eq!(sweep.untried["gcd"], "it has none of this sweep's dtypes");
}

#[test]
#[cfg(target_os = "linux")]
fn compiled_ops_are_checked_on_torch_alone() {
    let desk = Desk::new();
    let flags = "--backend torch:cpu --dtype f32 --budget 900 --seed 1 --format json";
    let (_, sweep) = lines(&desk.run(&format!("sweep --op cosh --compile --programs 9 {flags}")).exits(0));
    assert!(sweep.covered.iter().any(|own| own.phase == Phase::Compiled && own.checked > 0), "{sweep:?}");
    assert!(desk.run("sweep --backend candle:cpu --gradients").exits(2).err.contains("for a torch backend"));
}

#[test]
fn an_op_that_is_only_slow_does_not_hang() {
    let (findings, covered) =
        lines(&planted(&Desk::new(), "slow", "--op abs --timeout 1 --programs 40").exits(0));
    assert!(findings.is_empty() && covered.total(|cell| cell.unconfirmed) > 0, "{findings:?} {covered:?}");
}

#[test]
#[cfg(unix)]
fn a_crash_ends_no_hunt_and_each_fault_is_reported_once() {
    let desk = Desk::new();
    let (findings, covered) = lines(&planted(&desk, "swept", "--op neg,abs,floor --programs 1500").exits(1));
    let names: BTreeSet<&str> = findings.iter().map(|finding| &*finding.name).collect();
    assert_eq!(names, ["torch-cpu-abs-wrong-strided", "torch-cpu-neg-crash"].into());
    let source = |op: &str| &findings.iter().find(|finding| finding.op == op).unwrap().source;
    let (trigger, control) = source("neg").split_once("[[control]]").unwrap();
    assert!(trigger.contains("shape = [257]") && control.contains("shape = [256]"), "{trigger}{control}");
    assert!(
        covered.covered.iter().all(|cell| cell.checked > 100 && (cell.failed > 0) == (cell.op != "floor")),
        "{covered:?}"
    );
    assert_eq!(desk.run("check").exits(1).out.matches("its case file is").count(), 2);
    desk.run("site --out site").exits(0);
    let page = std::fs::read_to_string(desk.path("site/sweeps.html")).unwrap();
    assert!(page.contains(">floor</th>") && page.contains("neg crashes") && page.contains(">Fails</a>"));
    assert!(desk.run("report").exits(0).out.contains("faults"));
}

#[test]
fn a_healthy_backend_has_no_findings_and_bad_usage_is_named() {
    let desk = Desk::new();
    let ran = desk.run("sweep --backend candle:cpu --op add,exp,matmul --dtype f32 --budget 0.001").exits(3);
    assert!(ran.err.contains("--budget is too short"), "{}", ran.err);
    let (findings, sweep) = lines(
        &desk.run("sweep --backend candle:cpu --op add,tanh,cat --programs 3000 --budget 900 --seed 1 --format json").exits(0),
    );
    assert!(
        findings.is_empty() && sweep.covered.len() == 9 && sweep.total(|cell| cell.checked) > 0,
        "{findings:?}"
    );
    assert!(desk.run("sweep --op matmull").exits(2).err.contains("matmul"));
}
