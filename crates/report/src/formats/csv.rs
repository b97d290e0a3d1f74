//! One row for each cell. An unknown figure is empty.

use crate::Matrix;
use crate::words::plain;

/// A spreadsheet would run text that starts like a formula.
fn text(field: &str) -> String {
    let field = plain(field);
    if field.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{field}") } else { field }
}

pub(crate) fn grid<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    // Quoted throughout, so that a spreadsheet that splits on semicolons finds no formula either.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let written = rows.into_iter().try_for_each(|row| writer.write_record(row.map(|field| text(&field))));
    let body = written.ok().and_then(|()| writer.into_inner().ok()).expect("memory takes every row");
    format!("{}\n{}", header.join(","), String::from_utf8_lossy(&body))
}

pub(crate) fn known(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn render(matrix: &Matrix) -> String {
    let header = [
        "scenario",
        "backend",
        "dtype",
        "verdict",
        "kinship",
        "its_per_sec",
        "peak_bytes",
        "stale",
        "news",
        "unproven",
        "machine",
        "device",
        "run",
        "started",
        "reason",
        "only_claims",
    ];
    let row = |row: &crate::Row| {
        let (cell, run) = (&row.cell, &row.run);
        [
            cell.scenario.clone(),
            cell.backend.to_string(),
            cell.dtype.to_string(),
            cell.verdict.to_string(),
            cell.kinship.to_string(),
            known(cell.its_per_sec),
            known(cell.peak_bytes.map(|peak| peak.0)),
            row.stale.to_string(),
            cell.news.to_string(),
            cell.unproven.to_string(),
            run.machine.clone(),
            known(cell.device.as_ref()),
            run.id.clone(),
            run.started.to_string(),
            cell.reason.clone(),
            cell.selected().unwrap_or_default().join(" "),
        ]
    };
    grid(header, matrix.rows.iter().map(row))
}
