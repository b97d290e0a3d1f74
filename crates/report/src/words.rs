//! How a figure or a finding reads, the same in every format.

use std::collections::BTreeSet;

use faultline_record::{
    Bytes, Case, ClaimVerdict, Device, Kinship, Outcome, Profile, Role, Verdict, Workaround, rate,
};

use crate::{Matrix, Row};

pub const NOTHING: &str = "-";

/// One line, without the characters that steer a terminal or reverse text, or that start a command
/// to GitHub Actions in the middle of a line.
pub fn plain(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars().map(|c| if steers(c) { ' ' } else { c }).collect::<String>().replace("##[", "## [")
}

/// A word for a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./=".contains(c));
    if is_plain { word.into() } else { format!("'{}'", plain(word).replace('\'', r"'\''")) }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What follows a name that several files or sizes share.
pub fn labels(file: Option<&str>, size: Option<Profile>) -> String {
    let all: Vec<String> =
        file.map(String::from).into_iter().chain(size.map(|size| format!("{size} profile"))).collect();
    if all.is_empty() { String::new() } else { format!(" ({})", all.join(", ")) }
}

/// A verdict, with what the four words leave out.
pub fn qualified(verdict: impl ToString, not_checked: bool, marginal: bool) -> String {
    match (not_checked, marginal) {
        (true, _) => "not checked".into(),
        (_, true) => verdict.to_string() + " (marginal)",
        _ => verdict.to_string(),
    }
}

pub fn or_nothing(value: Option<impl ToString>) -> String {
    value.map_or(NOTHING.into(), |value| value.to_string())
}

fn said(verdict: Verdict, is_a_check: bool) -> String {
    match verdict {
        Verdict::Reproduced if is_a_check => "failed".into(),
        Verdict::NotReproduced if is_a_check => "passed".into(),
        _ => verdict.to_string(),
    }
}

pub fn verdict(row: &Row) -> String {
    let verdict =
        qualified(said(row.cell.verdict, row.is_a_check()), row.is_not_checked(), row.is_marginal());
    match (row.stale, row.cell.news) {
        (true, _) => format!("stale: {verdict}"),
        (_, true) => format!("{verdict} !"),
        _ => verdict,
    }
}

pub fn kinship(row: &Row) -> String {
    match (row.cell.verdict, row.cell.kinship) {
        (Verdict::NotRun, _) => NOTHING.into(),
        _ if row.is_a_check() => NOTHING.into(),
        (_, Kinship::Original) if row.cell.unproven => "same, unproven".into(),
        (_, Kinship::Original) => "same".into(),
        (_, Kinship::Analogue) => "other".into(),
    }
}

/// The scenario, and which of its claims if not all.
pub fn scenario(row: &Row) -> String {
    let name = match row.cell.selected().as_deref() {
        Some([claim]) => format!("{}/{claim}", row.cell.scenario),
        Some(some) => format!("{} ({} of {} claims)", row.cell.scenario, some.len(), row.cell.claims.len()),
        None => row.cell.scenario.clone(),
    };
    name + &labels(row.file_label.as_deref(), row.size_label)
}

pub fn its_per_sec(row: &Row, case: &Case) -> Option<String> {
    case.its_per_sec.map(|its| format!("{}{}", if row.was_busy(case) { "~" } else { "" }, rate(its)))
}

pub const COLUMNS: [&str; 8] =
    ["scenario", "backend", "dtype", "verdict", "device", "it/s", "peak", "failed"];

/// A row under [`COLUMNS`].
pub fn columns(matrix: &Matrix, row: &Row) -> [String; 8] {
    let cell = &row.cell;
    let place = matrix.place(row);
    let repeats = row.lead().and_then(|case| case.repeats).map(|runs| format!("{}/{}", runs.failed, runs.of));
    [
        scenario(row),
        place,
        cell.dtype.to_string(),
        verdict(row),
        kinship(row),
        or_nothing(row.lead().map_or(cell.its_per_sec.map(rate), |lead| its_per_sec(row, lead))),
        or_nothing(cell.peak_bytes),
        or_nothing(repeats),
    ]
}

pub fn device(device: &Device) -> String {
    let packages = device.packages.iter().map(|(package, version)| format!("{package} {version}"));
    let name = device.name.clone() + if device.software { ", a software adapter" } else { "" };
    [name].into_iter().chain(device.driver.clone()).chain(packages).collect::<Vec<_>>().join(", ")
}

pub fn signed(bytes: i64) -> String {
    format!("{}{}", if bytes < 0 { "-" } else { "+" }, Bytes(bytes.unsigned_abs()))
}

