//! From what was seen of a job to its outcome.

mod alone;
mod checked;
mod memory;
mod traced;
mod values;

use faultline_protocol::Failure;
use faultline_record::{Case, Counter, Device, Outcome, Pattern, Shape};
use faultline_scenario::Measure;

pub use alone::rule_alone;
pub use memory::growth;
pub use traced::rule_on_call;
pub use values::Values;

use crate::limits::Limits;
use crate::observed::{Ending, Observed};

/// A script's way to say that it cannot run here.
const UNSUPPORTED: i32 = 77;
const NO_HONEST_RUN: &str =
    "; with no `honest` run only a few roundings are allowed, so give one if the work sums or cancels";

/// Fills in what was measured, whatever the outcome.
pub fn figures(seen: &Observed, device: &Device, line: &mut Case) {
    line.peak_source = memory::counters(device).into_iter().find(|counter| seen.peaks.contains_key(counter));
    line.peak_bytes = line.peak_source.map(|counter| seen.peaks[&counter]);
    line.baseline_bytes = line.peak_source.and_then(|counter| seen.baseline.get(&counter).copied());
    (line.budget_bytes, line.seconds) = (seen.budget, Some((seen.seconds * 1e3).round() / 1e3));
    line.threads = seen.device.as_ref().and_then(|device| device.threads);
    line.timings = faultline_judge::timings(&seen.laps);
    // A GPU does not slow down with the CPU that the yardstick runs on.
    for timing in line.timings.iter_mut().filter(|_| device.host_memory || device.software) {
        timing.yardsticks =
            faultline_judge::median(seen.paces.get(&timing.label).into_iter().flatten().copied());
    }
    (line.provider, line.computed_in) = (seen.provider.clone(), seen.computed_in.map(|own| Some(own).into()));
    line.first_result_seconds = seen.first_lap.map(|after| after.as_millis() as f64 / 1e3);
    (line.inspected, line.fallback) = (seen.inspected.clone(), seen.fallback.clone());
    line.traced_ops = seen.traced_ops;
    let mut series = seen.series.clone();
    // A counter that never left 0 is not known to count.
    series.counters.retain(|counter, _| seen.peaks.contains_key(counter) || *counter == Counter::ProcessSwap);
    line.memory = Some(series).filter(|series| !series.mark.is_empty());
}

