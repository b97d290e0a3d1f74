//! What a scenario says of itself, which results do not record.

use std::collections::{BTreeMap, BTreeSet};

use faultline_program::{DType, Step};
use faultline_record::{Backend, Outcome};
use faultline_scenario::{Claim, Expectation, Scenario, Seen, Stack, Work};

/// What a scenario says of itself, which results do not record.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct About {
    pub summary: String,
    pub url: String,
    pub reported_on: String,
    /// Each claim's meaning, by its name.
    pub claims: BTreeMap<String, String>,
    /// The devices of the report, if it names any.
    pub(super) original: Option<Stack>,
    pub(super) proven: bool,
    pub(super) is_built_in: bool,
    /// `None` where no scenario stands behind this, so that no command can name it.
    pub(super) runs_on: Option<Stack>,
    pub(super) dtypes: Vec<DType>,
    pub(super) packages: Vec<String>,
    pub(super) expectations: Vec<Expectation>,
    pub(super) seen: Option<Seen>,
    pub(super) symptoms: Vec<Outcome>,
    /// The texts of its errors.
    pub(super) signatures: BTreeSet<String>,
    pub(super) ops: BTreeSet<String>,
    /// By the workaround's name.
    pub(super) advice: BTreeMap<String, String>,
    pub(super) script: Option<Script>,
}

#[derive(Debug, Clone)]
pub(super) struct Script {
    pub extension: String,
    pub source: String,
    /// What it runs, and where.
    pub subject: String,
}

fn ops(claim: &Claim) -> Vec<&str> {
    let Work::Program(program) = &claim.trigger.work else { return Vec::new() };
    let names = program.flatten().flat_map(|step| match step {
        Step::Call(call) => vec![call.op.name(), call.op.torch_name()],
        Step::Operator(operator) => vec![operator.name()],
        _ => Vec::new(),
    });
    names.collect()
}

fn symptoms(claim: &Claim) -> impl Iterator<Item = Outcome> {
    // A script shows wrong values by an `assert`, and an error's text is looked for in every kind of failure.
    let is_of_values =
        claim.symptoms.iter().any(|own| matches!(own.outcome, Outcome::Wrong | Outcome::NonFinite));
    claim.symptoms.iter().filter_map(move |own| match own.outcome {
        _ if own.signature.is_some() && claim.symptoms.len() > 2 => Some(Outcome::Error),
        Outcome::Error if is_of_values => None,
        outcome => Some(outcome),
    })
}

impl About {
    pub fn of(scenario: &Scenario) -> Self {
        let claims = scenario.all_claims();
        let cures = claims.iter().flat_map(|claim| &claim.workarounds);
        Self {
            summary: scenario.summary.clone(),
            url: scenario.url.clone(),
            reported_on: scenario.reported_on.clone(),
            claims: claims.iter().map(|claim| (claim.name.clone(), claim.meaning.clone())).collect(),
            original: Some(scenario.original.clone()).filter(|stack| !stack.is_nothing()),
            proven: scenario.proven,
            is_built_in: scenario.file.is_none(),
            runs_on: Some(scenario.runs_on.clone()),
            dtypes: scenario.dtypes.clone(),
            packages: scenario.packages.clone(),
            expectations: scenario.expectations.clone(),
            seen: scenario.seen.clone(),
            symptoms: claims.iter().flat_map(symptoms).collect(),
            signatures: claims
                .iter()
                .flat_map(|own| &own.symptoms)
                .filter_map(|own| own.signature.clone())
                .collect(),
            ops: claims.iter().flat_map(ops).map(String::from).collect(),
            advice: cures.map(|cure| (cure.name.clone(), cure.advice.clone())).collect(),
            script: None,
        }
    }

    /// Offers a program that needs only the framework. `subject` says what it runs, and where.
    pub fn set_script(&mut self, extension: &str, source: String, subject: String) {
        self.script = Some(Script { extension: extension.into(), source, subject });
    }

    pub(super) fn is_reported_on(&self, backend: Backend, device: &str) -> bool {
        self.original.as_ref().is_some_and(|stack| stack.has_device(backend, device))
    }

    /// The backends that the report names. It names none if it is of a whole framework.
    pub(super) fn reported_backends(&self) -> &[Backend] {
        let named = self.original.as_ref().map_or(&[][..], Stack::backends);
        let whole = |own: &Backend| Stack::of(own.framework()).backends() == named;
        if named.first().is_some_and(whole) { &[] } else { named }
    }

    /// Whether it comes with faultline, which found it, and no report.
    pub(super) fn is_own_finding(&self) -> bool {
        self.is_built_in && self.url.is_empty() && self.original.is_some()
    }

    /// Its address, if a browser only fetches that.
    pub(super) fn link(&self) -> Option<&str> {
        Some(&*self.url).filter(|url| url.starts_with("https://") || url.starts_with("http://"))
    }
}
