//! From outcomes to verdicts. Both functions are pure.

use faultline_record::{Case, Cell, ClaimVerdict, Device, Expect, Outcome, Precision, Role, Verdict};

use crate::{Claim, Scenario};

fn what_happened(case: &Case) -> String {
    if case.detail.is_empty() { case.outcome.to_string() } else { case.detail.clone() }
}

/// `cases` are those of `claim` in one cell.
pub fn claim_verdict(scenario: &Scenario, claim: &Claim, cases: &[Case], device: &Device) -> ClaimVerdict {
    let Some(trigger) = cases.iter().find(|case| case.role == Role::Trigger) else {
        return ClaimVerdict::new(&claim.name, Verdict::NotRun, faultline_record::NOT_SELECTED.into());
    };
    let mut controls = cases.iter().filter(|case| case.role == Role::Control);
    let fallback = controls.clone().chain([trigger]).find_map(|case| case.fallback.as_ref());
    let control = controls
        .clone()
        .find(|case| case.outcome.failed())
        .or_else(|| controls.find(|case| !case.outcome.ran()));
    let (verdict, reason) = match (trigger.outcome, fallback, control) {
        _ if trigger.not_checked => (Verdict::Inconclusive, what_happened(trigger)),
        _ if trigger.broken_setup => {
            (Verdict::Inconclusive, format!("its set-up is broken: {}", what_happened(trigger)))
        }
        (Outcome::Unsupported | Outcome::Skipped, ..) => (Verdict::NotRun, what_happened(trigger)),
        (_, Some(warning), _) => (Verdict::Inconclusive, format!("the work fell back to the CPU: {warning}")),
        (_, _, Some(control)) => (Verdict::Inconclusive, blame(control, trigger)),
        (Outcome::Pass, ..) if trigger.expected == Some(Expect::Fail) => {
            (Verdict::NotReproduced, "it passes where it was known to fail".into())
        }
        (Outcome::Pass, ..) => (Verdict::NotReproduced, trigger.detail.clone()),
        _ if claim.accepts(trigger) => {
            (Verdict::Reproduced, format!("{}: {}", claim.meaning, what_happened(trigger)))
        }
        _ => (Verdict::Inconclusive, format!("it fails, but not as reported: {}", what_happened(trigger))),
    };
    let mut judged = ClaimVerdict::new(&claim.name, verdict, reason);
    (judged.not_checked, judged.marginal) = (trigger.not_checked, trigger.marginal);
    let explained =
        |case: &Case| scenario.expectation(case, device).filter(|known| known.explains(claim, case));
    judged.known = control.into_iter().chain([trigger]).find_map(explained).map(|known| known.note.clone());
    judged
}

fn blame(control: &Case, trigger: &Case) -> String {
    let (name, what) = (&control.case, what_happened(control));
    match (control.outcome.ran(), trigger.outcome.failed()) {
        _ if control.outcome == Outcome::Timeout => {
            format!("the control `{name}` ran out of time, so nothing can be said: {what}")
        }
        _ if control.not_checked => format!("the control `{name}` could not be checked: {what}"),
        _ if control.broken_setup => format!("the set-up of the control `{name}` is broken: {what}"),
        (true, true) => format!("the control `{name}` fails too, so this is not the reported bug: {what}"),
        (true, false) => format!("the trigger passes, but the control `{name}` fails: {what}"),
        (false, _) => format!("the control `{name}` did not run: {what}"),
    }
}

/// `cases` are all those of the cell.
pub fn cell_verdict(
    scenario: &Scenario,
    device: &Device,
    dtype: Precision,
    claims: Vec<ClaimVerdict>,
    cases: &[Case],
) -> Cell {
    let mut cell = Cell::new(&scenario.name, device.backend, dtype);
    cell.device = Some(device.name.clone()).filter(|name| !name.is_empty());
    cell.kinship = scenario.kinship(device);
    cell.news = cases.iter().any(|case| case.news);
    if let Some(lead) =
        claims.iter().min_by_key(|claim| (claim.verdict, claim.reason == faultline_record::NOT_SELECTED))
    {
        (cell.verdict, cell.reason, cell.lead_claim) =
            (lead.verdict, lead.reason.clone(), Some(lead.claim.clone()));
        if let Some(known) = lead.known.as_ref().filter(|known| !known.is_empty()) {
            cell.reason += &format!(". Known: {known}");
        }
        if let Some(trigger) = cases
            .iter()
            .find(|case| case.claim == lead.claim && case.role == Role::Trigger && case.outcome.ran())
        {
            (cell.its_per_sec, cell.peak_bytes) = (trigger.its_per_sec, trigger.peak_bytes);
        }
    }
    let not_run: Vec<&str> =
        claims.iter().filter(|claim| claim.verdict == Verdict::NotRun).map(|claim| &*claim.claim).collect();
    if cell.verdict != Verdict::NotRun && !not_run.is_empty() {
        cell.reason +=
            &format!("{}Not run: {}", if cell.reason.is_empty() { "" } else { ". " }, not_run.join(", "));
    }
    cell.unproven = cell.verdict == Verdict::NotReproduced && !scenario.proven;
    cell.claims = claims;
    cell
}

