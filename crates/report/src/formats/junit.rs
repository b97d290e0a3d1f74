//! A test for each cell. News fails; a known bug, a stale cell, and one that did not run or was not checked are skipped.

use std::time::Duration;

use faultline_record::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::words::{self, plain};
use crate::{Matrix, Row};

fn test(matrix: &Matrix, row: &Row) -> TestCase {
    let cell = &row.cell;
    let mut status = match cell.verdict {
        _ if row.stale => TestCaseStatus::skipped(),
        _ if cell.news => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::NotReproduced if cell.claims.iter().all(|claim| !claim.not_checked) => {
            TestCaseStatus::success()
        }
        _ => TestCaseStatus::skipped(),
    };
    status
        .set_message(plain(&format!("{}: {}", words::verdict(row), cell.reason)))
        .set_description(plain(&words::findings(row).join(" ")));
    let mut test = TestCase::new(plain(&format!("{} {}", matrix.place(row), cell.dtype)), status);
    test.set_classname(plain(&words::scenario(row)));
    test.set_time(
        Duration::try_from_secs_f64(row.cases.iter().filter_map(|case| case.seconds).sum())
            .unwrap_or_default(),
    );
    let figures = [
        ("its_per_sec", cell.its_per_sec.map(|rate| rate.to_string())),
        ("peak_bytes", cell.peak_bytes.map(|peak| peak.0.to_string())),
        ("covered", row.coverage().map(|coverage| plain(&coverage.to_string()))),
        ("marginal", row.is_marginal().then(|| "true".into())),
    ];
    for (name, value) in figures
        .into_iter()
        .chain([("verdict", Some(cell.verdict.to_string())), ("kinship", Some(cell.kinship.to_string()))])
    {
        value.map(|value| test.add_property((name, &*value)));
    }
    test
}

pub fn render(matrix: &Matrix) -> String {
    let mut report = Report::new("faultline");
    for rows in matrix.rows.chunk_by(|a, b| a.cell.scenario == b.cell.scenario) {
        let mut suite = TestSuite::new(plain(&rows[0].cell.scenario));
        suite.add_test_cases(rows.iter().map(|row| test(matrix, row)));
        report.add_test_suite(suite);
    }
    report.to_string().expect("memory takes every test")
}
