//! Keeps a checker at work on the spool for as long as the program runs.

use std::time::Duration;

use faultline_record::{Backend, Blame, Diagnosis, Fault};
use faultline_runner::{Runner, Target};
use serde_json::json;

use crate::Plan;
use crate::call::{Call, Recorded};
use crate::spool::{Python, Spool};

#[derive(Debug)]
pub struct Found {
    pub fault: Fault,
    /// Of a backend's fault; or why it is no case.
    pub call: Option<Result<Call, String>>,
}

pub struct Checking<'a> {
    plan: &'a Plan<'a>,
    spool: &'a Spool<'a>,
    /// On the CPU, in the program's own Python.
    pub checker: Option<(Runner, Target)>,
    pub found: Vec<Found>,
    /// The titles of the calls that need no second report.
    reported: Vec<String>,
    notes: Vec<String>,
    torch: Option<String>,
}

impl<'a> Checking<'a> {
    pub fn new(plan: &'a Plan<'a>, spool: &'a Spool<'a>) -> Self {
        Self {
            plan,
            spool,
            checker: None,
            found: Vec::new(),
            reported: Vec::new(),
            notes: Vec::new(),
            torch: None,
        }
    }

    pub fn follow(&mut self, has_ended: impl Fn() -> bool) {
        loop {
            let is_last = has_ended();
            let unopened =
                if self.checker.is_none() { self.spool.all::<Python>("python") } else { Vec::new() };
            let step = match unopened.first() {
                Some(python) => self.open(python),
                None if self.checker.is_some() && self.spool.waiting() > 0 => self.check(),
                _ if is_last => return,
                _ => {
                    std::thread::sleep(Duration::from_millis(20));
                    continue;
                }
            };
            if let Err(why) = step {
                // The program no longer waits for a checker.
                _ = std::fs::write(self.spool.0.join("ended"), "");
                return self.notes.push(format!("The checks stopped early: {why}"));
            }
        }
    }

    fn open(&mut self, python: &Python) -> Result<(), String> {
        let mut options = self.plan.options.clone();
        (options.python, self.torch) = (Some(python.executable.clone()), Some(python.torch.clone()));
        let mut runner = Runner::open(options, self.plan.progress.clone()).map_err(|why| why.to_string())?;
        let cpu = first_target(&mut runner, Backend::TorchCpu)?;
        self.checker = Some((runner, cpu));
        Ok(())
    }

    fn check(&mut self) -> Result<(), String> {
        let Some((runner, cpu)) = &mut self.checker else { return Ok(()) };
        let (folder, known) = (json!(self.spool.0.to_string_lossy()), json!(self.reported));
        let source =
            format!("from faultline_worker.check import recorded\nrecorded.serve(run, {folder}, {known})\n");
        let judged = runner.judge_in_torch(cpu, source).map_err(|why| why.to_string())?;
        if let Some(why) = judged.stopped {
            return if self.spool.abandon(&format!("its reference failed: {why:.160}")) {
                Ok(())
            } else {
                Err(why)
            };
        }
        // The checker keeps the files of its last call if that needs a report.
        let Some((name, ruling)) = self.spool.rulings().pop() else { return Ok(()) };
        let Some(recorded) =
            Recorded::read(self.spool.0, &name).filter(|own| !self.reported.contains(&own.title))
        else {
            return Ok(());
        };
        self.reported.push(recorded.title.clone());
        let mut fault = recorded.place.fault(&recorded.title);
        if ruling == "surrogate" {
            let place = fault.source.unwrap_or_default();
            self.notes.push(format!(
                "{} at {place} is not the slope that autograd finds through its forward. It looks like a surrogate on purpose.",
                fault.op
            ));
            return Ok(());
        }
        let Some(damage) = judged.damage else { return Ok(()) };
        (fault.detail, fault.damage) = (format!("{damage}; against {}.", judged.reference), Some(damage));
        fault.verdict = if recorded.is_custom { Blame::ProgramFault } else { Blame::BackendFault };
        fault.backend = backend_of(&recorded).filter(|_| !recorded.is_custom);
        (self.plan.found)(&fault);
        self.found
            .push(Found { fault, call: (!recorded.is_custom).then(|| recorded.call(self.spool.0, &name)) });
        Ok(())
    }

    /// A diagnosis with no fault yet.
    pub fn counts(&self) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        let left = [("the checks had stopped".into(), self.spool.waiting() as u64)];
        let ruled = self.spool.rulings().into_iter().map(|(_, ruling)| (ruling, 1));
        for (why, count) in
            self.spool.passed_over().into_iter().flatten().chain(ruled).chain(left).filter(|own| own.1 > 0)
        {
            *match &*why {
                "right" | "wrong" => &mut diagnosis.checked,
                "surrogate" => diagnosis.unchecked.entry("it is a surrogate gradient".into()).or_default(),
                _ => diagnosis.unchecked.entry(why).or_default(),
            } += count;
        }
        (diagnosis.notes, diagnosis.torch) = (self.notes.clone(), self.torch.clone());
        diagnosis
    }
}

pub fn first_target(runner: &mut Runner, backend: Backend) -> Result<Target, String> {
    let targets = runner.targets(backend).map_err(|why| why.to_string())?;
    Ok(targets.map_err(|missing| missing.why)?.remove(0))
}

pub fn backend_of(recorded: &Recorded) -> Option<Backend> {
    format!("torch:{}", recorded.device).parse().ok()
}
