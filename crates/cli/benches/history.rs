//! `report` and `check` on 100,000 and on 1,000,000 case lines, made from a real run.
//! `cargo xtask bench history`

mod support;

use std::fs;
use std::process::Command;

use faultline_record::{Bytes, Line};
use faultline_report::history::History;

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
                (format!("run-{runs}"), run.started - jiff::SignedDuration::from_hours(24));
            fs::write(
                results.path().join(format!("{runs}.jsonl")),
                format!("{}\n{rest}", Line::Run(run.clone()).to_json()),
            )
            .unwrap();
        }
        for command in ["report", "check"] {
            let (seconds, peak) = support::measure(
                Command::new(support::FAULTLINE).args([command, "--results"]).arg(results.path()),
            );
            println!(
                "{command}: {cases} case lines in {runs} runs ({}): {seconds:.2} s, {peak}",
                Bytes((runs * text.len()) as u64)
            );
        }
    }
}
