//! A reproduction that is written from recorded results, and not run.

use faultline_record::{Kinship, Outcome, Profile, Role, Verdict};
use faultline_report::Row;
use faultline_scenario::{Claim, Measure, Scenario, Setting, Symptom, Work};

use crate::{Standalone, Subject};

/// The reference of larger tensors takes too long to be made for every scenario.
const LARGEST: u64 = 128 << 20;

/// Only a run gives the true values of steps that are not portable. Without them, a script would
/// pass whatever they return.
fn needs_no_run(claim: &Claim) -> bool {
    let is_of_values = |own: &Symptom| matches!(own.outcome, Outcome::Wrong | Outcome::NonFinite);
    match &claim.trigger.work {
        Work::Program(_) if claim.measure != Measure::Values => true,
        Work::Program(program) if program.is_portable() => {
            program.check().is_ok_and(|estimate| estimate.tensors <= LARGEST)
        }
        Work::Program(_) => !claim.symptoms.is_empty() && !claim.symptoms.iter().any(is_of_values),
        _ => true,
    }
}

/// One claim, for the report's own backend: as it failed there in one of `rows`, or else the first
/// that has a standalone form. With it come its name, backend and dtype, in words.
pub fn untried(scenario: &Scenario, rows: &[Row]) -> Option<(Standalone, String)> {
    let shown = rows
        .iter()
        .find(|row| row.cell.verdict == Verdict::Reproduced && row.cell.kinship == Kinship::Original);
    let named = scenario.original.backends().iter().chain(scenario.runs_on.backends()).next();
    let backend = shown.map(|row| row.cell.backend).or(named.copied()).unwrap_or(faultline_adapters::USUAL);
    let failing = scenario.expectations.iter().flat_map(|known| &known.dtypes);
    let likeliest = failing.chain(&scenario.dtypes).find(|dtype| scenario.dtypes.contains(dtype));
    let dtype = shown.map_or(likeliest.copied(), |row| row.cell.dtype.dtype());
    let profile = shown.map_or(Profile::Quick, |row| row.run.profile);
    let has_failed = |claim: &Claim| {
        shown.is_none_or(|row| {
            row.cell.claims.iter().any(|own| own.claim == claim.name && own.verdict == Verdict::Reproduced)
        })
    };
    let claims = scenario.claims(Setting::new(dtype, profile, Kinship::Original));
    let is_one_of_several = claims.len() > 1;
    claims.into_iter().filter(has_failed).filter(needs_no_run).find_map(|claim| {
        let in_dtype = dtype.map(|dtype| format!(" in {dtype}")).unwrap_or_default();
        let name = if is_one_of_several { format!("`{}` ", claim.name) } else { String::new() };
        let words = format!("{name}on {backend}{in_dtype}");
        let mut subject = Subject::new(scenario, vec![claim], backend, dtype, 0);
        for case in shown.iter().flat_map(|row| &row.cases).filter(|case| case.role == Role::Trigger) {
            subject.damage.extend(case.damage.clone().map(|damage| (case.claim.clone(), damage)));
            subject.triggers.insert(case.claim.clone(), case.clone());
        }
        subject.device = shown.and_then(Row::device).cloned();
        Some((subject.standalone().ok()?, words))
    })
}
