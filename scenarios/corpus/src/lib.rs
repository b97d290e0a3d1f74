#![doc = include_str!("../README.md")]

use faultline_scenario::Scenario;

const CASES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));
const SWEPT: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/swept.rs"));

fn load(files: &[(&str, &str)]) -> Vec<Scenario> {
    files
        .iter()
        .map(|(name, text)| faultline_casefile::parse(name, text).unwrap_or_else(|error| panic!("{error}")))
        .collect()
}

/// The bugs that have a public report.
///
/// # Panics
/// If a file in `cases/` does not load.
pub fn scenarios() -> Vec<Scenario> {
    load(CASES)
}

/// The faults that the sweep found.
///
/// # Panics
/// If a file in `swept/` does not load.
pub fn swept() -> Vec<Scenario> {
    load(SWEPT)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_bug_has_its_report_and_enough_were_measured() {
        let (all, readme) = (super::scenarios(), include_str!("../README.md"));
        for scenario in &all {
            assert!(
                scenario.url.starts_with("https://github.com/")
                    && !scenario.summary.is_empty()
                    && !scenario.expectations.is_empty(),
                "{scenario:?}"
            );
            assert!(readme.contains(&format!("`{}`", scenario.name)), "{scenario:?}");
        }
        assert!(super::swept().iter().all(|scenario| readme.contains(&format!("`{}`", scenario.name))));
        assert!(all.len() >= 25 && all.iter().filter(|scenario| scenario.seen.is_some()).count() >= 15);
    }
}
