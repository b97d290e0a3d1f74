//! Many short programs in one worker. Only running them needs the runner, so another thread can
//! prepare the next batch and judge the last meanwhile.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use faultline_program::{HostTensor, Program};
use faultline_protocol::answers::{self, Reads};
use faultline_protocol::{Failure, Job, Task, tensors};
use faultline_record::{Bytes, Framework, Outcome};
use faultline_worker_torch::Sources;
use tempfile::TempDir;

use crate::limits::Limits;
use crate::observed::Ending;
use crate::{RunError, Runner, Target, assess};

/// For one short program, unless the user has set a limit.
const SILENCE: Duration = Duration::from_secs(20);
const CAP: Bytes = Bytes::mib(4096);
/// Spinning threads would take the cores from the judge, and memory that glibc gives back to the
/// system after each program costs more to get again than the program does.
const ENV: [(&str, &str); 3] = [
    ("OMP_WAIT_POLICY", "PASSIVE"),
    ("MALLOC_MMAP_THRESHOLD_", "33554432"),
    ("MALLOC_TRIM_THRESHOLD_", "268435456"),
];

/// The tensors that a program read, each with the index of its `read` step; or why there are none.
pub type Answer = Result<Reads, Unanswered>;
type Unanswered = (Outcome, String);

#[derive(Debug)]
pub struct Batch {
    task: Task,
    threads: Option<u32>,
    folder: TempDir,
}

impl Batch {
    /// Of checked and lowered programs that only compute and read. `folder` is from [`Runner::folder`].
    pub fn new(
        framework: Framework,
        programs: &[Program],
        streams: &BTreeMap<String, HostTensor>,
        threads: Option<u32>,
        folder: TempDir,
    ) -> io::Result<Self> {
        let adapter = faultline_adapters::of(framework)
            .ok_or_else(|| io::Error::other(format!("this build has no adapter for {framework}")))?;
        Self::with_streams(|path| adapter.batch(programs, path), streams, threads, folder)
    }

    /// Of checked and lowered programs of any of torch's operators. Each is answered as `check/screen.py` says.
    #[doc(hidden)]
    pub fn to_screen(
        programs: &[Program],
        streams: &BTreeMap<String, HostTensor>,
        threads: Option<u32>,
        folder: TempDir,
    ) -> io::Result<Self> {
        let source = |own: &Program| {
            Sources::new(own.clone(), None).screen().unwrap_or("raise NotImplementedError".into())
        };
        let sources = programs.iter().map(source).collect();
        Self::with_streams(|streams| Task::Sources { sources, streams }, streams, threads, folder)
    }

    /// `task` is given the file in which they are saved.
    fn with_streams(
        task: impl FnOnce(PathBuf) -> Task,
        streams: &BTreeMap<String, HostTensor>,
        threads: Option<u32>,
        folder: TempDir,
    ) -> io::Result<Self> {
        let path = folder.path().join("streams.safetensors");
        tensors::save(&path, streams)?;
        Ok(Self { task: task(path), threads, folder })
    }

    /// Drops the first programs, and returns how many are left.
    fn skip(&mut self, count: usize) -> usize {
        fn rest<T>(all: &mut Vec<T>, count: usize) -> usize {
            all.drain(..count.min(all.len()));
            all.len()
        }
        match &mut self.task {
            Task::Sources { sources, .. } => rest(sources, count),
            Task::Programs { programs, .. } => rest(programs, count),
            _ => 0,
        }
    }
}

/// A batch that has run.
#[derive(Debug)]
pub struct Answered {
    /// For each worker, its file, the count of programs that it answered, and what ended it early.
    workers: Vec<(PathBuf, usize, Option<Unanswered>)>,
    _folder: TempDir,
}

fn read(file: &Path) -> Vec<Result<Reads, Failure>> {
    answers::parse(&std::fs::read(file).unwrap_or_default())
}

impl Answered {
    /// In the programs' order. Those that the deadline cut off have none.
    pub fn answers(self) -> Vec<Answer> {
        let mut all = Vec::new();
        for (file, count, end) in self.workers {
            let mut own = read(&file);
            own.resize(count, Err(Failure::Unavailable("its result cannot be read".into())));
            all.extend(own.into_iter().map(|answer| answer.map_err(|failure| assess::failed(&failure, ""))));
            all.extend(end.map(Err));
        }
        all
    }
}

impl Runner {
    /// The longest that one program of a batch may take.
    pub fn batch_timeout(&self) -> Duration {
        self.options.timeout.unwrap_or(SILENCE)
    }

    /// Runs a batch in a new process, and after each crash or hang goes on in another.
    pub fn batch(
        &mut self,
        target: &Target,
        mut batch: Batch,
        deadline: Instant,
    ) -> Result<Answered, RunError> {
        let mut limits = Limits::new(&self.options, Some(&target.device), None);
        (limits.silence, limits.cap, limits.deadline) = (self.batch_timeout(), CAP, Some(deadline));
        let env = ENV.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let (mut workers, mut left) = (Vec::new(), batch.skip(0));
        while left > 0 && Instant::now() < deadline {
            let mut job = Job::new(target.device.backend, batch.task.clone(), batch.folder.path().into());
            job.threads = batch.threads;
            let seen = self.attempt(target, job, &env, true, limits)?;
            let end = assess::stopped(&seen, None, limits, "").map(|(outcome, why)| match seen.ending {
                Ending::Died(_) => (Outcome::Crash, why),
                _ => (outcome, why),
            });
            match (&seen.ending, &seen.step, &end) {
                (Ending::OutOfTime, None, _) => break,
                (Ending::Failed(Failure::Unavailable(why)), ..) | (_, None, Some((_, why))) => {
                    return Err(RunError::Stopped(format!(
                        "{}: {}",
                        target.device.backend,
                        self.scrubber.clean(why)
                    )));
                }
                _ => {}
            }
            let file = batch.folder.path().join(workers.len().to_string());
            std::fs::rename(batch.folder.path().join(answers::FILE), &file).map_err(self.scratch_error())?;
            // Any of its programs may be the one whose work was dropped.
            if let Some(failure) = seen.unraised_failure() {
                let failed = Some(assess::failed(&failure, ""));
                workers.extend((0..left).map(|_| (PathBuf::new(), 0, failed.clone())));
                break;
            }
            let reached = if end.is_some() { read(&file).len().min(left - 1) } else { left };
            workers.push((file, reached, end.filter(|_| seen.ending != Ending::OutOfTime)));
            left = batch.skip(reached + 1);
        }
        Ok(Answered { workers, _folder: batch.folder })
    }
}
