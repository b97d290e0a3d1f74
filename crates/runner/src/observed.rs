//! The facts about one job, as they come in.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use faultline_process::Exit;
use faultline_program::{DType, Estimate, Mark};
use faultline_protocol::{Checked, Failure, Lap, Wish};
use faultline_record::{Bytes, Counter, Counters, Device, MemorySeries};

/// Of each kind of event. A worker that sends more is still read, and the rest is dropped.
pub const MOST_EVENTS: usize = 100_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Ending {
    #[default]
    Finished,
    Failed(Failure),
    /// Gone without saying that it had finished, or crashed after it had.
    Died(Exit),
    Hung(Duration),
    /// The deadline came, through no fault of its own.
    OutOfTime,
    OverBudget,
    OverCap(Bytes),
    /// It needed more than the host can spare.
    OverHost,
}

#[derive(Debug, Clone, Default)]
pub struct Observed {
    pub ending: Ending,
    /// The worker got as far as its first word.
    pub started: bool,
    pub device: Option<Device>,
    pub pci: Option<String>,
    /// Each wgpu adapter's name, and whether it is software.
    pub adapters: Vec<(String, bool)>,
    pub step: Option<Vec<usize>>,
    pub laps: Vec<Lap>,
    /// By their label, the time of each lap's iteration in yardsticks.
    pub paces: BTreeMap<String, Vec<f64>>,
    /// From the start of the job to the end of its first lap.
    pub first_lap: Option<Duration>,
    pub provider: Option<String>,
    pub computed_in: Option<DType>,
    /// The read step, and the file.
    pub tensors: Vec<(usize, String)>,
    /// A script's name for a tensor, and the file.
    pub compared: Vec<(String, String)>,
    pub checked: Vec<Checked>,
    /// What meta tensors say of a program's memory.
    pub needs: Option<Estimate>,
    /// A name, a file, and the tensor that it is about.
    pub attached: Vec<(String, String, Option<String>)>,
    pub traced_ops: Option<u64>,
    /// The traced calls that were not checked, by the reason.
    pub untraced: BTreeMap<String, u64>,
    /// Why the first check that a script asked for in vain could not be made.
    pub unjudged: Option<String>,
    pub wishes: BTreeSet<Wish>,
    /// The peaks when a script said that the rest is checking.
    pub measured: Option<Counters>,
    pub inspected: BTreeMap<String, String>,
    pub fallback: Option<String>,
    pub budget: Option<Bytes>,
    pub series: MemorySeries,
    pub baseline: Counters,
    pub peaks: Counters,
    /// The end of standard error.
    pub errors: String,
    pub seconds: f64,
}

impl Observed {
    pub fn raise_peaks(&mut self, reading: &Counters) {
        for (&counter, &value) in reading.iter().filter(|(_, value)| value.0 > 0) {
            let peak = self.peaks.entry(counter).or_default();
            *peak = value.max(*peak);
        }
    }

    pub fn sample(&mut self, millis: u64, mark: Mark, mut reading: Counters) {
        // A counter that reads 0 while tensors are alive is broken, which is not the same as 0.
        if reading.get(&Counter::LiveTensors).is_some_and(|live| live.0 > 0) {
            let must_count =
                [Counter::FrameworkAllocated, Counter::FrameworkReserved, Counter::DriverDedicated];
            reading.retain(|counter, value| value.0 > 0 || !must_count.contains(counter));
        }
        self.raise_peaks(&reading);
        if mark == Mark::Start {
            self.baseline = reading.clone();
        }
        if self.series.mark.len() < MOST_EVENTS && self.measured.is_none() {
            // A script may sample without timing.
            let untimed =
                self.series.iteration.last().map_or(0, |last| last + u64::from(mark == Mark::Iteration));
            self.series.push(millis, (self.laps.len() as u64).max(untimed), mark, &reading);
        }
    }

    /// Metal tells of a failed command buffer on standard error alone, and the framework goes on with whatever
    /// the tensors hold: <https://github.com/pytorch/pytorch/issues/125442>.
    pub fn unraised_failure(&self) -> Option<Failure> {
        let told = &self.errors[self.errors.find("command buffer exited with error status")?..];
        let words = told.split_whitespace().take(40).collect::<Vec<_>>().join(" ");
        let starved = ["Insufficient Memory", "OutOfMemory"].iter().any(|phrase| told.contains(phrase));
        Some(if starved { Failure::Oom(words) } else { Failure::Lost(words) })
    }

    /// The failed import that ended a program which the script ran, and with it the script.
    pub fn missing_in_child(&self) -> Option<&str> {
        let Ending::Failed(failure) = &self.ending else { return None };
        let missing = self.errors.lines().find(|line| line.starts_with("ModuleNotFoundError: "))?;
        failure.to_string().starts_with("CalledProcessError").then_some(missing)
    }

    /// The line of standard error that best says why the worker died.
    pub fn last_words(&self) -> Option<String> {
        let noise = |line: &&str| {
            line.is_empty()
                || [
                    "File \"",
                    "Stack (most",
                    "Extension modules",
                    "Fatal Python error",
                    "note: run with",
                    "error: XDG_RUNTIME_DIR",
                ]
                .iter()
                .any(|start| line.starts_with(start))
        };
        let lines: Vec<&str> = self
            .errors
            .split("stack backtrace:")
            .next()?
            .lines()
            .map(str::trim)
            .filter(|line| !noise(line))
            .collect();
        lines.last().map(|line| line.chars().filter(|c| !c.is_control()).take(300).collect())
    }
}
