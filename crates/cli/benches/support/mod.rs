//! What the benchmarks share. Each uses a part of it.
#![allow(dead_code)]

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use faultline_envs::{Envs, Python, Wheels};
use faultline_record::{Backend, Bytes, Case, Line};
use faultline_runner::{Options, Runner, Selection, Silent, Target};
use faultline_scenario::{Claim, Scenario};

pub const FAULTLINE: &str = env!("CARGO_BIN_EXE_faultline");

pub fn envs() -> Envs {
    Envs::new(faultline_envs::cache_folder(), |text| eprintln!("{text}"))
}

pub fn torch() -> Python {
    envs().torch(Wheels::Cpu, &[]).unwrap()
}

/// A file in `benches/python`.
pub fn script(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "benches", "python", name].iter().collect()
}

/// What follows `cargo xtask bench NAME`, as a number.
pub fn argument() -> Option<usize> {
    std::env::args().find_map(|word| word.parse().ok())
}

pub fn runner(backend: Backend) -> (Runner, Target) {
    let mut runner = Runner::open(Options::new(FAULTLINE.into()), Rc::new(Silent)).unwrap();
    let target = runner.targets(backend).unwrap().unwrap().remove(0);
    (runner, target)
}

/// The line of a claim's trigger, measured anew.
pub fn trigger(runner: &mut Runner, target: &Target, claim: &Claim) -> Case {
    let (claim, mut last) = (claim.clone(), None);
    runner.options.seed += 1;
    let selection = Selection::from(Scenario::new("bench", "", "", move |_| vec![claim.clone()]));
    let mut record = |line| {
        if let Line::Case(case) = line {
            last = Some(*case);
        }
        Ok(())
    };
    runner.cell(&selection, target, None, &mut record).unwrap();
    last.unwrap()
}

/// The seconds and the peak memory of a command's own process.
pub fn measure(command: &mut Command) -> (f64, Bytes) {
    let (start, mut peak) = (Instant::now(), Bytes(0));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
            return (start.elapsed().as_secs_f64(), peak);
        }
        peak = faultline_meter::process_memory(child.id()).map_or(peak, |memory| memory.peak);
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Takes each pair in turn, with the order swapped every time, and gives the first's figure over the second's.
pub fn interleaved(
    pairs: usize,
    mut first: impl FnMut() -> f64,
    mut second: impl FnMut() -> f64,
) -> Vec<f64> {
    let pair = |index| {
        let early = (index % 2 == 1).then(&mut second);
        first() / early.unwrap_or_else(&mut second)
    };
    (0..pairs).map(pair).collect()
}

/// The median of paired ratios, and its 95% interval from their order alone, which a few disturbed pairs do not widen.
pub fn interval(mut ratios: Vec<f64>) -> String {
    ratios.sort_unstable_by(f64::total_cmp);
    let count = ratios.len();
    // The most that may lie beyond each end, by the binomial distribution.
    let (mut beyond, mut log_chance, mut tail) = (0, -(count as f64), 0.0_f64);
    while tail + log_chance.exp2() <= 0.025 {
        tail += log_chance.exp2();
        log_chance += ((count - beyond) as f64 / (beyond + 1) as f64).log2();
        beyond += 1;
    }
    assert!(beyond > 0, "an interval takes six pairs or more");
    let median = f64::midpoint(ratios[(count - 1) / 2], ratios[count / 2]);
    format!("{median:.3} ({:.3} to {:.3}; {count} pairs)", ratios[beyond - 1], ratios[count - beyond])
}
