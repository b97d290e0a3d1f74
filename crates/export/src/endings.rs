//! How an exported program tells the bug's own failure from any other.

use faultline_record::{self as record, Outcome};
use faultline_scenario::Claim;
use faultline_worker_torch::spelling::text;
use serde_json::{Value, json};

/// What a program prints, on a line of its own, for each claim that it shows.
pub fn reproduced(claim: &Claim) -> String {
    format!("reproduced: {}", claim.name)
}

/// What it prints before it exits with 3.
pub const OTHER: &str = "this is not the failure that the bug gives";

pub fn signature(claim: &Claim) -> Option<String> {
    let declared = claim.symptoms.iter().find_map(|symptom| symptom.signature.as_ref());
    declared.map(|signature| faultline_record::on_one_line(signature))
}

/// Whether an error may be the bug. `trigger` is how it ran, if it did.
pub fn raises(claim: &Claim, trigger: Option<&record::Case>) -> bool {
    let is_raised = |outcome| matches!(outcome, Outcome::Error | Outcome::Oom | Outcome::Crash);
    match trigger.filter(|trigger| trigger.outcome.failed()) {
        Some(trigger) => is_raised(trigger.outcome),
        None => claim.symptoms.is_empty() || claim.symptoms.iter().any(|symptom| is_raised(symptom.outcome)),
    }
}

/// The name of the exception with which a case failed.
pub fn exception(trigger: &record::Case) -> Option<&str> {
    let name = trigger.detail.split([':', ' ']).next()?;
    let is_name =
        name.starts_with(char::is_uppercase) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (trigger.outcome == Outcome::Error && is_name && name != "SystemExit").then_some(name)
}

/// What the templates need of all this.
pub fn context(claim: &Claim, trigger: Option<&record::Case>) -> Value {
    let raises = raises(claim, trigger);
    let mut context = json!({
        "reproduced": text(&reproduced(claim)), "other": text(OTHER), "raises": raises,
        "signature": signature(claim).filter(|_| raises).map(|signature| text(&signature)),
        "kind": trigger.and_then(exception).map(text),
    });
    context["endings"] = crate::template(include_str!("templates/endings.py.j2"), context.clone()).into();
    context
}
