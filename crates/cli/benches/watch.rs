//! What `watch` costs a torch program that keeps every core busy, and its peak beside GNU time's.
//! `cargo xtask bench watch [PAIRS]`

mod support;

use std::fs::read_to_string;
use std::process::{Command, Stdio};

use faultline_record::Line;

fn main() {
    let (python, folder) = (support::torch(), tempfile::tempdir().unwrap());
    let tqdm = support::envs().overlay(&python, &["tqdm".into()]).unwrap();
    let [ratios, most] = ["ratios", "most"].map(|name| folder.path().join(name));
    let run = |command: &mut Command, pairs: usize| {
        command.arg(&python.executable).arg(support::script("steps.py")).arg(&ratios).arg(pairs.to_string());
        command.envs(tqdm.iter().map(|overlay| ("PYTHONPATH", overlay.folder())));
        command.stderr(Stdio::null()).output().unwrap().stdout
    };
    let watched = |pairs| {
        let printed = run(Command::new(support::FAULTLINE).args(["watch", "--format=json", "--"]), pairs);
        let Ok(Some(Line::Watch(watch))) = Line::parse(&printed) else { panic!("no verdict") };
        watch.peak_bytes.unwrap().as_f64()
    };
    let bare = || {
        run(Command::new("/usr/bin/time").args(["--format=%M", "--output"]).arg(&most), 0);
        read_to_string(&most).unwrap().trim().parse::<f64>().unwrap() * 1024.0
    };
    println!(
        "the peak, over GNU time's: {}",
        support::interval(support::interleaved(12, || watched(0), bare))
    );
    // Two whole runs lie too far apart for a shared machine to show 1%, so one run stops and starts its watcher.
    watched(support::argument().unwrap_or(1200));
    let times = read_to_string(&ratios).unwrap().lines().map(|ratio| ratio.parse().unwrap()).collect();
    println!("the loop's time, watched over not: {}", support::interval(times));
}
