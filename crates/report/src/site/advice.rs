//! What a reader can do about a bug: the fix, the workarounds with their cost, and how to try it.

use std::collections::{BTreeMap, BTreeSet};

use faultline_judge::median;
use faultline_record::{Backend, Case, Outcome, Role, Verdict, Workaround};
use serde_json::{Value, json};

use super::addresses;
use super::bug::Bug;
use super::state::{Judged, State};
use super::wording::list;
use crate::words::{plural, quoted, signed};

type Use<'a> = (&'a Judged<'a>, &'a Case, Workaround);

/// Of the uses on one backend. A patch that never fired costs nothing, and a busy machine says nothing.
fn cost(uses: &[&Use<'_>]) -> Option<String> {
    let telling = || {
        uses.iter().filter(|(_, case, did)| did.took_effect != Some(false) && case.outcome == Outcome::Pass)
    };
    let quiet = telling().filter(|(own, case, _)| !own.row.was_busy(case));
    let mut ratios = Vec::from_iter(quiet.filter_map(|(.., did)| did.time_ratio));
    ratios.sort_by(f64::total_cmp);
    let time = median(ratios.iter().copied()).map(|middle| match ratios[..] {
        [least, .., most] => format!(
            "{middle:.2}\u{d7} the time ({least:.2} to {most:.2} in {})",
            plural(ratios.len(), "measurement")
        ),
        _ => format!("{middle:.2}\u{d7} the time (measured once)"),
    });
    let extra = median(telling().filter_map(|(.., did)| did.extra_bytes).map(|bytes| bytes as f64));
    let parts = Vec::from_iter(
        time.into_iter().chain(extra.map(|bytes| format!("{} of peak memory", signed(bytes as i64)))),
    );
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn workarounds(bug: &Bug<'_>) -> Vec<Value> {
    let mut all: BTreeMap<&str, Vec<Use<'_>>> =
        bug.about.advice.keys().map(|name| (&**name, Vec::new())).collect();
    for own in &bug.results {
        for case in own.row.cases.iter().filter(|case| case.outcome.ran()) {
            case.workaround
                .into_iter()
                .for_each(|did| all.entry(&case.case).or_default().push((own, case, did)));
        }
    }
    let workaround = |(name, uses): (&str, Vec<Use<'_>>)| {
        let cured =
            |cured| list(uses.iter().filter(|own| own.2.cured == Some(cured)).map(|own| own.0.place()), 4);
        let on = |backend: Backend| {
            let own = Vec::from_iter(uses.iter().filter(|own| own.1.backend == backend));
            Some(format!("on {backend}: {}", cost(&own)?))
        };
        let backends = BTreeSet::from_iter(uses.iter().map(|own| own.1.backend));
        json!({
            "name": name, "advice": bug.about.advice.get(name), "cures": cured(true), "fails": cured(false), "has_run": !uses.is_empty(),
            "costs": Vec::from_iter(backends.into_iter().filter_map(on)),
        })
    };
    all.into_iter().map(workaround).collect()
}

/// The dtypes that pass on every stack where another fails.
fn other_dtypes(bug: &Bug<'_>) -> String {
    let bad = Vec::from_iter(bug.results.iter().filter(|own| own.state.is_bad()).map(|own| own.row));
    let passes_beside = |failed: &crate::Row, dtype| {
        bug.results.iter().map(|own| own.row).any(|row| {
            (&row.run.machine, row.cell.backend, &row.cell.device)
                == (&failed.run.machine, failed.cell.backend, &failed.cell.device)
                && (row.cell.dtype, row.cell.verdict) == (dtype, Verdict::NotReproduced)
                && row.cell.selected().is_none()
        })
    };
    let dtypes = BTreeSet::from_iter(bug.results.iter().map(|own| own.row.cell.dtype));
    list(
        dtypes
            .into_iter()
            .filter(|&dtype| !bad.is_empty() && bad.iter().all(|row| passes_beside(row, dtype))),
        6,
    )
}

/// The nearby work that is right wherever the bug shows.
fn controls(bug: &Bug<'_>) -> String {
    let cases = || {
        bug.having(State::Confirmed).flat_map(|own| &own.row.cases).filter(|case| case.role == Role::Control)
    };
    let unsure =
        BTreeSet::from_iter(cases().filter(|case| case.outcome != Outcome::Pass).map(|case| &case.case));
    // One without a name of its own tells a reader nothing.
    let named =
        cases().map(|case| &case.case).filter(|name| !unsure.contains(name) && !name.starts_with("control"));
    list(named.map(|name| format!("`{name}`")), 6)
}

/// Only a scenario that faultline knows by its name has them.
fn commands(bug: &Bug<'_>) -> Option<Value> {
    let (name, about) = (quoted(bug.name), bug.about);
    about.runs_on.as_ref()?;
    let backend = match about.reported_backends() {
        [one] => format!(" --backend {one}"),
        _ => String::new(),
    };
    let pins = about.seen.iter().flat_map(|seen| &seen.bad).map(|pin| format!(" --with {}", quoted(pin)));
    let pins = String::from_iter(pins);
    Some(json!({
        "run": format!("faultline run {name}{backend}"), "export": format!("faultline export {name}{backend}"),
        "pinned": (!pins.is_empty()).then(|| format!("faultline run {name}{backend}{pins}")),
    }))
}

pub fn context(bug: &Bug<'_>) -> Value {
    let script = bug.about.script.as_ref().map(|own| {
        json!({"link": addresses::script(bug.name, &own.extension), "source": own.source, "subject": own.subject, "is_rust": own.extension == "rs"})
    });
    json!({
        "fix": bug.fix(), "said_fix": bug.said_fix(), "workarounds": workarounds(bug), "dtypes": other_dtypes(bug),
        "controls": controls(bug), "commands": commands(bug), "script": script,
    })
}
