//! What a run did not check, and why.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Case, ClaimVerdict, HELD_BACK, NOT_SELECTED, Role, Verdict};

use super::wrapped;
use crate::words::plural;
use crate::{Matrix, Row};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Kind {
    #[strum(to_string = "with a broken set-up")]
    Broken,
    #[strum(to_string = "that could not be judged")]
    Unjudged,
    #[strum(to_string = "judged only in part")]
    Partly,
    #[strum(to_string = "not run")]
    NotRun,
}

fn broken<'a>(row: &'a Row, claim: &ClaimVerdict) -> Option<&'a Case> {
    row.cases
        .iter()
        .find(|case| case.claim == claim.claim && case.broken_setup && case.role != Role::Workaround)
}

/// Whether an inconclusive claim is told of here.
pub fn is_among(row: &Row, claim: &ClaimVerdict) -> bool {
    claim.not_checked || broken(row, claim).is_some()
}

fn why(row: &Row, claim: &ClaimVerdict) -> Option<(Kind, String)> {
    match (claim.verdict, broken(row, claim)) {
        (_, Some(case)) => Some((Kind::Broken, case.detail.clone())),
        _ if claim.not_checked => Some((Kind::Unjudged, claim.reason.clone())),
        (Verdict::NotRun, _) if claim.reason.ends_with(HELD_BACK) => {
            Some((Kind::NotRun, "left out unless it is named".into()))
        }
        (Verdict::NotRun, _) => (claim.reason != NOT_SELECTED).then(|| (Kind::NotRun, claim.reason.clone())),
        (Verdict::NotReproduced, _) => {
            let coverage = row.trigger(&claim.claim)?.coverage.as_ref()?;
            let gaps = coverage.unchecked_ops.iter().chain(&coverage.unchecked_values);
            // The details have the rarer reasons.
            gaps.max_by_key(|(_, count)| **count).map(|(why, _)| (Kind::Partly, why.clone()))
        }
        _ => None,
    }
}

/// A heading that counts the claims, and a line for each reason. The commonest of each kind come first.
pub fn lines(matrix: &Matrix) -> (Vec<String>, Vec<String>) {
    let mut all: BTreeMap<Kind, BTreeMap<String, Vec<&Row>>> = BTreeMap::new();
    for row in &matrix.rows {
        for (kind, reason) in row.cell.claims.iter().filter_map(|claim| why(row, claim)) {
            all.entry(kind).or_default().entry(reason).or_default().push(row);
        }
    }
    let (mut counts, mut lines) = (Vec::new(), Vec::new());
    for (kind, reasons) in all {
        counts.push(format!("{} {kind}", plural(reasons.values().map(Vec::len).sum(), "claim")));
        let mut reasons = Vec::from_iter(reasons);
        reasons.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
        for (rank, (reason, rows)) in reasons.into_iter().enumerate() {
            let places: BTreeSet<String> = rows.iter().map(|row| matrix.place(row)).collect();
            let names = Vec::from_iter(super::names(&rows));
            let (first, places) = (matrix.place(rows[0]), places.len());
            let place = if places == 1 { first } else { plural(places, "backend") };
            let name = if let [name] = names[..] { name.into() } else { plural(names.len(), "scenario") };
            lines.push((
                rank,
                wrapped(2, &format!("{} {kind}, in {name} on {place}: {reason}", rows.len()), 1),
            ));
        }
    }
    lines.sort_by_key(|(rank, _)| *rank);
    let heading =
        (!counts.is_empty()).then(|| wrapped(0, &format!("Not checked: {}.", counts.join(", ")), 2));
    (heading.unwrap_or_default(), lines.into_iter().flat_map(|(_, line)| line).collect())
}
