//! Running the claims of one cell.

use faultline_program::DType;
use faultline_record::{self as record, Bytes, Cell, Counter, Line, Outcome, Role};
use faultline_scenario::{Case, Claim, Measure, Setting, Work, cell_verdict, claim_verdict};

use crate::case::{FOR_TORCH, Terms};
use crate::refusal::Refusal;
use crate::{RunError, Runner, Selection, Target, workaround};

/// A budget is the start-up memory plus this many times the control's growth.
const BUDGET: f64 = 1.5;
/// A case is slow only if it is so in this many tries, each beside a new run of its control.
const TRIES: usize = 3;

impl Runner {
    /// Runs a scenario on a target in one dtype. Each line goes to `record` as soon as it is known.
    pub fn cell(
        &mut self,
        selection: &Selection,
        target: &Target,
        dtype: Option<DType>,
        record: &mut dyn FnMut(Line) -> Result<(), RunError>,
    ) -> Result<Cell, RunError> {
        let (scenario, device) = (&selection.scenario, &target.device);
        let (mut verdicts, mut all) = (Vec::new(), Vec::new());
        for claim in scenario.claims(Setting::new(dtype, self.options.profile, scenario.kinship(device))) {
            let mut lines: Vec<record::Case> = Vec::new();
            for (role, case) in
                claim.cases().filter(|(_, case)| selection.has(&claim.name) && case.only.contains(device))
            {
                self.progress.case(&format!("{}/{}", claim.name, case.name));
                let mut line = record::Case::new(
                    [&scenario.name, &claim.name, &case.name],
                    role,
                    device.backend,
                    dtype.into(),
                );
                (line.device, line.packages) = (Some(device.name.clone()), device.packages.clone());
                // A script is written for one framework, which is torch unless its scenario names another.
                let is_named = scenario.runs_on.backends().contains(&device.backend);
                if matches!(case.work, Work::Script(_)) && !target.adapter.runs_torch() && !is_named {
                    (line.seed, line.program_hash) = (self.options.seed, case.hash());
                    (line.outcome, line.detail) = (Outcome::Unsupported, FOR_TORCH.into());
                } else {
                    self.case(target, &claim, case, dtype, &lines, &mut line)?;
                }
                scenario.annotate(&claim, &mut line, device);
                record(Line::Case(Box::new(line.clone())))?;
                lines.push(line);
            }
            verdicts.push(claim_verdict(scenario, &claim, &lines, device));
            all.extend(lines);
        }
        let cell = cell_verdict(scenario, device, dtype.into(), verdicts, &all);
        record(Line::Verdict(Box::new(cell.clone())))?;
        Ok(cell)
    }

    /// `before` are the cases of the claim that have run.
    fn case(
        &mut self,
        target: &Target,
        claim: &Claim,
        case: &Case,
        dtype: Option<DType>,
        before: &[record::Case],
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let control = before
            .first()
            .filter(|control| control.role == Role::Control && control.outcome == Outcome::Pass);
        let mut terms =
            Terms { measure: claim.measure, dtype, allowance: None, refusal: Refusal::of(claim, line.role) };
        if claim.measure == Measure::Budget {
            terms.allowance = control.and_then(|control| allowance(control, target));
        }
        self.measure_once(target, case, terms, line)?;
        if let Some(control) =
            control.filter(|_| claim.measure == Measure::Pace && line.role != Role::Control)
        {
            self.keep_pace(target, (case, claim), terms, control, line)?;
        }
        // A right answer from the CPU says nothing of the device, and nor does its speed.
        if let Some(warning) = line.fallback.as_ref().filter(|_| line.outcome == Outcome::Pass) {
            line.detail = format!("the work fell back to the CPU: {warning}");
            (line.outcome, line.not_checked) = (Outcome::Skipped, true);
            (line.its_per_sec, line.coverage) = (None, None);
        }
        if let Some(trigger) = before.iter().find(|case| case.role == Role::Trigger) {
            line.workaround = Some(workaround::weigh(line, case.proof.as_ref(), trigger));
        }
        Ok(())
    }

    pub(crate) fn work_key(&self, target: &Target, case: &Case, terms: Terms) -> String {
        // A script reads the cell's dtype, and the files beside it. A program's hash says it all.
        let script =
            if let Work::Script(script) = &case.work { Some((terms.dtype, &script.path)) } else { None };
        format!(
            "{:?}",
            (
                (&target.device, &target.own.paths),
                case.hash(),
                terms.measure,
                terms.allowance,
                terms.refusal,
                script,
                self.options.seed
            )
        )
    }

    /// Work that this run has done on this target is not done again.
    fn measure_once(
        &mut self,
        target: &Target,
        case: &Case,
        terms: Terms,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let key = self.work_key(target, case, terms);
        match self.done.get(&key) {
            Some(known) => {
                let names = std::mem::replace(line, known.clone());
                (line.scenario, line.claim, line.case, line.role, line.dtype) =
                    (names.scenario, names.claim, names.case, names.role, names.dtype);
            }
            None => {
                self.measure(target, case, terms, line)?;
                self.done.insert(key, line.clone());
            }
        }
        Ok(())
    }

    /// A case that seems slow is run again, and so is its control: the machine may have been busy.
    fn keep_pace(
        &mut self,
        target: &Target,
        (case, claim): (&Case, &Claim),
        terms: Terms,
        control: &record::Case,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let blank = |line: &record::Case| {
            let names = [&*line.scenario, &line.claim, &line.case];
            let mut blank = record::Case::new(names, line.role, line.backend, line.dtype);
            (blank.device, blank.packages) = (line.device.clone(), line.packages.clone());
            blank
        };
        let (mut control, limit) = (control.clone(), 1.0 + claim.slower / 100.0);
        for tried in 1..=TRIES {
            if line.outcome != Outcome::Pass {
                break;
            }
            let Some(lag) = lag(line, &control) else {
                (line.outcome, line.not_checked) = (Outcome::Skipped, true);
                line.detail =
                    "its pace was not checked: it and its control each need two timed passes or more".into();
                break;
            };
            let pace =
                format!("it takes {lag:.2} times as long as its control, where {limit:.2} is the limit");
            if lag < limit || tried == TRIES {
                line.outcome = if lag < limit { Outcome::Pass } else { Outcome::Slow };
                line.detail = format!("{pace}; {}", line.detail);
                break;
            }
            (*line, control) = (blank(line), blank(&control));
            self.measure(target, case, terms, line)?;
            self.measure(target, &claim.controls[0], terms, &mut control)?;
        }
        Ok(())
    }
}

fn lag(case: &record::Case, control: &record::Case) -> Option<f64> {
    let fastest = |case: &record::Case| faultline_judge::fastest_ns(case.timings.last()?);
    Some(fastest(case)? / fastest(control)?)
}

/// `None` where no budget can be enforced, which leaves the device's own limit.
fn allowance(control: &record::Case, target: &Target) -> Option<Bytes> {
    let enforced = if target.device.host_memory {
        Some(Counter::ProcessResident)
    } else {
        target.device.can_cap.then_some(Counter::FrameworkReserved)
    };
    control.peak_growth().filter(|_| control.peak_source == enforced).map(|growth| growth.times(BUDGET))
}
