//! One contract for every torch adapter, against a stand-in for its vendor's module.

use faultline_program::{Builder, DType, Fill, Mark, Op, Program};
use faultline_record::{Backend, Bytes, Counter, Outcome, Verdict};
use faultline_scenario::{Case, Claim, Measure, Proof, Script};

use crate::support::{Desk, patched_lab, python, python_folder, try_claim};

/// What a vendor's module has.
#[derive(Clone, Copy)]
struct Has {
    bf16: bool,
    cache: bool,
    total: bool,
    cap: bool,
    fallback: bool,
}

const ALL: Has = Has { bf16: true, cache: true, total: true, cap: true, fallback: true };

fn case(dtype: DType, write: impl FnOnce(&mut Builder)) -> Case {
    Case::new("work", Program::build(dtype, write))
}

fn mib(p: &mut Builder, name: &str, size: usize) {
    p.input(name, &[size, 1 << 18], Fill::Empty);
}

fn contract(vendor: &str, backend: Backend, has: Has) {
    let desk = Desk::new();
    let mut runner = patched_lab(&desk, "vendors", &format!("VENDOR={vendor}"));
    let target = runner.targets(backend).unwrap().unwrap().remove(0);
    let device = &target.device;
    assert_eq!((&*device.name, device.host_memory, device.can_cap), ("Stand-in GPU", false, has.cap));
    assert_eq!(device.dtypes, DType::FLOATS[..2 + usize::from(has.bf16)]);
    assert_eq!(
        device.capacity_bytes.map(|bytes| bytes.to_string()).as_deref(),
        has.total.then_some("1.00 GiB")
    );
    assert!(device.counters.contains(&Counter::FrameworkAllocated));
    let mut run = |claim| try_claim(&mut runner, &target, claim);
    let claim = |trigger| Claim::new("claim", "", trigger);

    // The stand-in queues 20 ms for a matmul, which only a wait for the device can see.
    let multiply = |p: &mut Builder| {
        _ = p
            .input("x", &[64, 64], Fill::normal(1.0))
            .bench("op", 0.0, |p| _ = p.op("y", Op::Matmul, &["x", "x"]))
            .read("y")
    };
    let timed = run(claim(case(DType::F16, multiply))).cases.remove(0);
    assert!(
        timed.outcome == Outcome::Pass && timed.its_per_sec.is_some_and(|rate| rate <= 50.0),
        "{timed:?}"
    );
    assert_eq!(
        run(claim(case(DType::Bf16, multiply))).cases[0].outcome,
        if has.bf16 { Outcome::Pass } else { Outcome::Unsupported }
    );

    // The peak has a tensor that is gone before any sample.
    let spike = |p: &mut Builder| {
        mib(p, "big", 64);
        p.free(&["big"]).sample(Mark::Freed).empty_cache();
    };
    let lines =
        run(claim(case(DType::F32, |_| {})).workarounds([case(DType::F32, spike).proof(Proof::Released)]));
    let emptied = &lines.cases[1];
    assert!(
        emptied.peak_bytes.is_some_and(|peak| (Bytes::mib(64)..Bytes::mib(66)).contains(&peak))
            || (cfg!(target_os = "macos") && !has.cache),
        "{emptied:?}"
    );
    assert_eq!(emptied.workaround.unwrap().took_effect, Some(has.cache));

    // Under a budget the framework's own cap refuses 160 MiB, and without one its device refuses 1,100.
    let sized = |size| case(DType::F32, |p| mib(p, "big", size));
    let lines =
        run(claim(sized(if has.cap { 160 } else { 1100 })).control(sized(100)).measure(Measure::Budget));
    let refused = &lines.cases[1];
    assert_eq!(
        refused.outcome,
        if has.total && !has.cap { Outcome::Skipped } else { Outcome::Oom },
        "{refused:?}"
    );
    assert_eq!(
        refused.budget_bytes.map(|budget| budget.to_string()).as_deref(),
        has.cap.then_some("150 MiB")
    );

    let lines = run(claim(case(DType::F32, |p| {
        _ = p.input("x", &[4], Fill::ONES).op("y", Op::Lerp { weight: Some(0.5) }, &["x", "x"]).read("y")
    })));
    assert_eq!(
        lines.cells[0].verdict,
        if has.fallback { Verdict::Inconclusive } else { Verdict::NotReproduced }
    );
}

