//! The SVG badges, for READMEs.

use faultline_record::{Kinship, Verdict};
use serde_json::{Value, json};

use super::bug::Bug;
use super::survey::Survey;
use crate::Row;
use crate::words::plain;

const GREY: &str = "#6b7280";
const RED: &str = "#b42318";
const GREEN: &str = "#1a7f37";

fn badge(label: &str, message: &str, colour: &str) -> Value {
    let width = |text: &str| text.chars().count() * 7 + 12;
    json!({"label": plain(label), "message": message, "colour": colour, "left": width(label), "right": width(message)})
}

/// Whether a row speaks for today.
fn counts(row: &Row) -> bool {
    !row.stale && row.cell.verdict != Verdict::NotRun
}

pub fn overall(survey: &Survey<'_>) -> Value {
    let (site, label) = (survey.site, survey.project.unwrap_or("faultline"));
    match site.findings.alerts() {
        0 if site.findings.unread > 0 => badge(label, "unread results", GREY),
        0 if !site.matrix.rows.iter().any(|row| counts(row) && !row.is_not_checked()) => {
            badge(label, "no fresh results", GREY)
        }
        0 => badge(label, "no news", GREEN),
        alerts => badge(label, &format!("{alerts} to look at"), RED),
    }
}

pub fn scenario(bug: &Bug<'_>) -> Value {
    let rows = || bug.results.iter().map(|own| own.row);
    let fresh = || rows().filter(|row| counts(row)).map(|row| row.cell.verdict);
    let Some(gravest) = fresh().min() else {
        return badge(bug.name, if rows().any(|row| row.stale) { "stale" } else { "not run" }, GREY);
    };
    let (words, colour) = match (gravest, bug.is_check) {
        (Verdict::Reproduced, true) => ("fails".into(), RED),
        (Verdict::NotReproduced, true) => ("passes".into(), GREEN),
        (Verdict::Reproduced, false) => (gravest.to_string(), RED),
        (Verdict::NotReproduced, false) => (gravest.to_string(), GREEN),
        _ => (gravest.to_string(), "#9a6700"),
    };
    let message =
        format!("{words} in {} of {}", fresh().filter(|&own| own == gravest).count(), fresh().count());
    // Green would say that the bug is gone.
    let is_elsewhere = !rows().any(|row| counts(row) && row.cell.kinship == Kinship::Original);
    if gravest == Verdict::NotReproduced && !bug.is_check && is_elsewhere {
        badge(bug.name, &format!("{message} analogues"), GREY)
    } else {
        badge(bug.name, &message, colour)
    }
}
