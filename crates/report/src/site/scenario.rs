//! A scenario's page.

use faultline_record::{Bytes, Case, Role, rate};
use serde_json::{Value, json};

use super::chart::{self, Chart, Trace};
use super::{Site, anchor, chip, day, front, heat_map, pictures, slug};
use crate::Row;
use crate::changes::{Metric, Series};
use crate::history::Place;
use crate::words::{self, or_nothing, plain};

const SHOWN_RUNS: usize = 90;

fn history(series: &Series<'_>) -> Value {
    let (values, work) = (series.values(), &series.points[series.points.len() - 1].1.work);
    let first = values.len().saturating_sub(SHOWN_RUNS);
    let points = values.iter().enumerate().skip(first).map(|(run, &value)| (run as f64, value)).collect();
    let steps = series.steps().into_iter().filter(|step| step.at > first);
    let chart = Chart {
        title: format!("{}/{}: {} by run", work.claim, work.case, series.metric),
        traces: vec![Trace { name: String::new(), points }],
        marks: steps
            .map(|step| (step.at as f64 - 0.5, format!("{:+.0}%", (step.after / step.before - 1.0) * 100.0)))
            .collect(),
        ends: [first, values.len() - 1]
            .map(|run| series.points[run].0.started.strftime("%Y-%m-%d %H:%M").to_string()),
    };
    chart.draw(
        |value| if series.metric == Metric::Rate { rate(value) } else { Bytes(value as u64).to_string() },
    )
}

fn memory(case: &Case) -> Option<Value> {
    let title = format!("{}/{}: memory over time ({})", case.claim, case.case, case.outcome);
    chart::memory(title, case.memory.as_ref()?, case.budget_bytes)
}

/// Whether a run is of the row's machine, and of its file.
fn is_own(run: &crate::history::Recorded, row: &Row) -> bool {
    run.machine == row.run.machine && run.origin(&row.cell.scenario) == row.origin
}

fn cell(site: &Site<'_>, row: &Row, all: &[&Series<'_>]) -> Value {
    let own = |series: &&&Series<'_>| {
        series.points.last().is_some_and(|(run, case)| is_own(run, row) && case.work.place.is(&row.cell))
    };
    // The row's own figures, and any that have moved.
    let is_lead = |series: &Series<'_>| {
        row.lead().is_some_and(|lead| series.points[0].1.work.program_hash == lead.program_hash)
    };
    let followed = all
        .iter()
        .filter(own)
        .filter(|series| series.points.len() > 1 && (is_lead(series) || !series.steps().is_empty()));
    let case = |case: &Case| {
        json!({
            "name": format!("{}/{}", case.claim, case.case), "role": case.role, "outcome": words::outcome(case), "rate": or_nothing(words::its_per_sec(row, case)),
            "peak": or_nothing(case.peak_bytes), "detail": plain(&words::detail(case)),
        })
    };
    let answer = |answer: Option<bool>| or_nothing(answer.map(|answer| if answer { "yes" } else { "no" }));
    let cure = |case: &Case| {
        let did = case.workaround.filter(|_| case.outcome.ran())?;
        let cost = [words::time_ratio(row, case, &did), did.extra_bytes.map(words::signed)].map(or_nothing);
        Some(json!([
            case.case,
            case.claim,
            answer(did.needed),
            answer(did.took_effect),
            answer(did.cured),
            cost[0],
            cost[1]
        ]))
    };
    json!({
        "anchor": anchor(row), "title": format!("{}, {}{}", site.matrix.place(row), row.cell.dtype, words::labels(row.file_label.as_deref(), row.size_label)), "chip": chip(row), "kinship": words::kinship(row),
        "device": row.cell.device, "run": row.run.id, "day": day(row.run.started), "profile": row.run.profile,
        "versions": row.lead().map(|lead| lead.packages.iter().map(|(package, version)| format!("{package} {version}")).collect::<Vec<_>>()),
        "findings": words::findings(row).iter().map(|finding| plain(finding)).collect::<Vec<_>>(),
        "workarounds": row.cases.iter().filter_map(cure).collect::<Vec<_>>(),
        "pictures": pictures::of(site, row), "covered": row.coverage().map(|coverage| plain(&coverage.to_string())),
        "heat_maps": row.cases.iter().filter_map(heat_map::draw).collect::<Vec<_>>(),
        "history": followed.map(|series| history(series)).collect::<Vec<_>>(),
        "verdicts": verdicts(site, row),
        "memory": row.cases.iter().filter(|case| case.role != Role::Control).filter_map(memory).collect::<Vec<_>>(),
        "cases": row.cases.iter().map(case).collect::<Vec<_>>(),
    })
}

/// The cell's verdict in each recent run, the oldest first.
fn verdicts(site: &Site<'_>, row: &Row) -> Vec<Value> {
    let same = |place: &Place| {
        place.is(&row.cell)
            || (place.device.is_none()
                && (&place.scenario, place.backend, place.dtype)
                    == (&row.cell.scenario, row.cell.backend, row.cell.dtype))
    };
    let runs = site.history.runs.iter().rev().filter(|run| is_own(run, row));
    let verdict = |run: &crate::history::Recorded| {
        let verdict = run
            .cells
            .iter()
            .find(|cell| same(&cell.place))?
            .claims
            .iter()
            .map(|(_, verdict)| verdict)
            .min()?;
        Some(json!({"verdict": verdict, "day": day(run.started)}))
    };
    let mut verdicts: Vec<Value> = runs.filter_map(verdict).take(SHOWN_RUNS).collect();
    verdicts.reverse();
    verdicts
}

pub fn context(site: &Site<'_>, rows: &[Row], series: &[Series<'_>]) -> Value {
    let name = &rows[0].cell.scenario;
    let about = site.about.get(name).cloned().unwrap_or_default();
    let own: Vec<&Series<'_>> =
        series.iter().filter(|series| series.points[0].1.work.place.scenario == *name).collect();
    json!({
        "name": name, "slug": slug(name), "summary": about.summary, "reported_on": about.reported_on, "claims": about.claims,
        "url": Some(about.url).filter(|url| url.starts_with("https://") || url.starts_with("http://")),
        "news": front::news(site.matrix, site.findings.changes.iter().filter(|change| change.scenario == *name)),
        "cells": rows.iter().map(|row| cell(site, row, &own)).collect::<Vec<_>>(),
    })
}
