//! Runs trials on one target in batches, and rules on them.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;
use std::time::Instant;

use faultline_program::{HostTensor, Program};
use faultline_record::Framework;
use faultline_runner::{Answered, Batch, RunError, Runner, Target};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tempfile::TempDir;

use crate::inputs::{Inputs, Needs};
use crate::judge::{self, Ruling};
use crate::trial::Trial;

/// A trial and its ruling; `None` if the time ran out first.
pub type Heard = (Trial, Option<Ruling>);

/// Trials with one count of threads, and all that is needed to judge them.
struct Prepared {
    cases: Vec<(Trial, Program)>,
    streams: BTreeMap<String, HostTensor>,
}

impl Prepared {
    fn new(
        trials: Vec<(Trial, u64)>,
        inputs: &mut Inputs,
        framework: Framework,
        folder: TempDir,
    ) -> io::Result<(Self, Batch)> {
        let program = |(trial, _): &(Trial, u64)| trial.program().unwrap_or_default().with_input_checks();
        let (mut programs, mut needs) =
            (trials.par_iter().map(program).collect::<Vec<_>>(), Needs::default());
        programs.iter_mut().zip(&trials).for_each(|(program, (_, seed))| needs.adopt(program, *seed));
        let streams = inputs.streams(needs);
        let batch = Batch::new(framework, &programs, &streams, trials[0].0.threads, folder)?;
        Ok((
            Self { cases: trials.into_iter().map(|(trial, _)| trial).zip(programs).collect(), streams },
            batch,
        ))
    }

    fn rule(self, answered: Answered) -> Vec<Heard> {
        let answers = answered.answers();
        let rule = |(index, (trial, program)): (usize, (Trial, Program))| {
            let ruling =
                answers.get(index).map(|answer| judge::rule(&trial, &program, &self.streams, answer));
            (trial, ruling)
        };
        self.cases.into_par_iter().enumerate().with_max_len(16).map(rule).collect()
    }
}

/// While a worker runs, it has a core to itself. Or it would be slowed at first, and then leave the others idle.
static BESIDE_A_WORKER: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().num_threads((rayon::current_num_threads() - 1).max(1)).build().ok()
});

pub struct BatchRunner<'a> {
    pub lab: &'a mut Runner,
    pub target: &'a Target,
    inputs: Inputs,
    waiting: Option<(Prepared, Batch)>,
    answered: Option<(Prepared, Answered)>,
}

impl<'a> BatchRunner<'a> {
    pub fn new(runner: &'a mut Runner, target: &'a Target) -> Self {
        faultline_process::keep_freed_memory();
        Self { lab: runner, target, inputs: Inputs::default(), waiting: None, answered: None }
    }

    /// One turn of a pipeline. While the worker runs one batch, the one before it is judged and
    /// returned, and `next` gives the one after it: valid trials with one count of threads, or none.
    pub fn turn(
        &mut self,
        next: impl FnOnce() -> Vec<Trial> + Send,
        deadline: Instant,
    ) -> Result<Vec<Heard>, RunError> {
        let (folder, seed, framework) =
            (self.lab.folder()?, self.lab.options.seed, self.target.device.backend.framework());
        let (answered, inputs) = (self.answered.take(), &mut self.inputs);
        let pool = BESIDE_A_WORKER.as_ref().filter(|_| self.waiting.is_some());
        let (ran, (judged, prepared)) = std::thread::scope(|scope| {
            let beside = scope.spawn(move || {
                let prepare = || {
                    let trials: Vec<_> = next().into_iter().map(|trial| (trial, seed)).collect();
                    (!trials.is_empty()).then(|| Prepared::new(trials, inputs, framework, folder))
                };
                let rule =
                    || answered.map(|(prepared, answered)| prepared.rule(answered)).unwrap_or_default();
                match pool {
                    Some(pool) => pool.join(rule, prepare),
                    None => rayon::join(rule, prepare),
                }
            });
            let run = |(prepared, batch)| {
                self.lab.batch(self.target, batch, deadline).map(|answered| (prepared, answered))
            };
            (
                self.waiting.take().map(run),
                beside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        (self.answered, self.waiting) =
            (ran.transpose()?, prepared.transpose().map_err(self.lab.scratch_error())?);
        Ok(judged)
    }

    /// Whether no batch is in the pipeline.
    pub fn is_idle(&self) -> bool {
        self.waiting.is_none() && self.answered.is_none()
    }

    /// Rules on valid trials, each with its seed, outside the pipeline and in new processes.
    pub(crate) fn judge_apart(
        &mut self,
        trials: &[(Trial, u64)],
        deadline: Instant,
    ) -> Result<Vec<Option<Ruling>>, RunError> {
        /// Of one batch, which is all in memory at once.
        const WORK: usize = 1 << 23;
        let (mut rulings, mut left) = (vec![None; trials.len()], (0..trials.len()).collect::<Vec<_>>());
        while let Some(&first) = left.first().filter(|_| Instant::now() < deadline) {
            let mut work = 0;
            let joins = |&mut at: &mut usize| {
                let joins = trials[at].0.threads == trials[first].0.threads && work < WORK;
                work +=
                    if joins { trials[at].0.work().unwrap_or(0) * trials[at].0.passes as usize } else { 0 };
                joins
            };
            let places: Vec<usize> = left.extract_if(.., joins).collect();
            let (chosen, framework) =
                (places.iter().map(|&at| trials[at].clone()), self.target.device.backend.framework());
            let (prepared, batch) =
                Prepared::new(chosen.collect(), &mut self.inputs, framework, self.lab.folder()?)
                    .map_err(self.lab.scratch_error())?;
            for (at, (_, ruling)) in
                places.into_iter().zip(prepared.rule(self.lab.batch(self.target, batch, deadline)?))
            {
                rulings[at] = ruling;
            }
        }
        Ok(rulings)
    }
}
