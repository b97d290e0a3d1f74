//! A grade for each dtype of a device, within a time budget. `docs/checkup.md` has the rules.

mod advice;
mod check;
mod grade;
mod known;
mod model_ops;
mod schedule;
mod setup;
mod share;
mod sheet;
mod standard;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use faultline_envs::Installed;
use faultline_program::DType;
use faultline_record::{Backend, Checkup, Device};
use faultline_runner::{Progress, RunError, Runner};
use faultline_scenario::Scenario;

pub use setup::usual_backends;
pub use share::{shareable, validate};

use crate::schedule::Schedule;
use crate::sheet::Sheet;

/// The inputs are the same in every run and on every machine, so that the grades are.
pub const SEED: u64 = 1;

#[derive(Debug)]
pub struct Plan {
    pub backends: Vec<Backend>,
    /// They were not named, so one that is not there is left out, and the CPU stands in for all.
    pub guessed: bool,
    pub dtypes: Vec<DType>,
    /// The user's Python.
    pub installed: Option<Installed>,
    pub known: Vec<Scenario>,
    pub budget: Duration,
    pub end: Instant,
}

/// A checkup under way. Another thread may ask for its results at any time, since a driver can hold this one for good.
#[derive(Debug)]
pub struct Examination {
    plan: Plan,
    sheets: Mutex<Vec<Sheet>>,
}

/// When the first of `parts` equal shares of the time until `end` is over.
fn share_of(end: Instant, parts: usize) -> Instant {
    let now = Instant::now();
    now + end.saturating_duration_since(now) / parts.max(1) as u32
}

impl Examination {
    pub fn new(plan: Plan) -> Self {
        let sheets = plan.backends.iter().map(|&backend| Sheet::new(backend)).collect();
        Self { plan, sheets: Mutex::new(sheets) }
    }

    fn sheets(&self) -> MutexGuard<'_, Vec<Sheet>> {
        self.sheets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn run(&self, runner: &mut Runner, progress: &dyn Progress) -> Result<(), RunError> {
        let count = self.plan.backends.len();
        for (at, &backend) in self.plan.backends.iter().enumerate() {
            progress.cell(at, count, &backend.to_string());
            self.examine(runner, progress, at, share_of(self.plan.end, count - at))?;
        }
        let none_started = self.sheets().iter().all(|sheet| sheet.device.is_none());
        if self.plan.guessed && none_started && !self.plan.backends.contains(&setup::CPU) {
            self.sheets().push(Sheet::new(setup::CPU));
            self.examine(runner, progress, count, self.plan.end)?;
        }
        Ok(())
    }

    fn examine(
        &self,
        runner: &mut Runner,
        progress: &dyn Progress,
        at: usize,
        end: Instant,
    ) -> Result<(), RunError> {
        let mut sheet = self.sheets()[at].clone();
        let publish = |sheet: &Sheet| self.sheets()[at].clone_from(sheet);
        // Finding a device counts toward the first that has one.
        let is_first = self.sheets().iter().all(|own| own.device.is_none());
        let started = if is_first { self.plan.end - self.plan.budget } else { Instant::now() };
        (sheet.started, runner.options.deadline) = (Some(started), Some(end));
        publish(&sheet);
        match runner.targets(sheet.backend)? {
            Ok(targets) => {
                let (plan, target) = (&self.plan, &targets[0]);
                Schedule { runner, target, plan, progress, sheet: &mut sheet, end, publish: &publish }
                    .run()?;
            }
            Err(missing) => sheet.missing = Some(missing.why),
        }
        sheet.ended = Some(Instant::now());
        publish(&sheet);
        Ok(())
    }

    pub fn devices(&self) -> Vec<Device> {
        self.sheets().iter().filter_map(|sheet| sheet.device.clone()).collect()
    }

    /// As far as it has come.
    pub fn results(&self) -> Vec<Checkup> {
        let (sheets, plan) = (self.sheets().clone(), &self.plan);
        // Where nothing starts, the last that was tried stands for all.
        let last = sheets
            .last()
            .map(|sheet| sheet.backend)
            .filter(|_| sheets.iter().all(|sheet| sheet.device.is_none()));
        let (shown, absent): (Vec<&Sheet>, Vec<&Sheet>) = sheets
            .iter()
            .partition(|sheet| !plan.guessed || sheet.device.is_some() || Some(sheet.backend) == last);
        let describe = |sheet: &Sheet| {
            let mut checkup = grade::checkup(sheet, &plan.dtypes);
            setup::add_problems(&mut checkup, &absent, plan, &faultline_meter::gpus());
            advice::add(&mut checkup, sheet, plan);
            checkup
        };
        shown.into_iter().map(describe).collect()
    }
}
