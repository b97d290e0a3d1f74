//! The oracle's whole reference for attention at 2x10x4096x64 in f16, beside torch in f64 on the same cores.
//! `cargo xtask bench reference`

mod support;

use std::process::Command;
use std::time::Instant;

use faultline_oracle::Cache;
use faultline_program::{DType, Fill, Op, Program};

/// Leaves the seconds that it takes uncached, and cached, in a file.
fn oracle(file: &str) {
    let program = Program::build(DType::F16, |p| {
        ["q", "k", "v"].into_iter().for_each(|name| _ = p.input(name, &[2, 10, 4096, 64], Fill::normal(1.0)));
        p.op("out", Op::Sdpa, &["q", "k", "v"]).read("out");
    });
    let (mut streams, mut cache) = (Some(program.streams(1)), Cache::default());
    let mut seconds = || {
        let start = Instant::now();
        cache.of(&program, 1, || streams.take().unwrap());
        start.elapsed().as_secs_f64()
    };
    std::fs::write(file, format!("{} {}", seconds(), seconds())).unwrap();
}

fn main() {
    if let [_, word, file] = &std::env::args().collect::<Vec<_>>()[..]
        && word == "oracle"
    {
        return oracle(file);
    }
    let (python, file) = (support::torch(), tempfile::NamedTempFile::new().unwrap());
    // The quickest of three, with its peak.
    let best = |command: &mut Command| {
        command.arg(file.path());
        let once = |_| {
            let peak = support::measure(command).1;
            let text = std::fs::read_to_string(file.path()).unwrap();
            (text.split(' ').map(|seconds| seconds.parse().unwrap()).collect::<Vec<f64>>(), peak)
        };
        (0..3).map(once).min_by(|a, b| a.0[0].total_cmp(&b.0[0])).unwrap()
    };
    let (ours, peak) = best(Command::new(std::env::current_exe().unwrap()).arg("oracle"));
    println!(
        "the oracle, with its honest pass: {:.2} s and {peak}; cached, {:.0} microseconds",
        ours[0],
        ours[1] * 1e6
    );
    for kind in ["written out", "fused"] {
        let (theirs, their_peak) =
            best(Command::new(&python.executable).arg(support::script("attention.py")).arg(kind));
        let (time, memory) = (ours[0] / theirs[0], peak.as_f64() / their_peak.as_f64());
        println!(
            "torch, {kind}: {:.2} s and {their_peak}; the oracle takes {time:.2} of the time and {memory:.3} of the memory",
            theirs[0]
        );
    }
}
