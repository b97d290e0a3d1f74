use faultline_program::DType;
use faultline_record::{self as record, Device, Expect, Precision, Role};

use crate::{Claim, Stack, Symptom};

/// What is known of some cases on some stacks. It applies to triggers unless it names cases.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Expectation {
    pub expect: Expect,
    pub stack: Stack,
    /// Why, in words that a verdict can quote.
    pub note: String,
    /// Each list limits nothing while it is empty. A claim is named by the start of its name.
    pub claims: Vec<String>,
    pub cases: Vec<String>,
    pub dtypes: Vec<DType>,
    /// How they fail, if not as their claim says.
    pub symptoms: Vec<Symptom>,
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

impl Expectation {
    pub fn new(expect: Expect, stack: Stack, note: &str) -> Self {
        Self {
            expect,
            stack,
            note: note.into(),
            claims: Vec::new(),
            cases: Vec::new(),
            dtypes: Vec::new(),
            symptoms: Vec::new(),
        }
    }

    pub fn fails(stack: Stack, note: &str) -> Self {
        Self::new(Expect::Fail, stack, note)
    }

    pub fn may_fail(stack: Stack, note: &str) -> Self {
        Self::new(Expect::Intermittent, stack, note)
    }

    pub fn passes(stack: Stack, note: &str) -> Self {
        Self::new(Expect::Pass, stack, note)
    }

    #[must_use]
    pub fn claims(self, claims: &[&str]) -> Self {
        Self { claims: owned(claims), ..self }
    }

    #[must_use]
    pub fn cases(self, cases: &[&str]) -> Self {
        Self { cases: owned(cases), ..self }
    }

    #[must_use]
    pub fn dtypes(self, dtypes: &[DType]) -> Self {
        Self { dtypes: dtypes.into(), ..self }
    }

    #[must_use]
    pub fn symptom(mut self, symptom: impl Into<Symptom>) -> Self {
        self.symptoms.push(symptom.into());
        self
    }

    pub(crate) fn covers(&self, case: &record::Case, device: &Device) -> bool {
        self.stack.contains(device)
            && (self.claims.is_empty() || self.claims.iter().any(|start| case.claim.starts_with(start)))
            && (self.dtypes.is_empty()
                || self.dtypes.iter().any(|&dtype| Precision::from(Some(dtype)) == case.dtype))
            && if self.cases.is_empty() {
                case.role == Role::Trigger
            } else {
                self.cases.contains(&case.case)
            }
    }

    /// Whether the case failed, and in the way that is known.
    pub fn explains(&self, claim: &Claim, case: &record::Case) -> bool {
        let alike = if self.symptoms.is_empty() {
            claim.accepts(case)
        } else {
            self.symptoms.iter().any(|symptom| symptom.shown_by(case))
        };
        self.expect != Expect::Pass && alike
    }
}
