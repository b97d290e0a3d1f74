//! A run of many scenarios on one screen, however many backends it had and whatever it found.

mod figures;
mod unchecked;

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Case, ClaimVerdict, Coverage, Role, Verdict};

use super::table::{WIDTH, paragraph};
use crate::words::{self, plural};
use crate::{Matrix, Row};

/// With a few lines of progress and notes on standard error, a run stays within 80.
pub const MOST_LINES: usize = 68;
/// The least that the news and what was not checked are each left with, besides their headings.
const FEWEST_LINES: usize = 7;

/// `first` names the scenarios whose figures are shown, and `details` is the command for the rest.
pub fn render(matrix: &Matrix, first: &[&str], details: &str) -> String {
    let (mut top, counts) = (wrapped(0, &words::headline(matrix), 2), counts(matrix));
    let end = vec![format!("Every cell, finding and case: {}", words::plain(details))];
    let (news, (heading, unchecked)) = (news(matrix), unchecked::lines(matrix));
    // Five blank lines and a heading for the news.
    let room = MOST_LINES - (top.len() + counts.len() + heading.len() + end.len() + 6);
    let figures = figures::lines(
        matrix,
        first,
        room - FEWEST_LINES.min(2 * news.len()) - FEWEST_LINES.min(unchecked.len()),
    );
    let room = room - figures.len();
    let for_news = room - FEWEST_LINES.min(unchecked.len());
    let each = (for_news / news.len().max(1)).clamp(1, 4);
    let news = cut(news.iter().flat_map(|item| wrapped(2, item, each)).collect(), for_news);
    let unchecked = [heading, cut(unchecked, room - news.len())].concat();
    if !news.is_empty() {
        top.extend([String::new(), "News".into()].into_iter().chain(news));
    }
    let parts = [top, figures, counts, unchecked, end].into_iter().filter(|part| !part.is_empty());
    parts.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// A paragraph of `most` lines at most, none of them too wide.
fn wrapped(indent: usize, text: &str, most: usize) -> Vec<String> {
    let whole = paragraph(indent, text);
    let is_cut = whole.lines().count() > most;
    let clip = |(at, line): (usize, &str)| {
        if line.chars().count() > WIDTH || (is_cut && at + 1 == most) {
            format!("{line:.0$}...", WIDTH - 3)
        } else {
            line.into()
        }
    };
    whole.lines().take(most).enumerate().map(clip).collect()
}

/// Where there are more than `most` lines, the last says how many are left out.
fn cut(mut lines: Vec<String>, most: usize) -> Vec<String> {
    if lines.len() > most {
        let left_out = lines.split_off(most.saturating_sub(1)).len();
        lines.push(format!("  and {left_out} more"));
    }
    lines
}

/// Each claim with news once, with all the places that have it, so that no one bug fills the list.
fn news(matrix: &Matrix) -> Vec<String> {
    let mut claims: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in &matrix.rows {
        for case in row.cases.iter().filter(|case| case.news) {
            let all = claims.entry((!case.outcome.failed(), &case.scenario, &case.claim)).or_default();
            all.push((format!("{} {}", matrix.place(row), case.dtype), case));
        }
    }
    let item = |((passes, scenario, claim), mut all): (_, Vec<(String, &Case)>)| {
        all.dedup_by(|a, b| a.0 == b.0);
        let (place, case) = &all[0];
        let others = if all.len() > 1 { format!(" and {} more", all.len() - 1) } else { String::new() };
        let what = match &*case.detail {
            _ if passes => "it passes where it was known to fail".into(),
            "" => words::outcome(case),
            detail => detail.into(),
        };
        format!("{scenario}/{claim} on {place}{others}: {}{what}", role(case))
    };
    claims.into_iter().map(item).collect()
}

/// Names a case that is not the trigger.
fn role(case: &Case) -> String {
    if case.role == Role::Trigger { String::new() } else { format!("in the {} `{}`, ", case.role, case.case) }
}

fn counts(matrix: &Matrix) -> Vec<String> {
    let having = |test: &dyn Fn(&Row, &ClaimVerdict) -> bool| -> Vec<&Row> {
        matrix.rows.iter().filter(|row| row.cell.claims.iter().any(|claim| test(row, claim))).collect()
    };
    let is_news = |row: &Row, claim: &ClaimVerdict| row.trigger(&claim.claim).is_some_and(|case| case.news);
    let known = having(&|row, claim| claim.verdict == Verdict::Reproduced && !is_news(row, claim));
    let mut by_place: BTreeMap<String, Vec<&Row>> = BTreeMap::new();
    known.iter().for_each(|row| by_place.entry(matrix.place(row)).or_default().push(row));
    let places: Vec<String> =
        by_place.iter().map(|(place, rows)| format!("{} on {place}", names(rows).len())).collect();
    let places = if places.is_empty() { String::new() } else { format!(" ({})", places.join(", ")) };
    let mut lines = wrapped(0, &format!("Known bugs that reproduce: {}{places}.", names(&known).len()), 2);

    let claims = matrix.rows.iter().flat_map(|row| &row.cell.claims);
    let passes = claims.filter(|claim| claim.verdict == Verdict::NotReproduced).count();
    let mut all = Coverage::default();
    matrix.rows.iter().filter_map(Row::coverage).for_each(|coverage| all.add(&coverage));
    // What they left out has lines of its own.
    (all.unchecked_values, all.unchecked_ops) = Default::default();
    let covered = if all.is_nothing() { String::new() } else { format!(", {all}") };
    lines.push(format!("Passed: {}{covered}.", plural(passes, "claim")));

    let unclear =
        having(&|row, claim| claim.verdict == Verdict::Inconclusive && !unchecked::is_among(row, claim));
    for (what, rows) in
        [("Inconclusive", unclear), ("Marginal, near the limit", having(&|_, claim| claim.marginal))]
    {
        if !rows.is_empty() {
            let names = Vec::from_iter(names(&rows)).join(", ");
            lines.extend(wrapped(0, &format!("{what}: in {} of {names}.", plural(rows.len(), "cell")), 1));
        }
    }
    lines
}

fn names<'a>(rows: &[&'a Row]) -> BTreeSet<&'a str> {
    rows.iter().map(|row| &*row.cell.scenario).collect()
}
