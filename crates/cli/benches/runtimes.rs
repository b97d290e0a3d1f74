//! Each runtime's it/s in faultline over that of a bare loop, in turns.
//! `cargo xtask bench runtimes [PAIRS] [BACKEND]...`

mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use faultline_program::{DType, Fill, Op, Program};
use faultline_record::Backend;
use faultline_scenario::{Case, Claim};

const SIZE: usize = 384;
const SECONDS: f64 = 0.2;

fn main() {
    let named: Vec<Backend> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let all = ["onnxruntime:cpu", "openvino:cpu", "iree:cpu", "mlx:cpu"].map(|name| name.parse().unwrap());
    for backend in all.into_iter().filter(|own| named.is_empty() || named.contains(own)) {
        let (mut runner, target) = support::runner(backend);
        runner.options.threads = Some(1);
        let worker = faultline_adapters::of(backend.framework()).unwrap().python().unwrap();
        let python = worker.environment(backend, &runner.envs, &[]).unwrap();
        let mut bare = Command::new(&python.executable);
        bare.arg(support::script("bare.py")).args([backend.framework().to_string(), SIZE.to_string()]);
        let mut bare = bare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut ask, mut answers) =
            (bare.stdin.take().unwrap(), BufReader::new(bare.stdout.take().unwrap()).lines());
        let program = Program::build(DType::F32, |p| {
            p.input("a", &[SIZE; 2], Fill::normal(1.0)).input("b", &[SIZE; 2], Fill::normal(1.0));
            p.bench("matmul", SECONDS, |p| _ = p.op("c", Op::Matmul, &["a", "b"]));
        });
        let claim = Claim::new("matmul", "", Case::new("timed", program));
        let ratios = support::interleaved(
            support::argument().unwrap_or(40),
            || support::trigger(&mut runner, &target, &claim).its_per_sec.unwrap(),
            || {
                writeln!(ask, "{SECONDS}")
                    .map(|()| answers.next().unwrap().unwrap().parse().unwrap())
                    .unwrap()
            },
        );
        drop(ask);
        bare.wait().unwrap();
        println!("{backend}: {}", support::interval(ratios));
    }
}