pub fn outcome(
    seen: &Observed,
    values: Values,
    step: Option<String>,
    (measure, limits): (Measure, Limits),
    line: &mut Case,
) {
    (line.error_ratio, line.repeats, line.marginal) = (values.error_ratio, values.repeats, values.marginal);
    line.error = values.error.and_then(|error| format!("{error:.2e}").parse().ok());
    let runs = line.repeats.filter(|repeats| repeats.of > 1);
    let stopped = stopped(seen, step, limits, &memory::summary(seen, line));
    // What a device computed before it dropped some of its work is not its answer.
    let damage = values.damage.filter(|_| seen.unraised_failure().is_none());
    let unjudged = match &seen.ending {
        Ending::Failed(Failure::Unfinished(why)) => Some(why.clone()),
        Ending::Finished => values.unjudged,
        _ => None,
    };
    let covered = values.coverage.as_ref().map(|coverage| match runs {
        _ if coverage.is_nothing() => "its result is empty, as it should be".into(),
        Some(runs) => format!("{coverage}, over {} runs", runs.of),
        None => coverage.to_string(),
    });
    let with_values =
        |words: String| [words].into_iter().chain(covered.clone()).collect::<Vec<_>>().join("; ");
    (line.outcome, line.detail) = match (&damage, stopped, &line.growth) {
        // What was read before a crash still counts.
        (Some(damage), ..) => {
            let outcome =
                if damage.pattern == Pattern::NonFinite { Outcome::NonFinite } else { Outcome::Wrong };
            let often = runs.map(|runs| format!(", in {} of {} runs", runs.failed, runs.of));
            let hint = if values.lacks_honest_run { NO_HONEST_RUN } else { "" };
            let culprit = values.culprit.map(|culprit| format!("; {culprit}")).unwrap_or_default();
            (outcome, format!("{damage}{}{hint}{culprit}", often.unwrap_or_default()))
        }
        (_, None, Some(growth)) if growth.is_creep() => (Outcome::Creep, growth.to_string()),
        _ if let Some(why) = unjudged => {
            line.not_checked = true;
            (Outcome::Skipped, why)
        }
        // The reference's own need of memory or time says nothing about the device.
        (_, Some((Outcome::Oom | Outcome::Timeout, why)), _) if seen.measured.is_some() => {
            (Outcome::Skipped, format!("it ran, and could not be checked: {why}"))
        }
        _ if let Some(missing) = seen.missing_in_child() => {
            line.broken_setup = true;
            (Outcome::Error, format!("{missing} (inside CalledProcessError)"))
        }
        (_, Some(stopped), _) => {
            line.broken_setup = matches!(seen.ending, Ending::Failed(Failure::Setup(_)));
            if matches!(seen.ending, Ending::Died(_)) {
                line.whole_failure = seen.errors.clone();
            }
            stopped
        }
        _ if let Some(why) = values.unread => (Outcome::Skipped, why),
        (.., Some(growth)) if growth.shape == Shape::Unknown => (Outcome::Skipped, growth.to_string()),
        (.., Some(growth)) => (Outcome::Pass, with_values(growth.to_string())),
        _ if measure != Measure::Values => (Outcome::Pass, with_values(memory::summary(seen, line))),
        _ => (Outcome::Pass, covered.unwrap_or("it ran to its end".into())),
    };
    if let Some(other) = line.computed_in.filter(|_| line.outcome.ran()) {
        line.detail += &format!("; it was computed in {other}");
    }
    let references = Vec::from_iter(values.references).join("; ");
    line.reference = Some(references).filter(|names| !names.is_empty() && values.coverage.is_some());
    (line.coverage, line.spots) = (values.coverage, values.spots);
    line.damage = damage;
    if line.damage.is_some() {
        line.timings.iter_mut().for_each(|timing| timing.its_per_sec = None);
    } else if matches!(line.outcome, Outcome::Pass | Outcome::Creep) {
        line.its_per_sec = line.timings.last().and_then(|timing| timing.its_per_sec);
    }
}

/// The outcome of a job that did not reach its end.
pub fn stopped(
    seen: &Observed,
    step: Option<String>,
    limits: Limits,
    memory: &str,
) -> Option<(Outcome, String)> {
    let at = step.map(|step| format!(" at {step}")).unwrap_or_default();
    let last_words = seen.last_words().map(|words| format!(": {words}")).unwrap_or_default();
    Some(match &seen.ending {
        Ending::Finished => return None,
        Ending::Failed(failure) => failed(failure, &at),
        Ending::Died(exit) if !seen.started => {
            (Outcome::Skipped, format!("the worker did not start, and ended with {exit}{last_words}"))
        }
        Ending::Died(exit) if exit.code == Some(UNSUPPORTED) => {
            (Outcome::Unsupported, format!("the script exited with {UNSUPPORTED}"))
        }
        Ending::Died(exit) if exit.is_crash() || !at.is_empty() => {
            (Outcome::Crash, format!("{exit}{at}{last_words}"))
        }
        Ending::Died(exit) => (Outcome::Error, format!("{exit}{last_words}")),
        Ending::Hung(after) => (
            Outcome::Timeout,
            format!("no end after {} s{at}; --timeout changes the limit", after.as_secs_f64()),
        ),
        Ending::OutOfTime => (Outcome::Skipped, "the time ran out".into()),
        Ending::OverBudget => (Outcome::Oom, format!("over its budget{at}; {memory}")),
        Ending::OverCap(cap) => (Outcome::Oom, format!("stopped at {cap}{at}, far more than the work needs")),
        Ending::OverHost => (Outcome::Skipped, format!("stopped for memory{at}; {}", limits.host_words())),
    })
}

pub fn failed(failure: &Failure, at: &str) -> (Outcome, String) {
    match failure {
        Failure::Unsupported(why) => (Outcome::Unsupported, why.clone()),
        Failure::Unavailable(why) | Failure::TooLarge(why) => (Outcome::Skipped, why.clone()),
        Failure::Oom(_) => (Outcome::Oom, format!("{failure}{at}")),
        Failure::Lost(_) | Failure::Panicked(_) => (Outcome::Crash, format!("{failure}{at}")),
        _ => (Outcome::Error, format!("{failure}{at}")),
    }
}
