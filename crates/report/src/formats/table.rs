//! For a terminal. It fits 100 columns where the names allow, and leads with the answer.

use std::fmt::Write;
use std::ops::RangeBounds;

use faultline_record::{Role, Verdict};
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding, Style};

use crate::changes::Findings;
use crate::words::{self, plain, title};
use crate::{Matrix, Row};

pub(super) const WIDTH: usize = 100;

/// Aligned columns under a header, with those in `numbers` to the right.
pub fn grid<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    numbers: impl RangeBounds<usize>,
) -> String {
    let mut builder = Builder::default();
    builder.push_record(header);
    rows.into_iter().for_each(|row| builder.push_record(row.map(|text| plain(&text))));
    let mut table = builder.build();
    table
        .with(Style::empty())
        .with(Padding::new(0, 2, 0, 0))
        .modify(Columns::new(numbers), Alignment::right());
    table.to_string().lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// A paragraph whose later lines hang under its first.
pub fn paragraph(indent: usize, text: &str) -> String {
    let (first, later) = (" ".repeat(indent), " ".repeat(if indent == 0 { 0 } else { indent + 2 }));
    let options =
        textwrap::Options::new(WIDTH).initial_indent(&first).subsequent_indent(&later).break_words(false);
    textwrap::fill(&plain(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

/// With `details`, every case follows.
pub fn render(matrix: &Matrix, details: bool) -> String {
    let mut text = format!("{}\n\n", words::headline(matrix));
    text += &grid(words::COLUMNS, matrix.rows.iter().map(|row| words::columns(matrix, row)), 5..);
    text += &format!("\n{}", paragraph(0, words::LEGEND));
    let mut section =
        |name: &str, body: String| _ = (!body.is_empty()).then(|| write!(text, "\n{name}\n{body}"));
    let found = |row: &Row| {
        let findings: String = words::findings(row).iter().map(|finding| paragraph(4, finding)).collect();
        if findings.is_empty() { findings } else { paragraph(2, &title(matrix, row)) + &findings }
    };
    section("Findings", matrix.rows.iter().map(found).collect());
    section(
        "Not run",
        words::not_run(matrix)
            .iter()
            .map(|(reason, names)| paragraph(2, &format!("{reason} ({})", names.join(", "))))
            .collect(),
    );
    if !details {
        let passes =
            words::covered(matrix).map(|(title, covered)| paragraph(2, &format!("{title}: {covered}")));
        section("What passed", passes.collect());
    } else {
        let ran = matrix.rows.iter().filter(|row| row.cell.verdict != Verdict::NotRun);
        section("Cases", ran.map(|row| paragraph(2, &title(matrix, row)) + &cases(row)).collect());
    }
    section(
        "Devices",
        words::devices(matrix)
            .iter()
            .map(|(place, device)| paragraph(2, &format!("{place}: {device}")))
            .collect(),
    );
    text
}

fn cases(row: &Row) -> String {
    let line = |case: &faultline_record::Case| {
        let rate = words::its_per_sec(row, case).map(|its| format!("; {its} it/s"));
        let figures =
            String::from_iter(rate.into_iter().chain(case.peak_bytes.map(|peak| format!("; peak {peak}"))));
        let what = match &case.workaround {
            Some(did) => words::workaround(row, case, did),
            None if case.case == case.role.to_string() => format!("{}: {}", case.role, words::outcome(case)),
            None => format!("{} `{}`: {}", case.role, case.case, words::outcome(case)),
        };
        let detail = words::detail(case);
        let detail = if detail.is_empty()
            || (case.role == Role::Workaround
                && !case.outcome.failed()
                && case.growth.is_none()
                && case.coverage.as_ref().is_none_or(|coverage| coverage.gaps().is_empty())
                && case.timings.len() < 2)
        {
            String::new()
        } else {
            format!("; {detail}")
        };
        let claim = if row.cell.claims.len() == 1 { String::new() } else { format!("{}: ", case.claim) };
        paragraph(4, &format!("{claim}{what}{figures}{detail}"))
    };
    row.cases.iter().filter(|case| case.outcome.ran() || case.not_checked).map(line).collect()
}

pub fn changes(findings: &Findings) -> String {
    let open = findings.changes.iter().filter(|change| !change.accepted);
    let told = open.map(|change| {
        format!(
            "\n{}: {}\n{}",
            change.change,
            plain(&change.subject()),
            paragraph(2, &format!("{} (id {})", change.story(), change.id))
        )
    });
    let hint = (findings.alerts() > 0)
        .then(|| "\n`faultline check --accept ID` stops a change from alerting.\n".into());
    [paragraph(0, &findings.summary())].into_iter().chain(told).chain(hint).collect()
}
