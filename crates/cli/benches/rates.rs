//! faultline's it/s beside `torch.utils.benchmark` and a bare candle loop, on one thread.
//! `cargo xtask bench rates [PAIRS] [ROW]`, where a row is as `candle:cpu@3328`

mod support;

use std::time::{Duration, Instant};

use candle_core::{Device, Tensor};
use faultline_process::{Child, Received};
use faultline_program::{DType, Fill, Op, Program};
use faultline_record::Backend;
use faultline_scenario::{Case, Claim, Measure};

/// Short, so that the two sides of a pair meet the same weather on a shared machine.
const SECONDS: f64 = 0.02;
const BLOCK: f64 = 0.002;
/// The sides of a square f32 matmul, and what share of the pairs each gets.
const SIZES: [(usize, usize); 4] = [(128, 1), (384, 1), (1152, 3), (3328, 12)];

fn claim(size: usize) -> Claim {
    let program = Program::build(DType::F32, |p| {
        p.input("a", &[size; 2], Fill::normal(1.0)).input("b", &[size; 2], Fill::normal(1.0));
        p.bench("op", SECONDS, |p| _ = p.op("out", Op::Matmul, &["a", "b"]));
    });
    let mut case = Case::new("matmul", program);
    case.threads = Some(1);
    Claim::new("rate", "", case).measure(Measure::Capacity)
}

/// The other side for candle: what `timer.py` is for torch.
fn bare_candle() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let size: usize = line.split(' ').next().unwrap().parse().unwrap();
        let [a, b] = [(); 2].map(|()| Tensor::randn(0_f32, 1.0, (size, size), &Device::Cpu).unwrap());
        let mut out = a.matmul(&b).unwrap();
        let mut each = |calls: u32| {
            let start = Instant::now();
            (0..calls).for_each(|_| out = a.matmul(&b).unwrap());
            start.elapsed().as_secs_f64() / f64::from(calls)
        };
        // The median of blocks, as torch's timer takes it.
        let (calls, start, mut times) = ((BLOCK / each(1)).ceil() as u32, Instant::now(), Vec::new());
        while times.len() < 3 || start.elapsed().as_secs_f64() < SECONDS {
            times.push(each(calls));
        }
        std::hint::black_box(out);
        println!("{}", 1.0 / faultline_judge::median(times).unwrap());
    }
}

fn main() {
    if std::env::args().any(|word| word == "bare-candle") {
        return bare_candle();
    }
    let (python, own) = (support::torch(), std::env::current_exe().unwrap());
    let candle = duct::cmd!(own, "bare-candle").env("RAYON_NUM_THREADS", "1").env("CANDLE_NUM_THREADS", "1");
    for (backend, other) in [
        (Backend::TorchCpu, duct::cmd!(&python.executable, support::script("timer.py"))),
        (Backend::CandleCpu, candle),
    ] {
        let ((mut runner, target), mut other) = (support::runner(backend), Child::spawn(&other).unwrap());
        for (size, rarer) in SIZES {
            if std::env::args().any(|word| word.contains('@') && word != format!("{backend}@{size}")) {
                continue;
            }
            let (claim, mut rate) = (claim(size), 0.0);
            let ours = || {
                rate = support::trigger(&mut runner, &target, &claim).its_per_sec.unwrap();
                rate
            };
            let theirs = || {
                other.send(&format!("{size} {SECONDS}"));
                let Received::Line(line) = other.receive(Duration::from_secs(600)) else {
                    panic!("{}", other.take_errors())
                };
                line.parse().unwrap()
            };
            let ratios =
                support::interleaved((support::argument().unwrap_or(240) / rarer).max(6), ours, theirs);
            println!("{backend}, {size}x{size}, {:.3} ms: {}", 1e3 / rate, support::interval(ratios));
        }
    }
}
