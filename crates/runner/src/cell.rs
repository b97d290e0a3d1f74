//! Running the claims of one cell.

use faultline_program::DType;
use faultline_record::{self as record, Bytes, Cell, Counter, Line, Outcome, Role};
use faultline_scenario::{Case, Claim, Measure, Setting, cell_verdict, claim_verdict};

use crate::case::Terms;
use crate::{Lab, RunError, Selection, Target, workaround};

/// A budget is the start-up memory plus this many times the control's growth.
const BUDGET: f64 = 1.5;
/// A trigger is slow when its fastest iteration takes this many times its control's.
const SLOW: f64 = 3.0;

impl Lab {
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
                self.case(target, &claim, case, dtype, &lines, &mut line)?;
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
        let mut terms = Terms { measure: claim.measure, dtype, allowance: None };
        if claim.measure == Measure::Budget {
            terms.allowance = control.and_then(|control| allowance(control, target));
        }
        self.measure_once(target, case, terms, line)?;
        if let Some(control) =
            control.filter(|_| claim.measure == Measure::Pace && line.role != Role::Control)
        {
            self.keep_pace(target, (case, &claim.controls[0]), terms, control, line)?;
        }
        if let Some(trigger) = before.iter().find(|case| case.role == Role::Trigger) {
            line.workaround = Some(workaround::weigh(line, case.proof.as_ref(), trigger));
        }
        Ok(())
    }

    /// Work that this run has done on this target is not done again.
    fn measure_once(
        &mut self,
        target: &Target,
        case: &Case,
        terms: Terms,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        // A script reads the cell's dtype. A program's hash says it all.
        let dtype = terms.dtype.filter(|_| matches!(case.work, faultline_scenario::Work::Script(_)));
        let key = format!(
            "{:?}",
            (&target.device, case.hash(), terms.measure, terms.allowance, dtype, self.options.seed)
        );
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
        (case, control): (&Case, &Case),
        terms: Terms,
        paced: &record::Case,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        if line.outcome != Outcome::Pass || lag(line, paced).is_none_or(|lag| lag < SLOW) {
            return Ok(());
        }
        let blank = || {
            record::Case::new([&line.scenario, &line.claim, &line.case], line.role, line.backend, line.dtype)
        };
        let (mut again, mut paced) = (blank(), blank());
        (again.device, again.packages) = (line.device.clone(), line.packages.clone());
        self.measure(target, case, terms, &mut again)?;
        self.measure(target, control, terms, &mut paced)?;
        if let Some(lag) = lag(&again, &paced).filter(|&lag| lag >= SLOW && again.outcome == Outcome::Pass) {
            (again.outcome, again.detail) = (
                Outcome::Slow,
                format!("{lag:.1} times as slow as its control, in a second try too; {}", again.detail),
            );
        }
        *line = again;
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
