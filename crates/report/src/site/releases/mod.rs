//! Which releases have a bug: from where it was seen, what is expected, bisects and every run.

mod strip;

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Backend, Kinship, Packages, Precision};
use faultline_scenario::Expectation;
use pep440_rs::Version;

use super::About;
use super::trail::{Trail, Tried};
use crate::Row;
use crate::history::Place;
use strip::{Facts, Measured};
pub use strip::{Finding, Stretch};

/// The report's own devices, or one other backend.
pub type Whereabouts = Option<Backend>;

/// By where they ran and the package, with the oldest releases first.
#[derive(Debug, Default)]
pub struct Releases(pub BTreeMap<(Whereabouts, String), Vec<Stretch>>);

fn version(text: &str) -> Option<Version> {
    text.parse().ok().map(Version::without_local)
}

/// One that names cases or symptoms of its own is about another fault, which the work meets on its way.
pub fn is_of_the_bug(known: &Expectation) -> bool {
    known.cases.is_empty() && known.symptoms.is_empty()
}

fn expected_on(about: &About, known: &Expectation) -> Vec<Whereabouts> {
    let is_reported = |backend| about.original.as_ref().is_some_and(|stack| stack.has_backend(backend));
    match known.stack.backends() {
        [] => vec![None],
        named => named.iter().map(|&backend| (!is_reported(backend)).then_some(backend)).collect(),
    }
}

fn whereabouts(row: &Row) -> Whereabouts {
    (row.cell.kinship != Kinship::Original).then_some(row.cell.backend)
}

type Gathered<'a> = BTreeMap<(Whereabouts, String), Facts<'a>>;

/// What the scenario itself and the bisects say.
fn stated<'a>(about: &'a About, trail: &Trail<'_>) -> Gathered<'a> {
    let mut all = Gathered::new();
    for known in about.expectations.iter().filter(|known| is_of_the_bug(known)) {
        for place in expected_on(about, known) {
            for (package, range) in known.stack.packages() {
                all.entry((place, package.clone())).or_default().expected.push((range, known.expect));
            }
        }
    }
    let mut note = |place, package: &str, release: &str, measured| {
        if let Some(release) = version(release) {
            all.entry((place, package.into())).or_default().note(release, measured);
        }
    };
    if let Some(seen) = &about.seen {
        for (pins, measured) in [(&seen.bad, Measured::Fails), (&seen.good, Measured::Passes)] {
            // A pin on both sides is only there so that the rest can run.
            let telling = pins.iter().filter(|pin| !(seen.bad.contains(pin) && seen.good.contains(pin)));
            for (package, release) in telling.filter_map(|pin| pin.split_once("==")) {
                note(None, package, release, measured);
            }
        }
    }
    for (_, bisect) in trail.bisects.iter().filter(|(_, own)| own.commits.is_empty()) {
        let place = (!about.is_reported_on(bisect.backend, "")).then_some(bisect.backend);
        for (span, fails) in bisect.spans.iter().filter_map(|span| Some((span, span.fails?))) {
            let measured = if fails { Measured::Fails } else { Measured::Passes };
            span.versions.iter().for_each(|release| note(place, &bisect.package, release, measured));
        }
    }
    all
}

/// The packages whose releases matter in a run: those that something speaks of, or else the framework.
fn telling<'a>(
    named: &BTreeSet<String>,
    backend: Backend,
    packages: &'a Packages,
) -> Vec<(&'a String, Version)> {
    let has_named = packages.keys().any(|package| named.contains(package));
    let framework = backend.framework().to_string();
    let matters = |package: &String| if has_named { named.contains(package) } else { *package == framework };
    packages
        .iter()
        .filter(|(package, _)| matters(package))
        .filter_map(|(name, own)| Some((name, version(own)?)))
        .collect()
}

impl Releases {
    pub fn of(about: &About, rows: &[Row], trail: &Trail<'_>) -> Self {
        let mut all = stated(about, trail);
        let mut named: BTreeSet<String> = all.keys().map(|(_, package)| package.clone()).collect();
        if named.is_empty() {
            named.extend(about.packages.iter().cloned());
        }
        let place_of = |place: &Place| match rows.iter().find(|row| place.is(&row.cell)) {
            Some(row) => whereabouts(row),
            None => Some(place.backend)
                .filter(|&own| !about.is_reported_on(own, place.device.as_deref().unwrap_or(""))),
        };
        let mut runs: BTreeMap<_, BTreeMap<Version, Vec<(Precision, Tried)>>> = BTreeMap::new();
        for (&(place, packages), &tried) in &trail.tried {
            for (package, release) in telling(&named, place.backend, packages) {
                let own = runs.entry((place_of(place), package.clone())).or_default();
                own.entry(release).or_default().push((place.dtype, tried));
            }
        }
        for (key, releases) in runs {
            let failing = releases.values().flatten().filter(|(_, tried)| tried.failed);
            let failing: BTreeSet<Precision> = failing.map(|(dtype, _)| *dtype).collect();
            // On another device, a pass says nothing of a bug that never showed there.
            if key.0.is_some() && failing.is_empty() && !all.contains_key(&key) {
                continue;
            }
            let facts = all.entry(key).or_default();
            for (release, cells) in releases {
                let passed =
                    |dtype: &Precision| cells.iter().any(|(own, tried)| own == dtype && tried.passed);
                let any = |test: fn(&Tried) -> bool| cells.iter().any(|(_, tried)| test(tried));
                if any(|own| own.failed) {
                    facts.note(release, Measured::Fails);
                } else if any(|own| own.passed) && failing.iter().all(passed) {
                    facts.note(
                        release,
                        if any(|own| own.intermittent) { Measured::Quiet } else { Measured::Passes },
                    );
                }
            }
        }
        let strip = |(key, facts): ((Whereabouts, String), Facts<'_>)| {
            let stretches = facts.stretches(key.0.is_none() && about.proven);
            (!stretches.is_empty()).then_some((key, stretches))
        };
        Self(all.into_iter().filter_map(strip).collect())
    }

    /// The stretches from that of the row's release on, in each strip that has it.
    fn since<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a [Stretch]> {
        let own = self.0.iter().filter(|((place, _), _)| *place == whereabouts(row));
        own.filter_map(|((_, package), stretches)| {
            let release = version(row.cases.iter().find_map(|case| case.packages.get(package))?)?;
            Some(&stretches[stretches.iter().position(|own| own.measured.contains(&release))?..])
        })
    }

    /// Whether the row ran on a release that is known to have the fix.
    pub fn has_fix(&self, row: &Row) -> bool {
        self.since(row).any(|later| later[0].finding == Finding::Fixed)
    }

    /// Whether a later release than the row's has the fix, and still does.
    pub fn is_fixed_later(&self, row: &Row) -> bool {
        self.since(row).any(|later| newest(later).is_some_and(|own| own.finding == Finding::Fixed))
    }

    /// For the report's own devices: each package, with the newest stretch that was measured.
    pub fn newest(&self) -> impl Iterator<Item = (&str, &Stretch)> {
        self.reported().filter_map(|(package, stretches)| Some((package, newest(stretches)?)))
    }

    pub fn reported(&self) -> impl Iterator<Item = (&str, &[Stretch])> {
        self.0
            .iter()
            .filter(|((place, _), _)| place.is_none())
            .map(|((_, package), own)| (&**package, &own[..]))
    }
}

fn newest(stretches: &[Stretch]) -> Option<&Stretch> {
    stretches.iter().rfind(|own| !own.measured.is_empty())
}
