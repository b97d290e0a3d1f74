//! One file for each output format.

pub mod asides;
#[doc(hidden)]
pub mod bench;
pub mod bencher;
pub mod bisect;
#[doc(hidden)]
pub mod checkup;
pub mod csv;
#[doc(hidden)]
pub mod diagnosis;
#[doc(hidden)]
pub mod gate;
pub mod github_benchmark;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod summary;
pub mod sweep;
pub mod table;
pub mod watch;

use faultline_record::{Case, Outcome};

use crate::Matrix;

/// The cases whose figures may be tracked elsewhere, each under a name of its own.
fn benchmarks(matrix: &Matrix) -> impl Iterator<Item = (String, &Case)> {
    let mut named = std::collections::HashSet::new();
    // A run of one claim is newer than the whole cell beside it, and comes after it.
    let all = matrix.rows.iter().rev().filter(|row| !row.stale).flat_map(|row| {
        row.cases.iter().filter(|case| case.outcome == Outcome::Pass && case.fallback.is_none()).map(|case| {
            let device = case.device.as_deref().unwrap_or_default();
            let (machine, profile) = (&row.run.machine, row.run.profile);
            let file =
                crate::words::labels(row.file_label.as_deref().filter(|_| !row.origin.is_empty()), None);
            (
                format!(
                    "{}/{}/{}{file} {} {} [{machine}, {device}, {profile}]",
                    case.scenario, case.claim, case.case, case.backend, case.dtype
                ),
                case,
            )
        })
    });
    all.filter(|(name, _)| named.insert(name.clone())).collect::<Vec<_>>().into_iter().rev()
}

/// The quartiles of a case's it/s.
fn spread(case: &Case) -> Option<(f64, f64)> {
    let mut wall = case.timings.last()?.wall_ns.clone();
    wall.sort_unstable();
    let rate = |at: usize| wall.get(at).filter(|&&ns| ns > 0).map(|&ns| 1e9 / ns as f64);
    Some((rate(wall.len() * 3 / 4)?, rate(wall.len().checked_sub(1)? / 4)?))
}
