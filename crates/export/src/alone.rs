//! Tries an exported script by itself. It has to end as its claims did.

use std::fs;

use faultline_record::{self as record, Outcome, without_figures};
use faultline_runner::{Request, RunError, Runner};
use faultline_scenario::{Case, Claim, Script, failure_kind};

use crate::{Subject, endings};

/// How many words of a message have to come again. Its end may be another step's, or a traceback's.
const START_OF_MESSAGE: usize = 10;

/// Whether `alone` failed as the claim's `trigger` did.
fn agrees(claim: &Claim, trigger: &record::Case, alone: &record::Case) -> bool {
    let printed = &alone.whole_failure;
    let says =
        |line: &str| printed.lines().any(|own| own.trim_end().trim_start_matches("SystemExit: ") == line);
    match trigger.outcome {
        Outcome::Pass => alone.outcome == Outcome::Pass,
        Outcome::Timeout => alone.outcome == Outcome::Timeout,
        Outcome::Crash if alone.outcome == Outcome::Crash => failure_kind(alone) == failure_kind(trigger),
        _ if alone.outcome != Outcome::Error && alone.outcome != trigger.outcome => false,
        Outcome::Error => {
            let failure = trigger.whole_failure.lines().next().unwrap_or_default();
            let message = failure.split_once(": ").map_or(failure, |(_, message)| message);
            let message = ["; from ", " at step "]
                .iter()
                .fold(message, |own, end| own.split(end).next().unwrap_or(own));
            let start = || message.split(' ').take(START_OF_MESSAGE).collect::<Vec<_>>().join(" ");
            let wanted = without_figures(&endings::signature(claim).unwrap_or_else(start));
            // A test runner exits by itself, and a script may.
            let is_own = says(&endings::reproduced(claim)) || (!says(endings::OTHER) && !alone.broken_setup);
            is_own && without_figures(printed).contains(&wanted)
        }
        _ => says(&endings::reproduced(claim)),
    }
}

/// `files` start with the script.
pub fn disagreement(
    runner: &mut Runner,
    subject: &Subject<'_>,
    files: &[(String, Vec<u8>)],
) -> Result<Option<String>, RunError> {
    let scratch = runner.folder()?;
    let (out, mut script) = (scratch.path().join("out"), Script::new(include_str!("alone.py")));
    script.path = Some(scratch.path().join("alone.py"));
    fs::create_dir(&out)
        .and_then(|()| files.iter().try_for_each(|(name, bytes)| fs::write(out.join(name), bytes)))
        .map_err(runner.scratch_error())?;
    let case = Case::new("script", script).env("EXPORTED", &files[0].0);
    let mut trial = subject.scenario.clone().with_claims(vec![Claim::new("export", "", case)]);
    (trial.dtypes, trial.guessed_dtypes, trial.guessed_backends) = (Vec::new(), false, false);
    trial.runs_on = faultline_scenario::Stack::on(&[subject.backend]);
    let mut request = Request::new(vec![trial.into()], scratch.path().into());
    request.backends = vec![subject.backend];
    let summary = faultline_runner::run(runner, &request)?;
    let Some(alone) = summary.cases().next() else {
        return Ok(Some(format!("{} could not be tried alone", files[0].0)));
    };
    let differs = |claim: &&Claim| {
        subject.triggers.get(&claim.name).is_some_and(|trigger| !agrees(claim, trigger, alone))
    };
    Ok(subject.claims.iter().find(differs).map(|claim| {
        let how = if alone.outcome == Outcome::Pass {
            "it passes"
        } else {
            alone.detail.trim_start_matches("SystemExit: ")
        };
        format!("run alone, {} does not end as `{}` did: {how}", files[0].0, claim.name)
    }))
}
