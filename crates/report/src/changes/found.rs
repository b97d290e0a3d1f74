//! The findings of sweeps that were news.

use std::collections::HashMap;

use faultline_record::{Finding, Verdict};

use super::{Change, Kind, Level, series_id};
use crate::history::{History, Place, Recorded};

/// A later sweep has other programs, and may miss a fault that is still there, so one alerts until it is accepted.
pub fn changes(history: &History) -> Vec<Change> {
    let mut first = HashMap::new();
    for (run, finding) in
        history.runs.iter().flat_map(|run| run.findings.iter().map(move |finding| (run, finding)))
    {
        if !finding.news {
            continue;
        }
        first.entry((&run.machine, &finding.name, finding.dtype)).or_insert((run, finding));
    }
    let change = |(run, finding): (&Recorded, &Finding)| {
        let (scenario, device) = (finding.name.clone(), finding.device.clone());
        let place = Place { scenario, backend: finding.backend, device, dtype: Some(finding.dtype).into() };
        let mut change =
            Change::new(String::new(), Kind::Found, run, &place, "", Level::Verdict(Verdict::Reproduced));
        change.id = series_id(&[&change.machine, &finding.name, &finding.dtype], "");
        let mut devices = run.fingerprint.devices.iter().filter(|own| own.backend == finding.backend);
        let framework = finding.backend.framework().to_string();
        let release = devices.find_map(|device| device.packages.get(&framework));
        let on = release.map(|release| format!(" on {framework} {release}")).unwrap_or_default();
        change.differences = vec![finding.summary.clone() + &on, finding.detail.clone()];
        change.file = Some(finding.file.clone());
        change
    };
    first.into_values().map(change).collect()
}
