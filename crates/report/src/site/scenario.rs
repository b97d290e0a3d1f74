//! A bug's page: the answer, where it holds, the releases, what to do, and then the evidence.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Backend, Expect, Kinship, Turn, Verdict};
use faultline_scenario::Expectation;
use serde_json::{Value, json};

use super::bug::Bug;
use super::releases::{Finding, Stretch, is_of_the_bug};
use super::state::{Judged, State};
use super::survey::Survey;
use super::wording::{self, day, distinct, list};
use super::{addresses, advice, evidence};

/// The places that have one state, each with its versions and dtypes.
fn places(bug: &Bug<'_>, state: State) -> Vec<Value> {
    let mut all: BTreeMap<_, Vec<&Judged<'_>>> = BTreeMap::new();
    for own in bug.having(state) {
        let is_elsewhere = own.row.cell.kinship != Kinship::Original && bug.about.original.is_some();
        all.entry((is_elsewhere, own.device(), own.row.cell.backend, own.versions())).or_default().push(own);
    }
    let place = |((is_elsewhere, device, backend, versions), own): (
        (bool, Option<&str>, _, _),
        Vec<&Judged<'_>>,
    )| {
        json!({
            "device": device, "link": device.map(addresses::device), "backend": backend, "versions": versions, "is_elsewhere": is_elsewhere,
            "dtypes": distinct(own.iter().filter_map(|own| own.row.cell.dtype.dtype())),
            "stale": own.iter().all(|own| own.row.stale).then(|| own.iter().map(|own| own.row.run.started).max().map(day)),
            "is_partial": own.iter().all(|own| own.row.cell.claims.iter().any(|own| own.verdict == Verdict::NotRun)),
        })
    };
    all.into_iter().map(place).collect()
}

/// The backends on which it could run, and never has.
fn untried(bug: &Bug<'_>) -> String {
    let earlier = bug.about.original.as_ref().and_then(|stack| stack.backends().first());
    let earlier = earlier.filter(|_| !bug.is_untried() && bug.on_the_reported_device().next().is_none());
    let was_tried = |backend: Backend| {
        earlier == Some(&backend) || bug.trail.tried.keys().any(|(place, _)| place.backend == backend)
    };
    let could = Backend::ALL
        .iter()
        .copied()
        .filter(|&own| bug.about.runs_on.as_ref().is_some_and(|stack| stack.has_backend(own)));
    let mut all: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for own in could.filter(|&own| !was_tried(own)) {
        all.entry(wording::hardware(own).0).or_default().push(own.to_string());
    }
    list(all.into_iter().map(|(hardware, own)| format!("{hardware} ({})", own.join(", "))), 12)
}

fn stretch(own: &Stretch) -> Value {
    let is_measured = !own.measured.is_empty();
    let (tone, words) = match own.finding {
        Finding::Has if is_measured => ("bad", "Has the bug"),
        Finding::Has => ("bad", "Said to have it"),
        Finding::MayHave => ("doubt", "May have it"),
        Finding::NotSeen => ("quiet", "Not seen"),
        Finding::Clean => ("good", "Said to be fixed"),
        Finding::Fixed => ("good", "Fixed"),
    };
    json!({"releases": own.releases(), "tone": tone, "words": words, "measured": Vec::from_iter(own.measured.iter().map(ToString::to_string))})
}

fn strips(bug: &Bug<'_>) -> Vec<Value> {
    let strip = |((place, package), stretches): (&(Option<Backend>, String), &Vec<Stretch>)| json!({"package": package, "place": place.map(wording::backend), "stretches": Vec::from_iter(stretches.iter().map(stretch))});
    bug.releases.0.iter().map(strip).collect()
}

/// What the scenario knows, and what the bisects found, in words.
fn notes(bug: &Bug<'_>) -> Vec<String> {
    let known = |own: &Expectation| {
        let what = match own.expect {
            Expect::Fail => "Known to fail",
            Expect::Intermittent => "May fail",
            Expect::Pass => "Expected to pass",
        };
        let parts = [
            (" on ", list(own.stack.backends(), 3)),
            (
                " with ",
                list(own.stack.packages().iter().map(|(package, range)| format!("{package} {range}")), 3),
            ),
            (" under ", own.stack.host_part().unwrap_or_default().into()),
            (" in ", list(&own.dtypes, 3)),
            (", in the tests ", list(own.claims.iter().map(|claim| format!("`{claim}`")), 3)),
        ];
        let limits = String::from_iter(
            parts.iter().filter(|own| !own.1.is_empty()).map(|(word, own)| format!("{word}{own}")),
        );
        let note =
            if own.note.is_empty() { String::new() } else { format!(": {}", own.note.trim_end_matches('.')) };
        format!("{what}{limits}{note}.")
    };
    let found = bug.trail.bisects.iter().flat_map(|(run, bisect)| {
        bisect.transitions.iter().map(move |turn| {
            let what = if turn.change == Turn::Fixed { "was fixed" } else { "broke" };
            let (package, backend, when) = (&bisect.package, bisect.backend, day(run.started));
            format!(
                "A search on {backend} found on {when} that it {what} between {package} {} and {}.",
                turn.before, turn.after
            )
        })
    });
    distinct(bug.about.expectations.iter().filter(|own| is_of_the_bug(own)).map(known).chain(found))
}

pub fn context(survey: &Survey<'_>, bug: &Bug<'_>) -> Value {
    let about = bug.about;
    let mut states = Vec::from_iter(BTreeSet::from_iter(bug.results.iter().map(|own| own.state)));
    states.retain(|&own| own != State::NotRun);
    states.sort_by_key(|&own| (!own.is_bad(), own != State::Fixed));
    let group = |state: State| json!({"chip": state.chip(), "places": places(bug, state)});
    let news =
        survey.news.iter().filter_map(|story| story.part(|own| own.scenario == bug.name && !own.accepted));
    json!({
        "bug": bug.mention(), "is_check": bug.is_check, "chip": bug.chip(), "answer": bug.answer, "badge": addresses::badge(bug.name),
        "url": about.link(), "reported_on": about.reported_on, "signatures": about.signatures, "claims": about.claims,
        "symptoms": Vec::from_iter(bug.symptoms().into_iter().map(wording::outcome)), "dtypes": bug.dtypes(),
        "groups": Vec::from_iter(states.into_iter().map(group)),
        "is_untried": bug.is_untried(), "untried": untried(bug), "strips": strips(bug), "notes": notes(bug),
        "advice": advice::context(bug), "news": Vec::from_iter(news.take(10).map(|story| story.brief(survey))),
        "evidence": evidence::context(survey, bug),
    })
}
