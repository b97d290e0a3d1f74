//! What runs on one device, in which order, and for how long.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use faultline_program::{DType, Program};
use faultline_record::{self as record, Figure, Line, Outcome, Verdict};
use faultline_runner::{Batch, Progress, RunError, Runner, Selection, Target};
use faultline_scenario::{Case, Claim, Measure, Scenario};

use crate::check::{Answer, Check, Kind};
use crate::sheet::{Confirmed, Sheet};
use crate::standard::{self, Standard};
use crate::{Plan, SEED, known, model_ops, share_of};

/// One check may take this share of the budget at first.
const PATIENCE: u32 = 6;
/// Starting a worker takes longer than this.
const TOO_SHORT: Duration = Duration::from_millis(100);

pub struct Schedule<'a> {
    pub runner: &'a mut Runner,
    pub target: &'a Target,
    pub plan: &'a Plan,
    pub progress: &'a dyn Progress,
    pub sheet: &'a mut Sheet,
    pub end: Instant,
    /// Called whenever the sheet has more.
    pub publish: &'a dyn Fn(&Sheet),
}

fn until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}

impl Schedule<'_> {
    /// The grades come first, then the figures. Last, a check that seemed to hang gets the time that is left,
    /// since some drivers take long to compile a kernel.
    pub fn run(&mut self) -> Result<(), RunError> {
        let (device, own_timeout) = (&self.target.device, self.runner.options.timeout);
        let is_gpu = !device.host_memory && !device.software;
        let dtypes =
            Vec::from_iter(self.plan.dtypes.iter().copied().filter(|&dtype| device.has_dtype(dtype)));
        let (known, left_out) = known::checks(&self.plan.known, device, &dtypes);
        self.sheet.checks =
            dtypes.iter().flat_map(|&dtype| model_ops::checks(dtype, is_gpu)).chain(known).collect();
        (self.sheet.device, self.sheet.left_out) = (Some(device.clone()), left_out);
        let timed = Vec::from_iter((0..3).flat_map(|at| {
            dtypes.iter().map(move |&dtype| (dtype, standard::timed(dtype, is_gpu)[at].clone()))
        }));
        self.sheet.figures = timed.iter().map(|(dtype, standard)| untimed(*dtype, standard)).collect();
        (self.publish)(self.sheet);

        self.runner.options.timeout = own_timeout.or(Some(self.plan.budget / PATIENCE));
        for (at, &dtype) in dtypes.iter().enumerate() {
            self.progress.case(&format!("checking {dtype}"));
            self.batch(|check| check.dtype == dtype, share_of(self.end, dtypes.len() - at))?;
        }
        for &dtype in &dtypes {
            self.batch(|check| check.dtype == dtype && check.answer == Answer::NoTime, self.end)?;
        }
        self.confirm_known_bugs(share_of(self.end, 3))?;
        self.progress.case("measuring memory");
        let dropped = self.alone(standard::load_and_drop(), Measure::Capacity, share_of(self.end, 3))?;
        self.sheet.memory =
            dropped.filter(|case| case.outcome == Outcome::Pass).as_ref().and_then(standard::returned);
        for (at, (dtype, standard)) in timed.iter().enumerate() {
            self.progress.case(&format!("timing {} in {dtype}", standard.work));
            // A few figures are worth more than many that are all cut off.
            let end = share_of(self.end, timed.len() - at).max(Instant::now() + self.plan.budget / PATIENCE);
            self.time(at, standard, end.min(self.end))?;
        }
        self.runner.options.timeout = own_timeout.or(Some(until(self.end).mul_f64(0.8)));
        if self.runner.batch_timeout() > self.plan.budget / PATIENCE && own_timeout.is_none() {
            self.progress.case("waiting for a slow check");
            self.batch(
                |check| matches!(check.answer, Answer::Silent(_)) && !matches!(check.kind, Kind::Timed),
                self.end,
            )?;
        }
        self.runner.options.timeout = own_timeout;
        Ok(())
    }

    /// Runs the checks in one process, and in a new one after each crash. They are judged even after `end`.
    fn batch(&mut self, is_due: impl Fn(&Check) -> bool, end: Instant) -> Result<(), RunError> {
        let due = Vec::from_iter((0..self.sheet.checks.len()).filter(|&at| is_due(&self.sheet.checks[at])));
        if due.is_empty() || until(end) < TOO_SHORT {
            return Ok(());
        }
        let programs = || due.iter().map(|&at| &self.sheet.checks[at].program);
        let streams: BTreeMap<_, _> = programs().flat_map(|program| program.streams(SEED)).collect();
        let lowered: Vec<Program> = programs()
            .map(Program::lower)
            .collect::<Result<_, _>>()
            .map_err(|why| RunError::Stopped(why.to_string()))?;
        let batch =
            Batch::new(self.sheet.backend.framework(), &lowered, &streams, None, self.runner.folder()?)
                .map_err(self.runner.scratch_error())?;
        // The last fifth of all the time is kept for the references.
        let deadline = end.min(self.end - until(self.end) / 5);
        let answers = match self.runner.batch(self.target, batch, deadline) {
            Ok(answered) => answered.answers(),
            Err(RunError::Stopped(why)) => vec![Err((Outcome::Skipped, why)); due.len()],
            Err(error) => return Err(error),
        };
        let patience = self.runner.batch_timeout().as_secs_f64();
        for (at, answer) in due.into_iter().zip(answers) {
            let check = &mut self.sheet.checks[at];
            check.answer = match answer {
                Ok(_) if until(self.end).is_zero() => continue,
                Ok(reads) => Answer::of_reads(&reads, &faultline_oracle::expect(&check.program, &streams)),
                Err((outcome, words)) => Answer::of_failure(outcome, words, patience),
            };
            (self.publish)(self.sheet);
        }
        Ok(())
    }

    /// The cases and the verdict of a scenario, each case in a process of its own.
    fn cell(
        &mut self,
        selection: &Selection,
        dtype: Option<DType>,
        end: Instant,
    ) -> Result<Option<(Vec<record::Case>, Verdict)>, RunError> {
        if until(end) < TOO_SHORT {
            return Ok(None);
        }
        let mut cases = Vec::new();
        self.runner.options.deadline = Some(end);
        let cell = self.runner.cell(selection, self.target, dtype, &mut |line| {
            cases.extend(if let Line::Case(case) = line { Some(*case) } else { None });
            Ok(())
        })?;
        Ok(Some((cases, cell.verdict)))
    }

    /// `None` if the time ran out.
    fn alone(
        &mut self,
        program: Program,
        measure: Measure,
        end: Instant,
    ) -> Result<Option<record::Case>, RunError> {
        let claim = Claim::new("standard", "", Case::new("work", program)).measure(measure);
        let scenario = Scenario::new("checkup", "", "", move |_| vec![claim.clone()]);
        let case = self.cell(&scenario.into(), None, end)?.and_then(|(mut cases, _)| cases.pop());
        Ok(case.filter(|case| case.outcome != Outcome::Skipped || !until(end).is_zero()))
    }

    fn time(&mut self, at: usize, standard: &Standard, end: Instant) -> Result<(), RunError> {
        // Under `Capacity` the result is judged, and the large inputs are not read back.
        let Some(case) = self.alone(standard.program.clone(), Measure::Capacity, end)? else { return Ok(()) };
        let answer = Answer::of_case(&case, self.runner.batch_timeout().as_secs_f64());
        let figure = &mut self.sheet.figures[at];
        self.sheet.computed_in.extend(case.computed_in.map(|other| (Some(figure.dtype).into(), other)));
        figure.missing = match answer {
            Answer::Right => None,
            Answer::Wrong(_) | Answer::Inexact(_) => Some("wrong".into()),
            Answer::Crashed(_) | Answer::Failed(_) => Some("failed".into()),
            Answer::Lacking(_) | Answer::FellBack => Some("lacking".into()),
            Answer::NoTime | Answer::Silent(_) => Some(NO_TIME.into()),
            Answer::Unjudged(_) | Answer::NoMemory => Some("not checked".into()),
        };
        if answer == Answer::Right {
            (figure.its_per_sec, figure.peak_bytes) = (case.its_per_sec, case.peak_bytes);
            figure.peak_source = case.peak_source;
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            figure.overloaded = case.was_busy(cores as u32);
        } else if answer.is_fault() {
            let check = Check::new(standard.name, Kind::Timed, figure.dtype, &standard.program);
            self.sheet.checks.push(Check { answer, ..check });
        }
        (self.publish)(self.sheet);
        Ok(())
    }

    /// A trigger that fails may do so for another cause. Its controls tell, and its workarounds are tried with them.
    fn confirm_known_bugs(&mut self, end: Instant) -> Result<(), RunError> {
        for check in self.sheet.checks.clone().into_iter().filter(|check| check.answer.is_fault()) {
            let Kind::Known(scenario, claim) = check.kind else { continue };
            if self.sheet.confirmed(&scenario.name).is_some() {
                continue;
            }
            self.progress.case(&format!("confirming {}", scenario.name));
            let mut selection = Selection::from(*scenario);
            selection.claims = vec![claim];
            if let Some((cases, Verdict::Reproduced)) = self.cell(&selection, Some(check.dtype), end)? {
                let cure = cases.into_iter().find_map(|case| {
                    case.workaround
                        .filter(|did| did.cured == Some(true))
                        .map(|did| (case.case, did.time_ratio))
                });
                self.sheet.confirmed.push(Confirmed { scenario: selection.scenario.name, cure });
                (self.publish)(self.sheet);
            }
        }
        Ok(())
    }
}

pub const NO_TIME: &str = "no time";

fn untimed(dtype: DType, standard: &Standard) -> Figure {
    let mut figure = Figure::default();
    (figure.work, figure.size, figure.dtype) = (standard.work.into(), standard.size.clone(), dtype);
    figure.missing = Some(NO_TIME.into());
    figure
}
