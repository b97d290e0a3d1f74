//! The runner's time and memory for ten times the cases, and ten times the tensor. `history` has the third.
//! `cargo xtask bench scale`

mod support;

use std::process::Command;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let measure = |cases: usize, rows: usize| {
        let claim = |index: usize| {
            let steps = format!(
                "{{ input = \"x\", shape = [{}, 1000] }}, {{ op = \"softmax\", args = \"x\" }}",
                rows + index
            );
            format!("[[claim]]\nname = \"c{index}\"\ntrigger.steps = [{steps}]\n")
        };
        let file = folder.path().join("scale.toml");
        std::fs::write(&file, (0..cases).map(claim).collect::<String>()).unwrap();
        let mut command = Command::new(support::FAULTLINE);
        command
            .arg("run")
            .arg(file)
            .args(["--backend=candle:cpu", "--dtype=f32", "--results"])
            .arg(folder.path());
        (0..3).map(|_| support::measure(&mut command)).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
    };
    for (what, usual, tenfold) in [
        ("cases, 10 to 100", (10, 100), (100, 55)),
        ("tensor, 2 to 20 million elements", (1, 2000), (1, 20_000)),
    ] {
        let (usual, tenfold) = (measure(usual.0, usual.1), measure(tenfold.0, tenfold.1));
        let (time, memory) = (tenfold.0 / usual.0, tenfold.1.as_f64() / usual.1.as_f64());
        println!(
            "{what}: {:.2} s to {:.2} s ({time:.1} times); {} to {} ({memory:.1} times)",
            usual.0, tenfold.0, usual.1, tenfold.1
        );
    }
}
