//! The findings of sweeps that were news.

use std::collections::HashMap;

use faultline_record::Verdict;

use super::{Change, Kind, Level, series_id};
use crate::history::{History, Place};

/// A later sweep has other programs, and may miss a fault that is still there, so one alerts until it is accepted.
pub fn changes(history: &History) -> Vec<Change> {
    let mut first = HashMap::new();
    for (run, finding) in
        history.runs.iter().flat_map(|run| run.findings.iter().map(move |finding| (run, finding)))
    {
        first.entry((&run.machine, &finding.name, finding.dtype)).or_insert((run, finding));
    }
    let change = |(run, finding): (_, &faultline_record::Finding)| {
        let (scenario, device) = (finding.name.clone(), finding.device.clone());
        let place = Place { scenario, backend: finding.backend, device, dtype: Some(finding.dtype).into() };
        let mut change =
            Change::new(String::new(), Kind::Found, run, &place, "", Level::Verdict(Verdict::Reproduced));
        change.id = series_id(&[&change.machine, &finding.name, &finding.dtype]);
        change.differences = vec![finding.summary.clone(), finding.detail.clone()];
        change
    };
    first.into_values().filter(|(_, finding)| finding.news).map(change).collect()
}