/// A workaround's time over its trigger's, marked as a rate is if either met an overloaded machine.
pub fn time_ratio(row: &Row, cure: &Case, did: &Workaround) -> Option<String> {
    let triggers = row.cases.iter().filter(|case| case.claim == cure.claim && case.role == Role::Trigger);
    let busy = triggers.chain([cure]).any(|case| row.was_busy(case));
    did.time_ratio.map(|ratio| format!("{}{ratio:.2}x", if busy { "~" } else { "" }))
}

pub fn workaround(row: &Row, case: &Case, did: &Workaround) -> String {
    let mut parts = vec![match (did.needed, did.cured) {
        _ if case.not_checked => format!("was not checked ({})", case.detail),
        _ if !case.outcome.ran() => format!("did not run ({})", case.detail),
        (_, Some(true)) => "cures it".into(),
        (_, Some(false)) => format!("does not cure it, and ends in `{}`", case.outcome),
        _ if case.outcome.failed() => format!("fails itself ({})", case.detail),
        (Some(false), _) => "is not needed".into(),
        _ => "works".into(),
    }];
    parts.extend(
        did.took_effect.map(|effect| if effect { "it took effect" } else { "it had no effect" }.into()),
    );
    parts.extend(time_ratio(row, case, did).map(|ratio| ratio + " the time"));
    parts.extend(did.extra_bytes.map(|bytes| format!("{} at the peak", signed(bytes))));
    let more = if parts.len() > 1 { format!(" ({})", parts[1..].join(", ")) } else { String::new() };
    format!("workaround `{}` {}{more}", case.case, parts[0])
}

/// What a reader has to be told of a row: each claim that is not clean or is marginal, and each piece of news.
pub fn findings(row: &Row) -> Vec<String> {
    let mut findings: Vec<String> = row.cell.claims.iter().filter_map(|claim| finding(row, claim)).collect();
    if row.cell.claims.is_empty() && matches!(row.cell.verdict, Verdict::Reproduced | Verdict::Inconclusive) {
        findings.push(row.cell.reason.clone());
    }
    findings
}

fn finding(row: &Row, claim: &ClaimVerdict) -> Option<String> {
    let cases = || row.cases.iter().filter(|case| case.claim == claim.claim);
    let cures = cases()
        .filter(|case| case.news || claim.verdict == Verdict::Reproduced)
        .filter_map(|case| Some(workaround(row, case, case.workaround.as_ref()?)));
    let news = if cases().any(|case| case.news) { "NEWS: " } else { "" };
    if matches!(claim.verdict, Verdict::NotReproduced | Verdict::NotRun) && news.is_empty() && !claim.marginal
    {
        return None;
    }
    let reason = Some(claim.reason.trim_end_matches('.').to_owned()).filter(|reason| !reason.is_empty());
    let marginal =
        claim.marginal.then(|| "Its error is near the limit, so a fixed set of seeds decided".into());
    let known = claim.known.as_ref().filter(|known| !known.is_empty()).map(|known| format!("Known: {known}"));
    let sentences: Vec<String> = reason
        .into_iter()
        .chain(marginal)
        .chain(known)
        .chain(cures.map(|cure| format!("The {cure}")))
        .collect();
    if row.is_a_check() && claim.verdict == Verdict::Reproduced {
        let name = if row.cell.claims.len() == 1 { "It" } else { &claim.claim };
        return Some(format!("{news}{name} failed: {}.", sentences.join(". ")));
    }
    let verdict = qualified(said(claim.verdict, row.is_a_check()), claim.not_checked, claim.marginal);
    Some(format!("{news}{} is {verdict}: {}.", claim.claim, sentences.join(". ")))
}

/// Each row with a pass, and what that covered.
pub fn covered(matrix: &Matrix) -> impl Iterator<Item = (String, String)> {
    matrix.rows.iter().filter_map(|row| Some((title(matrix, row), row.coverage()?.to_string())))
}

/// A case's detail, with what it covered if the detail leaves that out.
pub fn detail(case: &Case) -> String {
    let coverage = case.coverage.as_ref().filter(|_| case.outcome == Outcome::Pass).map(ToString::to_string);
    let detail = Some(case.detail.clone()).filter(|detail| !detail.is_empty());
    detail
        .into_iter()
        .chain(coverage.filter(|words| !case.detail.contains(words)))
        .collect::<Vec<_>>()
        .join("; ")
}

/// A case's outcome, with what that word leaves out.
pub fn outcome(case: &Case) -> String {
    if case.broken_setup {
        "broken set-up".into()
    } else {
        qualified(case.outcome, case.not_checked, case.marginal)
    }
}

