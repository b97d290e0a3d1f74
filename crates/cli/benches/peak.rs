//! The recorded peak of a case with a 20 ms spike, beside the kernel's own high-water mark. Linux only.
//! `cargo xtask bench peak`

mod support;

use faultline_record::Backend;
use faultline_scenario::{Case, Claim, Script};

fn main() {
    let ((mut runner, target), mark) =
        (support::runner(Backend::TorchCpu), tempfile::NamedTempFile::new().unwrap());
    let source = std::fs::read_to_string(support::script("spike.py")).unwrap();
    // With torch loaded, as a case has it.
    let claim = Claim::new(
        "spike",
        "",
        Case::new("spike", Script::new(&source).warm()).env("MARK", &mark.path().to_string_lossy()),
    );
    let ratio = |_| {
        let recorded = support::trigger(&mut runner, &target, &claim).peak_bytes.unwrap();
        recorded.as_f64() / std::fs::read_to_string(mark.path()).unwrap().parse::<f64>().unwrap()
    };
    let ratios: Vec<f64> = (0..20).map(ratio).collect();
    let worst = ratios.iter().map(|ratio| (ratio - 1.0).abs()).fold(0.0, f64::max);
    println!("peak over the kernel's: {}; the worst is {:.2}% off", support::interval(ratios), worst * 100.0);
}
