//! On which backends and in which dtypes a script is to run: it is run once, to see what it asks for.

use std::collections::BTreeSet;

use faultline_program::DType;
use faultline_protocol::Wish;
use faultline_record::{self as record, Backend, Outcome};
use faultline_scenario::{Scenario, Setting, Stack, Work};

use crate::case::Terms;
use crate::{Request, RunError, Runner, Selection, Target};

impl Runner {
    /// The request, with the backends and dtypes settled of each scenario that leaves them to its scripts.
    pub(crate) fn with_reach(&mut self, request: &Request) -> Result<Request, RunError> {
        let mut settled = request.clone();
        let runs_scripts = |backend: &&Backend| {
            faultline_adapters::of(backend.framework()).is_some_and(|adapter| adapter.runs_torch())
                && self.lacks_plug_in(**backend).is_none()
        };
        let first = request.backends.iter().find(runs_scripts);
        let is_open = |own: &&mut Selection| {
            own.held_back.is_none() && (own.scenario.guessed_backends || own.scenario.guessed_dtypes)
        };
        let open: Vec<&mut Selection> = settled.selections.iter_mut().filter(is_open).collect();
        if let Some(&backend) = first.filter(|_| !open.is_empty())
            && let Ok(targets) = self.targets(backend)?
        {
            for selection in open {
                if let Ok(target) = self.with_packages(&targets[0], &selection.scenario.packages)? {
                    selection.scenario = self.reach(selection, &target, &request.dtypes)?;
                }
            }
        }
        Ok(settled)
    }

    /// The scenario with the backends and dtypes that its scripts ask for. `chosen` are the dtypes that are to be
    /// run, if not all. What the scripts did is kept for their cell.
    pub fn reach(
        &mut self,
        selection: &Selection,
        target: &Target,
        chosen: &[DType],
    ) -> Result<Scenario, RunError> {
        let mut scenario = selection.scenario.clone();
        if !scenario.guessed_backends && !scenario.guessed_dtypes {
            return Ok(scenario);
        }
        let offered = if scenario.guessed_dtypes { &DType::FLOATS[..] } else { &scenario.dtypes };
        let is_run =
            |dtype: &DType| (chosen.is_empty() || chosen.contains(dtype)) && target.device.has_dtype(*dtype);
        let dtype = offered.iter().copied().find(is_run);
        if dtype.is_none() && !scenario.guessed_dtypes && !offered.is_empty() {
            return Ok(scenario);
        }
        let claims =
            scenario.claims(Setting::new(dtype, self.options.profile, scenario.kinship(&target.device)));
        let (mut wishes, mut all_ended) = (BTreeSet::new(), true);
        for claim in claims.iter().filter(|claim| selection.has(&claim.name)) {
            for (role, case) in claim.cases().filter(|(_, case)| matches!(case.work, Work::Script(_))) {
                self.progress.case(&format!("{}/{}", scenario.name, case.name));
                let names = [&*scenario.name, &claim.name, &case.name];
                let mut line = record::Case::new(names, role, target.device.backend, dtype.into());
                line.device = Some(target.device.name.clone());
                let terms =
                    Terms { measure: claim.measure, dtype, allowance: None, refusal: Default::default() };
                let asked = self.measure(target, case, terms, &mut line)?;
                all_ended &= matches!(
                    line.outcome,
                    Outcome::Pass | Outcome::Wrong | Outcome::NonFinite | Outcome::Creep
                );
                // Files are kept beside a run's results, and there is no run yet.
                if !asked.to_attach {
                    let without =
                        (!asked.wishes.contains(&Wish::Dtype)).then_some(Terms { dtype: None, ..terms });
                    for terms in without.into_iter().chain([terms]) {
                        self.done.insert(self.work_key(target, case, terms), line.clone());
                    }
                }
                wishes.extend(asked.wishes);
            }
        }
        // A script that stopped early may have been about to ask, so the guess from its text stands.
        if scenario.guessed_dtypes && (all_ended || wishes.contains(&Wish::Dtype)) {
            scenario.dtypes = if wishes.contains(&Wish::Dtype) { DType::FLOATS.into() } else { Vec::new() };
        }
        if scenario.guessed_backends && (all_ended || wishes.contains(&Wish::Device)) {
            scenario.runs_on = if wishes.contains(&Wish::Device) {
                Stack::torch()
            } else {
                Stack::on(&[faultline_adapters::USUAL])
            };
        }
        (scenario.guessed_backends, scenario.guessed_dtypes) = (false, false);
        Ok(scenario)
    }
}