#[cfg(test)]
mod tests {
    use faultline_program::Program;
    use faultline_record::Backend;
    use {Outcome::*, Verdict::*};

    use super::*;
    use crate::{Expectation, Stack};

    fn fixture() -> (Scenario, Claim, Device) {
        let claim = Claim::new("c", "it breaks", crate::Case::new("t", Program::default())).symptoms([Wrong]);
        (Scenario::new("s", "", "", |_| Vec::new()), claim, Device::new(Backend::TorchCpu, "cpu".into()))
    }

    fn case(role: Role, outcome: Outcome) -> Case {
        let mut case = Case::new(["s", "c", "k"], role, Backend::TorchCpu, Precision::F32);
        case.outcome = outcome;
        case
    }

    #[test]
    fn a_claim_needs_its_symptom_and_a_healthy_control() {
        let (scenario, claim, device) = fixture();
        for (trigger, control, verdict) in [
            (Wrong, Pass, Reproduced),
            (Pass, Pass, NotReproduced),
            (Crash, Pass, Inconclusive),
            (Wrong, Wrong, Inconclusive),
            (Pass, Timeout, Inconclusive),
            (Wrong, Skipped, Inconclusive),
            (Pass, Unsupported, Inconclusive),
            (Unsupported, Pass, NotRun),
            (Skipped, Wrong, NotRun),
        ] {
            let cases =
                [case(Role::Trigger, trigger), case(Role::Control, control), case(Role::Workaround, Error)];
            assert_eq!(
                claim_verdict(&scenario, &claim, &cases, &device).verdict,
                verdict,
                "{trigger} beside {control}"
            );
        }
        let mut on_cpu = case(Role::Trigger, Pass);
        on_cpu.fallback = Some("falls back".into());
        assert_eq!(claim_verdict(&scenario, &claim, &[on_cpu], &device).verdict, Inconclusive);
    }

    #[test]
    fn a_cell_takes_the_gravest_claim_and_lists_those_not_run() {
        let (scenario, _, device) = fixture();
        let cell = |verdicts: &[Verdict]| {
            let claims = verdicts
                .iter()
                .map(|&verdict| ClaimVerdict::new(&format!("{verdict}"), verdict, "why".into()))
                .collect();
            cell_verdict(&scenario, &device, Precision::F32, claims, &[])
        };
        assert_eq!(cell(&[NotReproduced, Inconclusive, Reproduced]).verdict, Reproduced);
        assert_eq!(cell(&[NotReproduced, Inconclusive]).verdict, Inconclusive);
        assert_eq!(cell(&[]).verdict, NotRun);
        let partial = cell(&[NotRun, NotReproduced]);
        assert_eq!(
            (partial.verdict, partial.unproven, &*partial.reason),
            (NotReproduced, true, "why. Not run: not-run")
        );
    }

    #[test]
    fn news_is_what_nothing_expects() {
        let (scenario, claim, device) = fixture();
        let (fail, sometimes, pass) = (Some(Expect::Fail), Some(Expect::Intermittent), Some(Expect::Pass));
        for (expect, outcome, news) in [
            (None, Wrong, true),
            (None, Pass, false),
            (pass, Wrong, true),
            (fail, Wrong, false),
            (fail, Pass, true),
            (fail, Crash, true),
            (fail, Skipped, false),
            (sometimes, Wrong, false),
            (sometimes, Pass, false),
        ] {
            let mut scenario = scenario.clone();
            scenario.expectations.extend(expect.map(|expect| Expectation::new(expect, Stack::default(), "")));
            let mut trigger = case(Role::Trigger, outcome);
            scenario.annotate(&claim, &mut trigger, &device);
            assert_eq!(trigger.news, news, "{outcome} where {expect:?}");
        }
    }
}
