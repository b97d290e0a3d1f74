//! Whether a checkup's grades repeat, and how much of its budget it takes, also where a device hangs.
//! `cargo xtask bench checkup [RUNS]`

mod support;

use std::collections::BTreeMap;
use std::time::Instant;

use faultline_record::Line;

const STACKS: [&str; 4] = [
    "--backend candle:cpu",
    "--backend torch:cpu --with torch==2.0.1",
    "--backend torch:cpu --with torch==2.16.0",
    "--backend torch:vulkan --with torch==2.13.0 --with torchvulkan==0.2.1",
];

/// Its grades, its own count of seconds, and the seconds of the whole command.
fn checkup(command: &duct::Expression) -> (String, f64, f64) {
    let start = Instant::now();
    let printed = command.stderr_null().unchecked().read().unwrap();
    let Ok(Line::Checkup(checkup)) = serde_json::from_str(&printed) else { panic!("{printed}") };
    let grades = checkup.dtypes.iter().map(|(dtype, own)| format!("{dtype} {}", own.grade));
    (grades.collect::<Vec<_>>().join(", "), checkup.seconds, start.elapsed().as_secs_f64())
}

fn command(args: &str) -> duct::Expression {
    duct::cmd(support::FAULTLINE, format!("checkup --format json {args}").split(' '))
}

fn main() {
    for stack in STACKS {
        let (mut counts, mut longest) = (BTreeMap::<String, u32>::new(), 0.0_f64);
        for _ in 0..support::argument().unwrap_or(10) {
            let (grades, seconds, _) = checkup(&command(stack));
            *counts.entry(grades).or_default() += 1;
            longest = longest.max(seconds);
        }
        println!("{stack}: {counts:?}, in at most {longest} s");
    }
    let python = support::torch();
    let planted = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/planted");
    for budget in [10.0, 60.0] {
        let hung = command(&format!("--budget {budget}"))
            .env("VIRTUAL_ENV", python.executable.ancestors().nth(2).unwrap());
        let seconds = checkup(&hung.env("PYTHONPATH", planted).env("PLANTED", "activation-hangs")).2;
        println!("an op that hangs, with a budget of {budget} s: {:.2} of it", seconds / budget);
    }
}
