//! The speed of the bugs' own tests on every backend that ran them.

use std::collections::BTreeMap;

use faultline_record::{Case, Outcome, Role, rate};
use serde_json::{Value, json};

use super::bars::Axis;
use super::bug::Bug;
use super::state::Judged;
use super::survey::Survey;
use super::wording;

type Entry<'a> = (&'a Judged<'a>, &'a Case);

fn counted((own, case): &Entry<'_>) -> Option<f64> {
    case.its_per_sec.filter(|_| !own.row.stale && case.outcome == Outcome::Pass && case.fallback.is_none())
}

fn group(mut entries: Vec<Entry<'_>>) -> Option<Value> {
    entries.sort_by(|a, b| counted(b).unwrap_or(0.0).total_cmp(&counted(a).unwrap_or(0.0)));
    let rates = Vec::from_iter(entries.iter().filter_map(counted));
    let ([fastest, .., slowest], (lead, case)) = (&rates[..], entries[0]) else { return None };
    let axis = Axis::over(rates.iter().copied());
    let bar = |entry @ (own, case): &Entry<'_>| {
        let words = match counted(entry) {
            Some(its) => format!("{} it/s", rate(its)),
            None if own.row.stale => "Stale".into(),
            None if case.fallback.is_some() => "Fell back to the CPU".into(),
            None if case.outcome == Outcome::Pass => "Not timed".into(),
            None => wording::outcome(case.outcome).into(),
        };
        let notes = [
            Some(own.row.run.machine.clone()),
            case.peak_bytes.filter(|_| case.outcome.ran()).map(|peak| format!("peak {peak}")),
            own.row.is_software().then(|| "a software GPU".into()),
            own.row.was_busy(case).then(|| "busy machine".into()),
        ];
        json!({"name": own.place(), "words": words, "share": counted(entry).map(|its| axis.share(its)), "notes": Vec::from_iter(notes.into_iter().flatten())})
    };
    Some(json!({
        "title": format!("{}, {}", case.claim, case.dtype), "axis": axis.labels(), "bars": Vec::from_iter(entries.iter().map(bar)),
        "sentence": format!("In the latest runs, {} had {:.1} times the speed of the slowest.", lead.place(), fastest / slowest),
    }))
}

pub fn context(survey: &Survey<'_>) -> Value {
    let scenario = |bug: &Bug<'_>| {
        let mut groups: BTreeMap<_, Vec<Entry<'_>>> = BTreeMap::new();
        for own in &bug.results {
            for case in own.row.cases.iter().filter(|case| case.role == Role::Trigger) {
                groups.entry((&case.claim, case.dtype, &case.program_hash)).or_default().push((own, case));
            }
        }
        let groups = Vec::from_iter(groups.into_values().filter_map(group));
        (!groups.is_empty()).then(|| json!({"bug": bug.mention(), "groups": groups}))
    };
    json!({"scenarios": Vec::from_iter(survey.bugs.iter().filter_map(scenario))})
}
