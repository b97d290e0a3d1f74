use faultline_record::{self as record, Outcome, Role, on_one_line, without_figures};

use crate::Case;

/// Whether a script's failure is that of an import. Hugging Face's lazy modules raise theirs as `RuntimeError`.
pub fn is_import_error(detail: &str) -> bool {
    ["ImportError", "ModuleNotFoundError", "RuntimeError: Failed to import"]
        .iter()
        .any(|error| detail.starts_with(error))
}

/// Whether a script failed for its set-up, or a slip of its own. That shows no bug, unless a signature says so.
pub(crate) fn is_slip(case: &record::Case) -> bool {
    let slips = [
        "SyntaxError",
        "IndentationError",
        "TabError",
        "NameError",
        "FileNotFoundError",
        "AttributeError: module ",
    ];
    let is_named = is_import_error(&case.detail) || slips.iter().any(|slip| case.detail.starts_with(slip));
    case.outcome.failed() && (case.broken_setup || is_named)
}

/// What two failures of one kind have in common.
pub fn failure_kind(case: &record::Case) -> String {
    match case.outcome {
        Outcome::Error => without_figures(&case.detail),
        Outcome::Crash => case.detail.split([' ', ':']).next().unwrap_or_default().into(),
        outcome => outcome.to_string(),
    }
}

/// A way of failing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symptom {
    pub outcome: Outcome,
    /// Text that the whole failure has to contain.
    pub signature: Option<String>,
    /// The failure has to be an `assert` that failed.
    asserted: bool,
}

impl From<Outcome> for Symptom {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, signature: None, asserted: false }
    }
}

impl Symptom {
    pub fn new(outcome: Outcome, signature: &str) -> Self {
        Self { outcome, signature: Some(signature.into()), asserted: false }
    }

    /// Each failure that has a text of its own, where that text contains `signature`.
    pub fn any_with(signature: &str) -> Vec<Self> {
        use Outcome::*;
        [Error, Crash, Oom, Wrong, NonFinite].map(|outcome| Self::new(outcome, signature)).into()
    }

    /// A script most often shows wrong values by asserting the right ones. This adds that form of each such symptom.
    pub fn with_asserts(symptoms: Vec<Self>) -> Vec<Self> {
        let asserts: Vec<Self> = symptoms
            .iter()
            .filter(|own| matches!(own.outcome, Outcome::Wrong | Outcome::NonFinite))
            .map(|own| Self { outcome: Outcome::Error, ..own.clone() })
            .filter(|error| !symptoms.contains(error))
            .map(|error| Self { asserted: true, ..error })
            .collect();
        [symptoms, asserts].concat()
    }

    pub fn shown_by(&self, case: &record::Case) -> bool {
        let whole = if case.whole_failure.is_empty() { &case.detail } else { &case.whole_failure };
        case.outcome == self.outcome
            && (!self.asserted || whole.starts_with("AssertionError"))
            && self
                .signature
                .as_ref()
                .is_none_or(|signature| on_one_line(whole).contains(&on_one_line(signature)))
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
    /// Under [`Measure::Pace`], by how many percent a case may take longer than the first control.
    pub slower: f64,
    /// The bug's fix is that the framework refuses the call, so a trigger that is refused passes.
    pub refusal_passes: bool,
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
            slower: 25.0,
            refusal_passes: false,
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
        let unstarted = is_slip(case);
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
