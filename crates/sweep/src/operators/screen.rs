//! Rules on variations: eager ones in batches, and compiled ones as a case of several.

use std::time::{Duration, Instant};

use faultline_program::{Program, Step};
use faultline_record::{self as record, Line, Outcome, Phase};
use faultline_runner::{Answer, Batch, RunError, Runner, Selection, Target};
use faultline_scenario::{Case, Claim, Scenario};
use rayon::prelude::*;

use super::variation::Variation;
use crate::inputs::{Inputs, Needs};
use crate::judge::{self, Ruling};

pub const COMPILER: &str = "inductor";

#[derive(Debug, Clone)]
pub struct Screened {
    pub ruling: Ruling,
    /// That of the ruling. A derivative is not judged if the op's own result is wrong.
    pub phase: Phase,
    pub took: Duration,
}

pub struct Screen<'a> {
    pub runner: &'a mut Runner,
    pub target: &'a Target,
    pub inputs: Inputs,
}

impl Screen<'_> {
    fn read(&self, own: &Variation, answer: Answer) -> Screened {
        let Some([ruling, is_derivative, micros]) =
            answer.as_ref().ok().and_then(|reads| <[i64; 3]>::try_from(reads.first()?.1.to_i64()?).ok())
        else {
            let failure = answer.err().unwrap_or((Outcome::Skipped, String::new()));
            return match judge::rule_on_failure(&failure) {
                // The references share the process, and are far slower and larger than the work.
                Ruling::Failed(Outcome::Timeout | Outcome::Oom) => Screened {
                    ruling: Ruling::NotChecked,
                    phase: own.phase,
                    took: self.runner.batch_timeout(),
                },
                ruling => Screened { ruling, phase: own.phase, took: Duration::from_micros(500) },
            };
        };
        let ruling = match ruling {
            0 => Ruling::Right(0.0),
            1 => Ruling::Doubtful,
            3 => Ruling::Failed(Outcome::Wrong),
            4 => Ruling::Failed(Outcome::NonFinite),
            _ => Ruling::NotChecked,
        };
        let phase = if is_derivative == 0 && matches!(ruling, Ruling::Failed(_)) {
            Phase::Forward
        } else {
            own.phase
        };
        Screened { ruling, phase, took: Duration::from_micros(micros as u64) }
    }

    /// Each with its seed, eagerly. `None` for one that is not valid, or that there was no time for.
    pub fn eager(
        &mut self,
        all: &[(&Variation, u64)],
        deadline: Instant,
    ) -> Result<Vec<Option<Screened>>, RunError> {
        let programs: Vec<_> = all.par_iter().map(|(own, _)| own.program("")?.lower().ok()).collect();
        let (mut found, mut left) = (vec![None; all.len()], Vec::from_iter(programs.into_iter().enumerate()));
        while let Some(threads) =
            left.first().map(|(at, _)| all[*at].0.threads).filter(|_| Instant::now() < deadline)
        {
            let chosen = left.extract_if(.., |(at, _)| all[*at].0.threads == threads);
            let (places, mut programs): (Vec<usize>, Vec<Program>) =
                chosen.filter_map(|(at, own)| Some((at, own?))).unzip();
            let mut needs = Needs::default();
            programs.iter_mut().zip(&places).for_each(|(program, &at)| needs.adopt(program, all[at].1));
            let batch = Batch::to_screen(
                &programs,
                &self.inputs.streams(needs),
                threads.or(Some(1)),
                self.runner.folder()?,
            )
            .map_err(self.runner.scratch_error())?;
            for (at, answer) in
                places.into_iter().zip(self.runner.batch(self.target, batch, deadline)?.answers())
            {
                found[at] = Some(self.read(all[at].0, answer));
            }
        }
        Ok(found)
    }

    /// The trigger's line, and whether the controls passed.
    pub fn cell(
        &mut self,
        scenario: Scenario,
        dtype: Option<faultline_program::DType>,
        deadline: Instant,
    ) -> Result<Option<(record::Case, bool)>, RunError> {
        let mut cases = Vec::new();
        self.runner.options.deadline = Some(deadline);
        let ran = self.runner.cell(&Selection::from(scenario), self.target, dtype, &mut |line| {
            cases.extend(if let Line::Case(case) = line { Some(*case) } else { None });
            Ok(())
        });
        self.runner.options.deadline = None;
        ran?;
        let trigger = cases.pop().filter(|case| Instant::now() < deadline || case.outcome.failed());
        Ok(trigger.map(|trigger| (trigger, cases.iter().all(|case| case.outcome == Outcome::Pass))))
    }

    /// Compiles them as one graph, since each compilation costs seconds. A fault that names its tensor leaves the
    /// others open, and after any other failure each half is tried alone.
    pub fn compiled(
        &mut self,
        all: &[Variation],
        deadline: Instant,
    ) -> Result<Vec<Option<Ruling>>, RunError> {
        let prefix = |at: usize| if all.len() > 1 { format!("v{at}_") } else { String::new() };
        let programs = all.iter().enumerate().filter_map(|(at, own)| own.program(&prefix(at)));
        let mut steps = Vec::from_iter(programs.flat_map(|program| program.steps));
        steps.sort_by_key(|step| match step {
            Step::Input(_) => 0,
            Step::View { .. } => 1,
            Step::Operator(_) => 2,
            Step::Derivative(_) => 3,
            _ => 4,
        });
        let mut case = Case::new("compiled", Program { steps });
        (case.compile, case.threads) = (Some(COMPILER.into()), Some(1));
        let scenario =
            Scenario::new("sweep", "", "", move |_| vec![Claim::new("compiled", "", case.clone())]);
        let mut rulings = vec![None; all.len()];
        let Some((case, _)) = self.cell(scenario, None, deadline)? else { return Ok(rulings) };
        let culprit =
            case.damage.as_ref().and_then(|own| (0..all.len()).find(|&at| own.tensor.contains(&prefix(at))));
        match (case.outcome, culprit) {
            (Outcome::Pass, _) => rulings.fill(Some(Ruling::Right(0.0))),
            (outcome, Some(at)) => {
                rulings[at] =
                    Some(if judge::is_marginal(&case) { Ruling::Doubtful } else { Ruling::Failed(outcome) });
            }
            (Outcome::Skipped, _) if !case.not_checked => return Err(RunError::Stopped(case.detail)),
            (Outcome::Skipped, _) => rulings.fill(Some(Ruling::NotChecked)),
            (outcome, _) if all.len() == 1 => {
                rulings[0] = Some(judge::rule_on_failure(&(outcome, case.detail)))
            }
            // Below this, finding the one costs more than it tells.
            (Outcome::Error | Outcome::Unsupported, _) if all.len() <= 6 => {
                rulings.fill(Some(Ruling::Refused))
            }
            _ => {
                let (early, late) = all.split_at(all.len() / 2);
                rulings = [self.compiled(early, deadline)?, self.compiled(late, deadline)?].concat();
            }
        }
        Ok(rulings)
    }
}
