//! What `watch` costs a torch program that keeps every core busy, and its peak beside GNU time's.
//! `cargo xtask bench watch [PAIRS]`

mod support;

use std::process::{Command, Stdio};

use faultline_record::Line;

fn main() {
    let (python, folder) = (support::torch(), tempfile::tempdir().unwrap());
    let (tqdm, [took, most]) = (
        support::envs().overlay(&python, &["tqdm".into()]).unwrap(),
        ["took", "most"].map(|name| folder.path().join(name)),
    );
    let read = |file| std::fs::read_to_string(file).unwrap().trim().parse::<f64>().unwrap();
    let run = |command: &mut Command| {
        command.arg(&python.executable).arg(support::script("steps.py")).arg(&took).stderr(Stdio::null());
        command.envs(tqdm.iter().map(|overlay| ("PYTHONPATH", overlay.folder()))).output().unwrap().stdout
    };
    let (mut peaks, mut bare_peaks) = (Vec::new(), Vec::new());
    let watched = || {
        let printed = run(Command::new(support::FAULTLINE).args(["watch", "--format=json", "--"]));
        let Ok(Some(Line::Watch(watch))) = Line::parse(&printed) else { panic!("no verdict") };
        peaks.push(watch.peak_bytes.unwrap().as_f64());
        read(&took)
    };
    let bare = || {
        run(Command::new("/usr/bin/time").args(["--format=%M", "--output"]).arg(&most));
        bare_peaks.push(read(&most) * 1024.0);
        read(&took)
    };
    let times = support::interleaved(support::argument().unwrap_or(30), watched, bare);
    println!("the loop's time, watched over bare: {}", support::interval(times));
    println!(
        "the peak, over GNU time's: {}",
        support::interval(peaks.iter().zip(bare_peaks).map(|(ours, theirs)| ours / theirs).collect())
    );
}
