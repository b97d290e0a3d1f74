//! Tables with a row for each bug, whose cells lead to the evidence.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::Backend;
use serde_json::{Value, json};

use super::addresses;
use super::bug::Bug;
use super::state::{Judged, gravest};
use super::survey::Survey;
use super::wording::distinct;

/// A backend and its device.
type Column<'a> = (Backend, Option<&'a str>);

fn cell(results: &[&Judged<'_>]) -> Value {
    let Some(lead) = gravest(results.iter().copied()) else { return Value::Null };
    let alike = results.iter().filter(|own| own.state == lead.state);
    let dtypes = distinct(alike.filter_map(|own| own.row.cell.dtype.dtype()).map(|dtype| dtype.to_string()));
    json!({"chip": lead.chip(), "note": dtypes.join(", ")})
}

/// Of one machine, or of all.
pub fn of<'a>(survey: &Survey<'a>, machine: Option<&str>) -> Value {
    let column = |own: &Judged<'a>| {
        machine.is_none_or(|name| name == own.row.run.machine).then(|| (own.row.cell.backend, own.device()))
    };
    let columns = BTreeSet::from_iter(survey.results().filter_map(column));
    let line = |bug: &Bug<'a>| {
        let mut cells: BTreeMap<Column<'a>, Vec<&Judged<'a>>> = BTreeMap::new();
        bug.results
            .iter()
            .for_each(|own| column(own).into_iter().for_each(|at| cells.entry(at).or_default().push(own)));
        let state = cells.values().flatten().map(|own| own.state).min()?;
        let cell = |at: &Column<'a>| cell(cells.get(at).map_or(&[], |own| own));
        Some((state, json!({"bug": bug.mention(), "cells": Vec::from_iter(columns.iter().map(cell))})))
    };
    let mut lines = Vec::from_iter(survey.bugs.iter().filter_map(line));
    lines.sort_by_key(|(state, _)| *state);
    let heading = |(backend, device): &Column<'a>| json!({"backend": backend, "device": device, "link": device.map(addresses::device)});
    json!({"columns": Vec::from_iter(columns.iter().map(heading)), "lines": Vec::from_iter(lines.into_iter().map(|own| own.1))})
}
