//! The front page: the search, what is new, the machines, and every bug with its answer.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::bug::Bug;
use super::devices::Device;
use super::state::State;
use super::survey::Survey;
use super::wording::{self, distinct};
use super::{addresses, search};

const SHOWN_STORIES: usize = 5;
const SHOWN_MACHINES: usize = 6;

/// As it stands in the page's address.
fn key(words: impl ToString) -> String {
    words.to_string().to_lowercase().replace(' ', "-")
}

fn symptoms(bug: &Bug<'_>) -> Vec<&'static str> {
    bug.symptoms().into_iter().filter_map(wording::symptom).map(|(words, _)| words).collect()
}

fn entry(bug: &Bug<'_>, known: &search::Known<'_>) -> Value {
    let mut entry = bug.mention();
    (entry["chip"], entry["answer"], entry["words"]) =
        (bug.chip(), bug.answer.clone().into(), search::of_bug(bug, known).into());
    entry["tags"] = symptoms(bug).into_iter().map(String::from).chain(bug.dtypes()).collect();
    entry["facets"] = json!({
        "status": [key(bug.state)], "symptom": Vec::from_iter(symptoms(bug).into_iter().map(key)),
        "backend": bug.backends(), "dtype": bug.dtypes(),
    });
    entry
}

fn filters(bugs: &[Bug<'_>]) -> Value {
    let option = |words: String| json!([key(&words), words]);
    let states = BTreeSet::from_iter(bugs.iter().map(|bug| bug.state));
    let symptoms = BTreeSet::from_iter(bugs.iter().flat_map(symptoms));
    let backends = BTreeSet::from_iter(bugs.iter().flat_map(Bug::backends));
    json!([
        {"name": "backend", "label": "Runs on", "options": Vec::from_iter(backends.into_iter().map(|own| json!([own, wording::backend(own)])))},
        {"name": "symptom", "label": "Symptom", "options": Vec::from_iter(symptoms.into_iter().map(|own| option(own.into())))},
        {"name": "dtype", "label": "Dtype", "options": Vec::from_iter(BTreeSet::from_iter(bugs.iter().flat_map(Bug::dtypes)).into_iter().map(option))},
        {"name": "status", "label": "Status", "options": Vec::from_iter(states.into_iter().map(|own| option(own.to_string())))},
    ])
}

/// What else a search can find.
fn others(survey: &Survey<'_>, devices: &[Device<'_>]) -> Vec<Value> {
    let device = |own: &Device<'_>| {
        let backends = Vec::from_iter(own.backends.iter().map(|&backend| search::of_backend(backend)));
        let words = search::words(backends.iter().chain(&own.versions()).map(String::as_str));
        json!({"kind": "Device", "title": own.name, "link": addresses::device(own.name), "note": own.headline(), "words": words})
    };
    let machine = |name| json!({"kind": "Machine", "title": name, "link": addresses::machine(name)});
    devices.iter().map(device).chain(survey.machines.iter().map(|own| machine(own.name))).collect()
}

/// One entry stands for the page of sweeps, which has a search of its own.
fn swept_words(survey: &Survey<'_>) -> String {
    let ops = survey.sweeps.iter().flat_map(|own| &own.sweep.covered).map(|own| &*own.op);
    distinct(ops).join(" ")
}

pub fn context(survey: &Survey<'_>, devices: &[Device<'_>]) -> Value {
    // Reports come before what a sweep found in a corner, and what was never tried is no less of a warning.
    let mut bugs = Vec::from_iter(&survey.bugs);
    bugs.sort_by_key(|bug| (survey.project.is_none() && bug.about.url.is_empty(), bug.state));
    let mut counts: BTreeMap<State, usize> = BTreeMap::new();
    bugs.iter().for_each(|bug| *counts.entry(bug.state).or_default() += 1);
    let count =
        |(state, count): (State, usize)| json!({"chip": state.chip(), "count": count, "key": key(state)});
    let known = search::known(&survey.bugs);
    let open = Vec::from_iter(survey.news.iter().filter(|story| !story.is_accepted()));
    let silent = survey.machines.iter().filter(|own| own.is_silent).count();
    let machines = survey.machines.iter().take(SHOWN_MACHINES.max(silent));
    json!({
        "bugs": Vec::from_iter(bugs.into_iter().map(|bug| entry(bug, &known))), "filters": filters(&survey.bugs),
        "counts": Vec::from_iter(counts.into_iter().map(count)), "others": others(survey, devices), "ops": swept_words(survey),
        "news": Vec::from_iter(open.iter().take(SHOWN_STORIES).map(|story| story.brief(survey))), "stories": open.len(),
        "alerts": open.iter().filter(|story| story.alerts()).count(), "unread": survey.site.findings.unread,
        "machines": Vec::from_iter(machines.map(|own| own.brief(survey))), "machine_count": survey.machines.len(), "silent": silent,
    })
}
