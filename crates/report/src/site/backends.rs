//! The same program on every backend that ran it.

use std::collections::BTreeMap;

use faultline_record::{Case, Outcome, Role};
use serde_json::{Value, json};

use super::{page, scenarios};
use crate::words::or_nothing;
use crate::{Matrix, Row};

fn group(matrix: &Matrix, entries: &[(&Row, &Case)]) -> Value {
    let counted = |(row, case): &(&Row, &Case)| {
        case.its_per_sec.filter(|_| !row.stale && case.outcome == Outcome::Pass && case.fallback.is_none())
    };
    let fastest = entries.iter().filter_map(counted).fold(0.0, f64::max);
    let bar = |entry @ (row, case): &(&Row, &Case)| {
        let words = match counted(entry) {
            Some(_) => format!("{} it/s", or_nothing(crate::words::its_per_sec(row, case))),
            None if row.stale => "stale".into(),
            None if case.fallback.is_some() => "fell back to the CPU".into(),
            None if case.outcome == Outcome::Pass => "not timed".into(),
            None => crate::words::outcome(case),
        };
        json!({"place": matrix.place(row), "words": words, "share": counted(entry).map(|its| (its / fastest * 1e3).round() / 10.0), "peak": case.peak_bytes.filter(|_| case.outcome.ran()).map(|peak| peak.to_string())})
    };
    json!({"title": format!("{}, {}", entries[0].1.claim, entries[0].1.dtype), "bars": entries.iter().map(bar).collect::<Vec<_>>()})
}

pub fn context(matrix: &Matrix) -> Value {
    let scenario = |rows: &[Row]| {
        let mut groups: BTreeMap<_, Vec<(&Row, &Case)>> = BTreeMap::new();
        for (row, case) in rows
            .iter()
            .flat_map(|row| row.cases.iter().map(move |case| (row, case)))
            .filter(|(_, case)| case.role == Role::Trigger)
        {
            groups.entry((&case.claim, case.dtype, &case.program_hash)).or_default().push((row, case));
        }
        groups.retain(|_, entries| {
            entries.len() > 1 && entries.iter().any(|(_, case)| case.its_per_sec.is_some())
        });
        let name = &rows[0].cell.scenario;
        (!groups.is_empty()).then(|| json!({"name": name, "link": page(name), "groups": groups.values().map(|entries| group(matrix, entries)).collect::<Vec<_>>()}))
    };
    json!({"scenarios": scenarios(matrix).filter_map(scenario).collect::<Vec<_>>()})
}
