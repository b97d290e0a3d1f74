//! The lines behind the matrix, in the result format. Each verdict also says whether it is `stale`.

use faultline_record::Line;
use serde_json::json;

use crate::changes::Findings;
use crate::{Matrix, Row};

pub fn render(matrix: &Matrix) -> String {
    let mut rows: Vec<&Row> = matrix.rows.iter().collect();
    rows.sort_by_key(|row| (row.run.started, &row.run.id, &row.run.machine));
    let mut lines = Vec::new();
    for rows in rows.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.run, &b.run)) {
        lines.push(Line::Run(Box::new((*rows[0].run).clone())).to_json());
        for row in rows {
            lines.extend(row.cases.iter().map(|case| Line::Case(Box::new(case.clone())).to_json()));
            let mut verdict = json!(Line::Verdict(Box::new(row.cell.clone())));
            verdict["stale"] = row.stale.into();
            lines.push(verdict.to_string());
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

/// A line for each change, and one that sums them up.
pub fn changes(findings: &Findings) -> String {
    let Findings { runs, watched, too_short, unread, .. } = findings;
    let summary = json!({"kind": "check", "alerts": findings.alerts(), "runs": runs, "watched": watched, "too_short": too_short, "unread": unread, "summary": findings.summary()});
    findings
        .changes
        .iter()
        .map(|change| json!(change))
        .chain([summary])
        .map(|line| format!("{line}\n"))
        .collect()
}
