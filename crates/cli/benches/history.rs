//! `report` and `check` on 100,000 and on 1,000,000 case lines, made from a real run.
//! `cargo xtask bench history`

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use faultline_record::{Bytes, Line};
use faultline_report::history::History;

/// The seconds and the peak memory of a command.
fn measure(command: &str, results: &Path) -> (f64, Bytes) {
    let (start, mut peak) = (Instant::now(), Bytes(0));
    let mut child = Command::new(env!("CARGO_BIN_EXE_faultline"))
        .args([command, "--results"])
        .arg(results)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = faultline_meter::process_memory(child.id()).map_or(peak, |memory| memory.peak);
        thread::sleep(Duration::from_millis(2));
    }
    (start.elapsed().as_secs_f64(), peak)
}

fn main() {
    let committed = History::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../../results").as_ref());
    let model = committed.runs.iter().max_by_key(|run| run.cases.len()).expect("a committed run");
    let text = fs::read_to_string(&model.file).unwrap();
    let (first, rest) = text.split_once('\n').unwrap();
    let Ok(Some(Line::Run(mut run))) = Line::parse(first.as_bytes()) else { panic!("no run line") };
    let (results, mut runs) = (tempfile::tempdir().unwrap(), 0);
    for cases in [100_000, 1_000_000] {
        while runs * model.cases.len() < cases {
            runs += 1;
            (run.id, run.started) =
                (format!("run-{runs}"), run.started + jiff::SignedDuration::from_hours(24));
            fs::write(
                results.path().join(format!("{runs}.jsonl")),
                format!("{}\n{rest}", Line::Run(run.clone()).to_json()),
            )
            .unwrap();
        }
        for command in ["report", "check"] {
            let (seconds, peak) = measure(command, results.path());
            println!(
                "{command}: {cases} case lines in {runs} runs ({}): {seconds:.2} s, {peak}",
                Bytes((runs * text.len()) as u64)
            );
        }
    }
}
