//! What the newest sweeps covered and found: each op on each backend.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Covered, Finding};
use serde_json::{Value, json};

use super::addresses;
use super::survey::Survey;
use super::wording::{self, day, distinct};
use crate::history::Swept;

/// One for each case file.
pub fn faults(swept: &Swept<'_>) -> Vec<Value> {
    let fault = |file: &[Finding]| {
        let own = &file[0];
        json!({
            "anchor": addresses::finding(&swept.run.machine, &own.file), "summary": own.summary, "op": own.op, "severity": own.severity,
            "backend": own.backend, "device": own.device, "machine": swept.run.machine, "detail": own.detail, "source": own.source,
            "dtypes": Vec::from_iter(file.iter().map(|own| own.dtype)), "news": file.iter().any(|own| own.news),
        })
    };
    crate::formats::sweep::files(&swept.findings).map(fault).collect()
}

fn cell(swept: &Swept<'_>, op: &str, covered: &[&Covered]) -> Value {
    let dtypes = |test: fn(&Covered) -> bool| {
        distinct(covered.iter().filter(|own| test(own)).map(|own| own.dtype.to_string())).join(" ")
    };
    let mut all = Covered::default();
    covered.iter().for_each(|own| all.add(own));
    let found = Vec::from_iter(swept.findings.iter().filter(|own| own.op == op));
    let (tone, words, note) = match (found.first(), all.failed.saturating_add(all.unconfirmed)) {
        (Some(_), _) => {
            ("bad", "Fails".into(), distinct(found.iter().map(|own| own.dtype.to_string())).join(" "))
        }
        _ if all.checked == 0 && all.not_checked > 0 => ("absent", "Not checked".into(), String::new()),
        _ if all.checked == 0 && all.refused > 0 => ("absent", "Not supported".into(), String::new()),
        _ if all.checked == 0 => {
            ("absent", "Not run".into(), swept.sweep.untried.get(op).cloned().unwrap_or_default())
        }
        (None, 0) => ("good", format!("{} right", all.checked), dtypes(|own| own.checked > 0)),
        (None, failed) => (
            "doubt",
            format!("{failed} of {} unclear", all.checked),
            dtypes(|own| own.failed > 0 || own.unconfirmed > 0),
        ),
    };
    let link = found.first().map(|own| format!("#{}", addresses::finding(&swept.run.machine, &own.file)));
    json!({"chip": {"tone": tone, "words": words, "link": link}, "note": note})
}

pub fn context(survey: &Survey<'_>) -> Value {
    let sweeps = &survey.sweeps;
    let mut ops: BTreeMap<&str, Vec<Vec<&Covered>>> = BTreeMap::new();
    let named =
        sweeps.iter().flat_map(|own| own.sweep.untried.keys().chain(own.findings.iter().map(|own| &own.op)));
    ops.extend(named.map(|op| (&**op, vec![Vec::new(); sweeps.len()])));
    for (column, swept) in sweeps.iter().enumerate() {
        for own in &swept.sweep.covered {
            ops.entry(&own.op).or_insert_with(|| vec![Vec::new(); sweeps.len()])[column].push(own);
        }
    }
    let failing = BTreeSet::from_iter(sweeps.iter().flat_map(|own| &own.findings).map(|own| &*own.op));
    let line = |(op, cells): (&&str, &Vec<Vec<&Covered>>)| {
        let cells = sweeps.iter().zip(cells).map(|(swept, own)| cell(swept, op, own));
        json!({"op": op, "fails": failing.contains(op), "cells": Vec::from_iter(cells)})
    };
    let mut lines = Vec::from_iter(&ops);
    lines.sort_by_key(|(op, _)| !failing.contains(*op));
    let column = |Swept { run, sweep, .. }: &Swept<'_>| {
        json!({
            "backend": sweep.backend, "device": sweep.device, "link": sweep.device.as_deref().map(addresses::device), "machine": run.machine,
            "versions": wording::versions(&sweep.packages), "day": day(run.started), "seed": run.seed.to_string(),
            "checked": sweep.total(|own| own.checked), "seconds": format!("{:.0}", sweep.seconds), "pairs": sweep.pairs_covered,
        })
    };
    json!({
        "columns": Vec::from_iter(sweeps.iter().map(column)), "lines": Vec::from_iter(lines.into_iter().map(line)), "failing": failing.len(),
        "faults": Vec::from_iter(sweeps.iter().flat_map(faults)),
    })
}
