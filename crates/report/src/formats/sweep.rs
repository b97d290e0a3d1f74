//! What a sweep found and covered, for a reader.

use faultline_record::{Finding, Sweep};

use super::{markdown, table};

/// One case file's findings.
fn files(findings: &[Finding]) -> impl Iterator<Item = &[Finding]> {
    findings.chunk_by(|a, b| a.file == b.file)
}

/// The faults, and the new ones among them.
pub(crate) fn counts(findings: &[Finding]) -> (usize, usize) {
    (files(findings).count(), files(findings).filter(|file| file.iter().any(|finding| finding.news)).count())
}

fn headline(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let (all, news) = counts(findings);
    match all {
        0 if sweeps.iter().all(|sweep| sweep.total(|cell| cell.checked) == 0) => {
            "Nothing was checked.".into()
        }
        0 => "No fault was found.".into(),
        1 => format!("1 fault was found, which is {}.", if news == 1 { "news" } else { "known" }),
        all => format!("{all} faults were found: {news} new, {} known.", all - news),
    }
}

fn place(file: &[Finding]) -> String {
    let dtypes = |only_news: bool| {
        let chosen = file.iter().filter(|finding| finding.news || !only_news);
        chosen.map(|finding| finding.dtype.to_string()).collect::<Vec<_>>().join(", ")
    };
    let news = match dtypes(true) {
        none if none.is_empty() => "known".into(),
        all if all == dtypes(false) => "NEW".into(),
        some => format!("NEW in {some}"),
    };
    format!("{} {}; {news}", file[0].backend, dtypes(false))
}

/// The backend with the release of its framework.
pub(crate) fn stack(sweep: &Sweep) -> String {
    let release = sweep.packages.get(&sweep.backend.framework().to_string());
    release.map_or(sweep.backend.to_string(), |release| format!("{} {release}", sweep.backend))
}

const COLUMNS: [&str; 10] = [
    "backend",
    "ops",
    "checked",
    "a second",
    "failed",
    "unconfirmed",
    "doubtful",
    "unchecked",
    "refused",
    "all pairs",
];
const LEGEND: &str = "The counts are of programs. Failed ones are part of a finding. Unconfirmed ones failed, and then passed alone, were only \
    slow, or were left when the time ran out. Doubtful ones are past the tolerance by no more than rounding may explain. Unchecked ones could not have \
    been found wrong. Refused ones the framework lacks or rejects. Without `all pairs`, the budget ended before every two factors had met in every op.";

fn columns(sweep: &Sweep) -> [String; 10] {
    let ops =
        sweep.covered.chunk_by(|a, b| a.op == b.op).filter(|cells| cells.iter().any(|cell| cell.checked > 0));
    let checked = sweep.total(|cell| cell.checked);
    [
        stack(sweep),
        ops.count().to_string(),
        checked.to_string(),
        format!("{:.0}", checked as f64 / sweep.seconds.max(0.1)),
        sweep.total(|cell| cell.failed).to_string(),
        sweep.total(|cell| cell.unconfirmed).to_string(),
        sweep.total(|cell| cell.doubtful).to_string(),
        sweep.total(|cell| cell.not_checked).to_string(),
        sweep.total(|cell| cell.refused).to_string(),
        if sweep.pairs_covered { "yes" } else { "no" }.into(),
    ]
}

pub fn table(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let found = |file: &[Finding]| {
        let first = &file[0];
        let title = table::paragraph(0, &format!("{} ({})", first.summary, place(file)));
        format!("{title}{}    {}\n", table::paragraph(4, &first.detail), crate::plain(&first.file))
    };
    let parts = [
        headline(findings, sweeps) + "\n",
        files(findings).map(found).collect(),
        table::grid(COLUMNS, sweeps.iter().map(columns), 1..),
        table::paragraph(0, LEGEND),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn markdown(findings: &[Finding], sweeps: &[Sweep]) -> String {
    let row = |file: &[Finding]| {
        [file[0].summary.clone(), place(file), file[0].detail.clone(), file[0].file.clone()]
    };
    let found = markdown::grid(["fault", "where", "detail", "case file"], files(findings).map(row), 4);
    let found = if findings.is_empty() { String::new() } else { found + "\n" };
    format!(
        "{}\n\n{found}{}\n{LEGEND}\n",
        headline(findings, sweeps),
        markdown::grid(COLUMNS, sweeps.iter().map(columns), 1)
    )
}