#[test]
fn cuda() {
    contract("cuda", Backend::TorchCuda, Has { fallback: false, ..ALL });
}

#[test]
fn rocm() {
    contract("rocm", Backend::TorchRocm, Has { fallback: false, ..ALL });
}

#[test]
fn mps() {
    contract("mps", Backend::TorchMps, ALL);
}

/// On a Mac the adapter would ask the real Metal for the total.
#[test]
#[cfg(not(target_os = "macos"))]
fn mps_of_torch_2_0() {
    contract("mps-2.0", Backend::TorchMps, Has { bf16: false, total: false, cap: false, ..ALL });
}

#[test]
fn xpu() {
    contract("xpu", Backend::TorchXpu, ALL);
}

#[test]
fn ipex() {
    contract("ipex", Backend::TorchXpu, Has { cap: false, fallback: false, ..ALL });
}

#[test]
fn directml() {
    contract(
        "directml",
        Backend::TorchDirectMl,
        Has { bf16: false, cache: false, total: false, cap: false, fallback: true },
    );
}

#[test]
fn a_vendors_own_words_give_the_outcome() {
    let metal = "print: Error: command buffer exited with error status.";
    for (vendor, backend, words, outcome) in [
        ("cuda", Backend::TorchCuda, "CUDA error: an illegal memory access was encountered", Outcome::Crash),
        ("rocm", Backend::TorchRocm, "HIP error: unspecified launch failure", Outcome::Crash),
        ("xpu", Backend::TorchXpu, "UR error: 40 (UR_RESULT_ERROR_OUT_OF_RESOURCES)", Outcome::Oom),
        ("mps", Backend::TorchMps, &format!("{metal} Insufficient Memory (00000008)"), Outcome::Oom),
        ("mps", Backend::TorchMps, &format!("{metal} Caused GPU Hang Error"), Outcome::Crash),
    ] {
        let desk = Desk::new();
        let mut runner = patched_lab(&desk, "vendors", &format!("VENDOR={vendor} TROUBLE='{words}'"));
        let target = runner.targets(backend).unwrap().unwrap().remove(0);
        let negate =
            case(DType::F32, |p| _ = p.input("x", &[4], Fill::ONES).op("y", Op::Neg, &["x"]).read("y"));
        let seen = try_claim(&mut runner, &target, Claim::new("claim", "", negate)).cases.remove(0);
        assert_eq!(seen.outcome, outcome, "{words}: {}", seen.detail);
    }
}

#[test]
fn growth_on_cuda_is_measured_with_a_plan_cache_that_fills() {
    let desk = Desk::new();
    let mut runner = patched_lab(&desk, "vendors", "VENDOR=cuda");
    let target = runner.targets(Backend::TorchCuda).unwrap().unwrap().remove(0);
    let script =
        Script::new("import os\nraise SystemExit(os.getenv('TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT', 'unset'))");
    for (measure, limit) in [(Measure::Growth, "SystemExit: 64"), (Measure::Values, "SystemExit: unset")] {
        let claim = Claim::new("claim", "", Case::new("work", script.clone())).measure(measure);
        assert_eq!(try_claim(&mut runner, &target, claim).cases[0].detail, limit);
    }
}

fn printed_with_the_worker(script: &str) -> String {
    let worker = concat!(env!("CARGO_MANIFEST_DIR"), "/../worker-torch/python");
    duct::cmd!(python(), "-B", python_folder(script)).env("PYTHONPATH", worker).read().unwrap()
}

#[test]
fn every_name_and_signature_is_the_real_torchs() {
    let checked = printed_with_the_worker("signatures.py");
    assert_eq!(checked.lines().collect::<Vec<_>>(), ["torch:cuda", "torch:rocm", "torch:xpu", "torch:mps"]);
}

#[test]
fn the_warm_up_outlasts_new_pages_unless_they_never_end() {
    let untimed = printed_with_the_worker("settling.py");
    assert_eq!(untimed, "2 18 20\n34 2");
}

#[test]
fn a_real_torch_without_the_device_says_how_to_get_it() {
    let desk = Desk::new();
    let output = desk
        .command("doctor --backend torch:directml --backend torch:rocm --python")
        .arg(python())
        .output()
        .unwrap();
    let told = crate::support::Ran::from(output).exits(3).out;
    assert!(told.contains("pip install torch-directml") && told.contains("built without HIP"), "{told}");
}
