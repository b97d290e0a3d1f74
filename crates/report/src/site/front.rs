//! The front page: the news, and a matrix for each machine.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Site, chip, day, page, scenarios};
use crate::changes::{Change, Kind};
use crate::{Matrix, Row, words};

pub fn news<'a>(matrix: &Matrix, changes: impl Iterator<Item = &'a Change>) -> Vec<Value> {
    let item = |change: &Change| {
        let link = match change.change {
            Kind::Found => "sweeps.html".into(),
            _ if matrix.rows.iter().any(|row| row.cell.scenario == change.scenario) => page(&change.scenario),
            // Its only run was interrupted.
            _ => "index.html".into(),
        };
        json!({
            "kind": change.change.to_string(), "alerts": change.alerts(), "subject": words::plain(&change.subject()), "story": words::plain(&change.story()),
            "link": link, "id": change.id, "day": day(change.started),
        })
    };
    changes.filter(|change| !change.accepted).map(item).collect()
}

fn machine(all: &Matrix, name: &str) -> Value {
    let own = Matrix::new(all.rows.iter().filter(|row| row.run.machine == name).cloned().collect());
    let columns: BTreeSet<_> = own.rows.iter().map(|row| (row.cell.backend, own.place(row))).collect();
    let heading = |place: &String| json!({"name": place.trim_end_matches(" (sw)"), "software": own.rows.iter().any(|row| own.place(row) == *place && row.is_software())});
    let scenario = |rows: &[Row]| {
        let line = |dtype| {
            let cell = |(_, place): &(_, String)| {
                rows.iter()
                    .filter(|row| row.cell.dtype == dtype && own.place(row) == *place)
                    .map(chip)
                    .collect::<Vec<_>>()
            };
            json!({"dtype": dtype, "cells": columns.iter().map(cell).collect::<Vec<_>>()})
        };
        let dtypes: BTreeSet<_> = rows.iter().map(|row| row.cell.dtype).collect();
        json!({"name": rows[0].cell.scenario, "link": page(&rows[0].cell.scenario), "lines": dtypes.into_iter().map(line).collect::<Vec<_>>()})
    };
    json!({
        "name": name, "last": own.rows.iter().map(|row| row.run.started).max().map(day), "devices": words::devices(&own),
        "columns": columns.iter().map(|(_, place)| heading(place)).collect::<Vec<_>>(), "scenarios": scenarios(&own).map(scenario).collect::<Vec<_>>(),
    })
}

pub fn context(site: &Site<'_>) -> Value {
    let machines: BTreeSet<&str> = site.matrix.rows.iter().map(|row| &*row.run.machine).collect();
    json!({
        "headline": words::headline(site.matrix), "summary": site.findings.summary(), "news": news(site.matrix, site.findings.changes.iter()),
        "machines": machines.into_iter().map(|name| machine(site.matrix, name)).collect::<Vec<_>>(), "problems": site.history.problems.len(),
    })
}
