#![doc = include_str!("../README.md")]

use faultline_scenario::{Case, Scenario, Work};
use include_dir::{Dir, File, include_dir};

static CASES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/cases");
static SWEPT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/swept");

/// No script here depends on how torch is imported, which takes longer than its work. Other variables need a new import.
fn warm(case: &mut Case) {
    if let Work::Script(script) = &mut case.work {
        script.warm = case.env.is_empty();
    }
}

fn load(folder: &Dir<'_>) -> Vec<Scenario> {
    let parse = |file: &File<'_>| {
        let name = file.path().file_name()?.to_string_lossy();
        (!name.starts_with('.') && (name.ends_with(".toml") || name.ends_with(".py"))).then(|| {
            let text = file.contents_utf8().unwrap_or_else(|| panic!("{name} is not UTF-8"));
            faultline_casefile::parse(&name, text).unwrap_or_else(|error| panic!("{error}"))
        })
    };
    let files = folder.dirs().flat_map(Dir::files).chain(folder.files());
    let mut all = Vec::from_iter(files.filter_map(parse).map(|scenario| scenario.with_cases(warm)));
    all.sort_by(|one, other| one.name.cmp(&other.name));
    all
}

/// The bugs that have a public report.
///
/// # Panics
/// If a file in `cases/` does not load.
pub fn scenarios() -> Vec<Scenario> {
    load(&CASES)
}

/// The faults that the sweep found.
///
/// # Panics
/// If a file in `swept/` does not load.
pub fn swept() -> Vec<Scenario> {
    load(&SWEPT)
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
        assert!(all.len() >= 100 && all.iter().filter(|scenario| scenario.seen.is_some()).count() >= 40);
    }
}
