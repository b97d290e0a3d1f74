//! Follows a program that knows nothing of faultline: its memory from outside, and its pace and its
//! errors from what it prints. `docs/watch.md` describes it.

mod output;
mod sampler;
mod start_up;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod tqdm;
mod verdict;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use faultline_meter::TreeMeter;
use faultline_record::Watch;

use output::Output;
use sampler::Sampler;
pub use system::exit_as;
#[doc(hidden)]
pub use system::{run_unwatched, signal};

#[derive(Debug)]
#[non_exhaustive]
pub struct Watched {
    pub watch: Watch,
    pub status: ExitStatus,
    /// Its output did not end with a line break.
    pub open_line: bool,
    /// Why some of its output could not be passed on.
    pub lost_output: Option<String>,
}

/// A program and its script, as in `python train.py`. Other arguments may hold secrets, and results get published.
#[doc(hidden)]
pub fn name(command: &[OsString]) -> String {
    let file = |word: &OsString| Path::new(word).file_name().unwrap_or(word).to_string_lossy().into_owned();
    let is_script = |word: &&OsString| {
        let extension = Path::new(word).extension().and_then(|extension| extension.to_str());
        matches!(extension, Some("py" | "sh" | "bat" | "ps1" | "js")) && Path::new(word).is_file()
    };
    let module =
        command.get(1..3).filter(|words| words[0] == "-m" && file(&command[0]).starts_with("python"));
    command
        .iter()
        .take(1)
        .chain(module.map(|words| &words[1]).or(command.iter().skip(1).find(is_script)))
        .map(file)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Runs a command to its end. Its streams, its terminal and this process's signals pass through.
pub fn run(command: &[OsString]) -> io::Result<Watched> {
    let (program, args) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    run_as(command, Command::new(program).args(args))
}

/// The same, where `started` runs in place of `command`.
#[doc(hidden)]
pub fn run_as(command: &[OsString], started: &mut Command) -> io::Result<Watched> {
    let start = Instant::now();
    let (output, done) = (Arc::new(Mutex::new(Output::new(start))), AtomicBool::new(false));
    let child = system::Child::spawn(started, &output)?;
    let (pid, mut sampler) = (child.id(), Sampler::new(start));
    let (ended, seconds) = std::thread::scope(|scope| {
        let sampling = scope
            .spawn(|| sampler.follow(TreeMeter::new(pid).with_orphans(), || done.load(Ordering::Relaxed)));
        let ended = child.wait(|| {
            done.store(true, Ordering::Relaxed);
            sampling.thread().unpark();
            start.elapsed()
        });
        ended.map(|(status, peak, took)| ((status, peak), took.as_secs_f64()))
    })?;
    // A first reading may be of a process that has not yet loaded its program.
    if sampler.samples.len() < 2 {
        sampler.peaks.clear();
    }
    sampler.raise_peak(ended.1);
    let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
    let mut watch = verdict::of(&name(command), &sampler, &mut output, true, seconds);
    let words: Vec<&[u8]> = command.iter().map(|word| word.as_encoded_bytes()).collect();
    watch.command_hash = faultline_program::digest(&words.join(&0));
    (watch.exit_code, watch.signal) = (ended.0.code(), system::signal(ended.0));
    Ok(Watched { watch, status: ended.0, open_line: output.open_line, lost_output: output.lost.take() })
}

/// Follows a running process until it ends, `limit` has passed, or the user presses Ctrl-C.
/// `None` if there is no such process, or its memory may not be read.
pub fn attach(pid: u32, limit: Option<Duration>) -> Option<Watch> {
    faultline_meter::process_memory(pid)?;
    let (start, name) = (Instant::now(), faultline_meter::process_name(pid).unwrap_or_default());
    let (interrupted, mut sampler) = (system::catch_interrupt(), Sampler::new(start));
    sampler.follow(TreeMeter::new(pid), || {
        interrupted.load(Ordering::Relaxed)
            || limit.is_some_and(|limit| start.elapsed() >= limit)
            || faultline_meter::process_memory(pid).is_none()
    });
    let mut watch =
        verdict::of(&name, &sampler, &mut Output::new(start), false, start.elapsed().as_secs_f64());
    watch.command_hash = faultline_program::digest(name.as_bytes());
    Some(watch)
}
