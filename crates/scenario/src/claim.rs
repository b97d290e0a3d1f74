use faultline_record::{self as record, Outcome, Role};

use crate::Case;

/// Whether a script's failure is that of an import. Hugging Face's lazy modules raise theirs as `RuntimeError`.
pub fn is_import_error(detail: &str) -> bool {
    ["ImportError", "ModuleNotFoundError", "RuntimeError: Failed to import"]
        .iter()
        .any(|error| detail.starts_with(error))
}

/// A way of failing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symptom {
    pub outcome: Outcome,
    /// Text that the case's detail has to contain.
    pub signature: Option<String>,
}

impl From<Outcome> for Symptom {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, signature: None }
    }
}

impl Symptom {
    pub fn new(outcome: Outcome, signature: &str) -> Self {
        Self { outcome, signature: Some(signature.into()) }
    }

    /// Each failure that has a text of its own, where that text contains `signature`.
    pub fn any_with(signature: &str) -> Vec<Self> {
        use Outcome::*;
        [Error, Crash, Oom, Wrong, NonFinite].map(|outcome| Self::new(outcome, signature)).into()
    }

    pub fn shown_by(&self, case: &record::Case) -> bool {
        case.outcome == self.outcome
            && self.signature.as_ref().is_none_or(|signature| case.detail.contains(signature))
    }
}

/// What a claim's cases are judged by, besides the values that they read back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Measure {
    /// Their inputs have to be unchanged too.
    #[default]
    Values,
    /// They have to fit in start-up memory plus 1.5 times the first control's growth, or where
    /// that cannot be enforced, in the device.
    Budget,
    /// They have to fit in the device.
    Capacity,
    /// Their last stage has to keep up with the first control's.
    Pace,
    /// Their memory must not creep over the iterations.
    Growth,
}

/// One trigger, with its controls and workarounds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Claim {
    pub name: String,
    /// What it means, in plain words, when the claim is reproduced.
    pub meaning: String,
    /// The failures that count as the reported one. With none, any does.
    pub symptoms: Vec<Symptom>,
    pub measure: Measure,
    pub trigger: Case,
    pub controls: Vec<Case>,
    pub workarounds: Vec<Case>,
}

impl Claim {
    pub fn new(name: &str, meaning: &str, trigger: Case) -> Self {
        Self {
            name: name.into(),
            meaning: meaning.into(),
            symptoms: Vec::new(),
            measure: Measure::Values,
            trigger,
            controls: Vec::new(),
            workarounds: Vec::new(),
        }
    }

    #[must_use]
    pub fn symptoms(mut self, symptoms: impl IntoIterator<Item = impl Into<Symptom>>) -> Self {
        self.symptoms.extend(symptoms.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn measure(self, measure: Measure) -> Self {
        Self { measure, ..self }
    }

    /// A control that is the trigger's own work, as an f32 control is in an f32 cell, is left out.
    #[must_use]
    pub fn control(mut self, control: Case) -> Self {
        if control.hash() != self.trigger.hash() {
            self.controls.push(control);
        }
        self
    }

    #[must_use]
    pub fn workarounds(mut self, workarounds: impl IntoIterator<Item = Case>) -> Self {
        self.workarounds.extend(workarounds);
        self
    }

    pub fn accepts(&self, case: &record::Case) -> bool {
        // A script with a slip of its own has not shown a bug, unless that is the bug.
        let unstarted = is_import_error(&case.detail)
            || [
                "SyntaxError",
                "IndentationError",
                "TabError",
                "NameError",
                "FileNotFoundError",
                "AttributeError: module ",
            ]
            .iter()
            .any(|error| case.detail.starts_with(error));
        let declared =
            |symptom: &Symptom| symptom.shown_by(case) && (symptom.signature.is_some() || !unstarted);
        case.outcome.failed()
            && if self.symptoms.is_empty() { !unstarted } else { self.symptoms.iter().any(declared) }
    }

    /// In the order in which they run: a budget or a pace comes from the first control.
    pub fn cases(&self) -> impl Iterator<Item = (Role, &Case)> {
        let controls = self.controls.iter().map(|case| (Role::Control, case));
        controls
            .chain([(Role::Trigger, &self.trigger)])
            .chain(self.workarounds.iter().map(|case| (Role::Workaround, case)))
    }
}
