#![doc = include_str!("../README.md")]

use faultline_scenario::Scenario;

const CASES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

/// # Panics
/// If a file in `cases/` does not load.
pub fn scenarios() -> Vec<Scenario> {
    CASES
        .iter()
        .map(|(name, text)| faultline_casefile::parse(name, text).unwrap_or_else(|error| panic!("{error}")))
        .collect()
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
        assert!(all.len() >= 25 && all.iter().filter(|scenario| scenario.seen.is_some()).count() >= 15);
    }
}