/// Each reason for which something did not run, with what it stopped.
pub fn not_run(matrix: &Matrix) -> Vec<(String, Vec<String>)> {
    let mut reasons: Vec<(String, Vec<String>)> = Vec::new();
    for row in &matrix.rows {
        let claims = row.cell.claims.iter().filter(|claim| {
            claim.verdict == Verdict::NotRun && claim.reason != faultline_record::NOT_SELECTED
        });
        let alike = row.cell.verdict == Verdict::NotRun
            && claims.clone().all(|claim| claim.reason == row.cell.reason);
        let stopped: Vec<_> = if alike {
            vec![(&row.cell.reason, &row.cell.scenario)]
        } else {
            claims.map(|claim| (&claim.reason, &claim.claim)).collect()
        };
        for (reason, name) in stopped {
            let reason = format!("{}: {reason}", matrix.place(row));
            let at = reasons.iter().position(|(known, _)| *known == reason).unwrap_or_else(|| {
                reasons.push((reason, Vec::new()));
                reasons.len() - 1
            });
            if !reasons[at].1.contains(name) {
                reasons[at].1.push(name.clone());
            }
        }
    }
    reasons
}

pub fn headline(matrix: &Matrix) -> String {
    if matrix.rows.is_empty() {
        return "No scenario has been run.".into();
    }
    let count = |test: &dyn Fn(&Row) -> bool| matrix.rows.iter().filter(|row| test(row)).count();
    let verdicts = [Verdict::Reproduced, Verdict::Inconclusive, Verdict::NotReproduced, Verdict::NotRun];
    let counts = verdicts
        .map(|verdict| {
            (
                count(&|row| !row.stale && !row.is_not_checked() && row.cell.verdict == verdict),
                said(verdict, matrix.rows.iter().all(Row::is_a_check)),
            )
        })
        .into_iter()
        .chain([(count(&|row| !row.stale && row.is_not_checked()), "not checked".into())])
        .chain([(count(&|row| row.stale), "stale".into())]);
    let counts: Vec<String> =
        counts.filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let news = match count(&|row| row.cell.news) {
        0 if count(&|row| row.cell.verdict != Verdict::NotRun) == 0 => "Nothing ran".into(),
        0 if count(&|row| row.cell.verdict != Verdict::NotRun && !row.is_not_checked()) == 0 => {
            "Nothing was checked".into()
        }
        0 => "Nothing unexpected".into(),
        news => format!("News in {news}, marked !"),
    };
    format!(
        "{} {}: {}. {news}.",
        matrix.rows.len(),
        if matrix.rows.len() == 1 { "cell" } else { "cells" },
        counts.join(", ")
    )
}

pub const LEGEND: &str = "`device` says whether this is the same kind of device as in the bug's report. A pass on an `other` one does \
    not show that the bug is fixed. Nor does an `unproven` pass: that check has never been seen to find the bug. it/s and peak memory are those \
    of the case that decided the verdict, and `failed` counts its wrong results if it was repeated. ~ marks a rate from a busy machine, and (sw) a \
    GPU that is emulated in software.";

pub fn title(matrix: &Matrix, row: &Row) -> String {
    format!("{} on {}, {}", scenario(row), matrix.place(row), row.cell.dtype)
}

/// Each place, with the device and the versions that its rows ran on.
pub fn devices(matrix: &Matrix) -> BTreeSet<(String, String)> {
    let of_row = |row: &Row| {
        let mut own = row.device()?.clone();
        // A scenario may have had packages of its own.
        own.packages.extend(row.lead().into_iter().flat_map(|lead| lead.packages.clone()));
        Some((matrix.place(row), own))
    };
    let all: Vec<(String, Device)> = matrix.rows.iter().filter_map(of_row).collect();
    let covers = |more: &Device, less: &Device| {
        more.name == less.name
            && more.packages.len() > less.packages.len()
            && less.packages.iter().all(|(name, version)| more.packages.get(name) == Some(version))
    };
    let fullest = all.iter().filter(|(place, own)| {
        !all.iter().any(|(other_place, other)| other_place == place && covers(other, own))
    });
    fullest.map(|(place, own)| (place.clone(), device(own))).collect()
}

/// Each run that the rows come from, and what it takes to do it again.
pub fn runs(matrix: &Matrix) -> BTreeSet<(String, String)> {
    let describe = |row: &Row| {
        let run = &row.run;
        (
            run.id.clone(),
            format!(
                "{}, {}; {} profile, seed {}, faultline {}",
                run.machine, run.fingerprint.os, run.profile, run.seed, run.version
            ),
        )
    };
    matrix.rows.iter().map(describe).collect()
}
