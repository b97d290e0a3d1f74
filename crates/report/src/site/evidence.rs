//! The results behind a bug's answer: a table of them, and each one in full.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Case, ClaimVerdict, NOT_SELECTED, Outcome, Role, Verdict, rate};
use serde_json::{Value, json};

use super::bug::Bug;
use super::state::{Judged, State};
use super::survey::Survey;
use super::trail::Stretch;
use super::wording::{self, day, minute};
use super::{addresses, heat_map, pictures, plots};
use crate::Row;
use crate::changes::Series;
use crate::words::{self, plural};

const SHOWN_STRETCHES: usize = 6;

fn speed(row: &Row, case: &Case) -> Option<String> {
    Some(format!(
        "{} it/s{}",
        rate(case.its_per_sec?),
        if row.was_busy(case) { " (busy machine)" } else { "" }
    ))
}

/// What tells the row from others of its place and dtype, and its figures.
fn figures(row: &Row) -> Vec<String> {
    let cell = &row.cell;
    let part = cell.selected().map(|some| format!("only {} of {} tests", some.len(), cell.claims.len()));
    let size = row.size_label.map(|size| format!("{size} profile"));
    let rate = row.lead().and_then(|lead| speed(row, lead));
    [rate, cell.peak_bytes.map(|peak| peak.to_string()), part, row.file_label.clone(), size]
        .into_iter()
        .flatten()
        .collect()
}

fn case(row: &Row, case: &Case) -> Value {
    let role = match case.role {
        Role::Trigger => "the test itself",
        Role::Control => "nearby work",
        Role::Workaround => "workaround",
    };
    let outcome = match case.outcome {
        _ if case.broken_setup => "Broken set-up",
        _ if case.not_checked => "Not checked",
        outcome => wording::outcome(outcome),
    };
    let did = case.workaround.as_ref().map(|did| format!("The {}.", words::workaround(row, case, did)));
    json!({
        "name": format!("{}/{}", case.claim, case.case), "role": role, "outcome": outcome, "marginal": case.marginal, "news": case.news,
        "rate": speed(row, case), "peak": case.peak_bytes.map(|own| own.to_string()), "detail": words::detail(case), "did": did,
    })
}

/// The claims that a reader has to be told of: all but the plain passes.
fn claims(own: &Judged<'_>, is_check: bool) -> Vec<Value> {
    let is_news =
        |claim: &ClaimVerdict| own.row.cases.iter().any(|case| case.claim == claim.claim && case.news);
    let is_telling = |claim: &&ClaimVerdict| {
        claim.reason != NOT_SELECTED
            && (claim.verdict != Verdict::NotReproduced || claim.marginal || is_news(claim))
    };
    let claim = |claim: &ClaimVerdict| {
        let mut chip = State::of(claim.verdict, claim.not_checked, is_check).chip();
        chip["news"] = is_news(claim).into();
        json!({"name": claim.claim, "chip": chip, "reason": claim.reason.trim_end_matches('.'), "known": claim.known, "marginal": claim.marginal})
    };
    own.row.cell.claims.iter().filter(is_telling).map(claim).collect()
}

fn past(stretches: &[Stretch<'_>], is_check: bool) -> Vec<Value> {
    let stretch = |own: &Stretch<'_>| {
        let (state, first, last) =
            (State::of(own.verdict, false, is_check), day(own.first.started), day(own.last.started));
        let days = if first == last { first } else { format!("{first} to {last}") };
        json!({"tone": state.tone(), "words": state.to_string(), "days": days, "runs": plural(own.runs, "run")})
    };
    let has_past = stretches.iter().map(|own| own.runs).sum::<usize>() > 1;
    stretches
        .iter()
        .skip(stretches.len().saturating_sub(SHOWN_STRETCHES))
        .filter(|_| has_past)
        .map(stretch)
        .collect()
}

fn result(survey: &Survey<'_>, bug: &Bug<'_>, own: &Judged<'_>) -> Value {
    let (row, is_check) = (own.row, bug.is_check);
    // The row's own figures, and any that have moved.
    let is_lead = |series: &Series<'_>| {
        row.lead().is_some_and(|lead| series.points[0].1.work.program_hash == lead.program_hash)
    };
    let followed =
        bug.trail.series(row).iter().filter(|series| is_lead(series) || !series.steps().is_empty());
    let memory = row.cases.iter().filter(|case| case.role != Role::Control).filter_map(|case| {
        let ending = if case.outcome == Outcome::Pass {
            String::new()
        } else {
            format!(" ({})", wording::outcome(case.outcome).to_lowercase())
        };
        plots::memory(
            format!("Memory during {}/{}{ending}", case.claim, case.case),
            case.memory.as_ref()?,
            case.budget_bytes,
        )
    });
    let mut chip = own.chip();
    chip["link"] = Value::Null;
    json!({
        "anchor": addresses::anchor(row), "chip": chip, "place": own.place(), "dtype": row.cell.dtype.dtype(), "machine": row.run.machine,
        "labels": words::labels(row.file_label.as_deref(), row.size_label), "machine_link": addresses::machine(&row.run.machine),
        "device": row.device().and_then(|own| own.driver.as_ref()), "software": row.is_software(), "packages": row.lead().map(|own| Vec::from_iter(&own.packages)),
        "revision": row.run.revision.as_ref().map(|own| format!("{own:.12}{}", if row.run.dirty { ", with changes that are not committed" } else { "" })),
        "run": row.run.id, "day": minute(row.run.started), "profile": row.run.profile, "seed": row.run.seed.to_string(),
        "reason": row.cell.claims.is_empty().then_some(&row.cell.reason), "claims": claims(own, is_check),
        "covered": row.coverage().map(|own| own.to_string()), "past": past(bug.trail.stretches(row), is_check),
        "pictures": pictures::of(survey.site, row), "heat_maps": Vec::from_iter(row.cases.iter().filter_map(heat_map::draw)),
        "charts": Vec::from_iter(followed.map(plots::history).chain(memory)),
        "cases": Vec::from_iter(row.cases.iter().map(|own| case(row, own))),
    })
}

pub fn context(survey: &Survey<'_>, bug: &Bug<'_>) -> Value {
    let dtypes = BTreeSet::from_iter(bug.results.iter().map(|own| own.row.cell.dtype));
    let mut stacks: BTreeMap<_, Vec<&Judged<'_>>> = BTreeMap::new();
    for own in &bug.results {
        stacks.entry((own.row.cell.backend, own.device(), &own.row.run.machine)).or_default().push(own);
    }
    let mut stacks = Vec::from_iter(stacks.into_values());
    stacks.sort_by_key(|all| all.iter().map(|own| own.state).min());
    let line = |all: &Vec<&Judged<'_>>| {
        let entry = |own: &&Judged<'_>| json!({"chip": own.chip(), "figures": figures(own.row)});
        let cell = |dtype| Vec::from_iter(all.iter().filter(|own| own.row.cell.dtype == dtype).map(entry));
        json!({
            "place": all[0].place(), "machine": all[0].row.run.machine, "cells": Vec::from_iter(dtypes.iter().copied().map(cell)),
            "versions": wording::distinct(all.iter().map(|own| own.versions()).filter(|own| !own.is_empty())).first(),
        })
    };
    json!({
        "dtypes": dtypes, "lines": Vec::from_iter(stacks.iter().map(line)),
        "results": Vec::from_iter(stacks.iter().flatten().map(|own| result(survey, bug, own))),
    })
}
