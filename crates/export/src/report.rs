//! The Markdown for an upstream issue. It says what was measured, and nothing else.

use faultline_record::{Verdict, rate};
use faultline_report::formats::markdown::{self, text};
use faultline_report::{Matrix, Row};

use crate::{Standalone, Subject};

/// GitHub takes 65,536 characters for an issue's whole body.
const INLINE: usize = 40_000;

fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    format!("{0}{language}\n{1}\n{0}\n", "`".repeat(longest.max(2) + 1), code.trim_end())
}

fn cases(subject: &Subject<'_>, row: &Row) -> String {
    let known = |figure: Option<String>| figure.unwrap_or("-".into());
    let own = row.cases.iter().filter(|case| subject.claims.iter().any(|claim| claim.name == case.claim));
    let line = |case: &faultline_record::Case| {
        let figures =
            [known(case.its_per_sec.map(rate)), known(case.peak_bytes.map(|peak| peak.to_string()))];
        [
            format!("{}/{}", case.claim, case.case),
            case.role.to_string(),
            case.outcome.to_string(),
            case.detail.clone(),
            figures[0].clone(),
            figures[1].clone(),
        ]
    };
    markdown::grid(["case", "role", "outcome", "detail", "it/s", "peak"], own.map(line), 4)
}

/// `row` is the subject's cell in `matrix`. `file` is the standalone program, with its name.
pub fn report(
    subject: &Subject<'_>,
    matrix: &Matrix,
    row: &Row,
    file: Option<(&str, &Standalone)>,
    command: &str,
) -> String {
    let (scenario, cell, run) = (subject.scenario, &row.cell, &row.run);
    let title = if scenario.summary.is_empty() { &scenario.name } else { &scenario.summary };
    let mut parts = vec![format!("## {}\n", text(title))];
    let reason =
        cell.reason.strip_prefix(&format!("{}: ", title.trim_end_matches('.'))).unwrap_or(&cell.reason);
    let reason = if reason.is_empty() { String::new() } else { format!(": {}", text(reason)) };
    let dtype = subject.dtype.map(|dtype| format!(" in {dtype}")).unwrap_or_default();
    let reason = match cell.claims.iter().find(|judged| judged.claim == subject.claims[0].name) {
        Some(own) if cell.lead_claim.as_ref() != Some(&own.claim) => format!(": {}", text(&own.reason)),
        _ => reason,
    };
    parts.push(format!(
        "On {}{dtype}, this is **{}**{reason}.\n",
        cell.backend,
        cell.verdict.to_string().replace('-', " ")
    ));
    if scenario.url.starts_with("http")
        && !scenario.url.contains(|c: char| c.is_whitespace() || "<>".contains(c))
    {
        parts.push(format!("Related: <{}>\n", scenario.url));
    }
    parts.push("### To reproduce\n".into());
    parts.extend(file.map(|(name, file)| match file.extension {
        _ if file.source.len() > INLINE => format!("The attached {} is too long to show here.\n", text(name)),
        "py" => fenced("python", &file.source),
        _ => fenced("rust", &file.source),
    }));
    parts.push(format!("With faultline {}:\n\n{}", text(&run.version), fenced("sh", command)));
    if cell.verdict != Verdict::NotRun {
        parts.push(format!("### Measured\n\n{}", cases(subject, row)));
    }
    if matrix.rows.len() > 1 {
        let line = |row: &Row| [matrix.place(row), row.cell.dtype.to_string(), row.cell.verdict.to_string()];
        parts.push(markdown::grid(["backend", "dtype", "verdict"], matrix.rows.iter().map(line), 3));
    }
    let device = row
        .device()
        .into_iter()
        .flat_map(|device| [("Device", Some(device.name.clone())), ("Driver", device.driver.clone())]);
    let facts = [("OS", Some(run.fingerprint.os.clone()))]
        .into_iter()
        .chain(device)
        .filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let packages = row.lead().map(|lead| lead.packages.clone()).unwrap_or_default();
    let facts: String = facts
        .chain(packages)
        .chain(run.fingerprint.env.clone())
        .map(|(name, value)| format!("- {}: {}\n", text(&name), text(&value)))
        .collect();
    parts.push(format!("### Versions\n\n{facts}"));
    parts.join("\n")
}
