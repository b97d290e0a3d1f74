//! The words under which the front page's search finds a thing, besides those that it shows.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Backend, Role};
use pep440_rs::Version;

use super::bug::Bug;
use super::releases::Finding;
use super::wording::{self, distinct};

/// Of one entry. It keeps the front page small, however many machines there are.
const MOST_BYTES: usize = 1200;
const LONGEST_WORD: usize = 60;

/// Each word once, as far as there is room.
pub fn words<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let parts =
        texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)));
    let parts = parts.map(|word| word.trim_matches('.').to_lowercase());
    let mut room = MOST_BYTES;
    let fits = |word: &String| room.checked_sub(word.len() + 1).map(|left| room = left).is_some();
    let all = distinct(parts.filter(|word| (1..=LONGEST_WORD).contains(&word.len())));
    Vec::from_iter(all.into_iter().take_while(fits)).join(" ")
}

pub fn of_backend(backend: Backend) -> String {
    let (hardware, others) = wording::hardware(backend);
    let framework = backend.framework().to_string().replace("torch", "pytorch");
    format!("{backend} {framework} {hardware} {others}")
}

/// By package, the releases that any bug was measured on.
pub type Known<'a> = BTreeMap<&'a str, BTreeSet<&'a Version>>;

pub fn known<'a>(bugs: &'a [Bug<'_>]) -> Known<'a> {
    let mut known = Known::new();
    for ((_, package), stretches) in bugs.iter().flat_map(|bug| &bug.releases.0) {
        known.entry(package).or_default().extend(stretches.iter().flat_map(|own| &own.measured));
    }
    known
}

/// The most telling first. A device or a release counts only where it has the bug.
pub fn of_bug(bug: &Bug<'_>, known: &Known<'_>) -> String {
    let about = bug.about;
    let mut all: Vec<String> = about.signatures.iter().chain([&about.reported_on]).cloned().collect();
    all.extend(
        bug.symptoms()
            .into_iter()
            .filter_map(wording::symptom)
            .map(|(own, others)| format!("{own} {others}")),
    );
    // A bug of a whole framework is no more of one vendor than of another.
    let shown = bug.results.iter().filter(|own| own.state.is_bad());
    let backends =
        about.reported_backends().iter().copied().chain(shown.clone().map(|own| own.row.cell.backend));
    all.extend(distinct(backends).into_iter().map(of_backend));
    all.extend(bug.dtypes().iter().map(|dtype| format!("{dtype} {}", wording::other_names(dtype))));
    all.extend(about.ops.iter().chain(&about.packages).cloned());
    all.extend(
        shown.clone().map(|own| format!("{} {}", own.device().unwrap_or_default(), own.row.run.machine)),
    );
    let failures =
        shown.flat_map(|own| &own.row.cases).filter(|own| own.role == Role::Trigger && own.outcome.failed());
    // An error's own figures differ from run to run, and would be taken for versions.
    let is_word = |word: &&str| !word.starts_with(|c: char| c.is_ascii_digit());
    all.extend(failures.map(|case| Vec::from_iter(case.detail.split(' ').filter(is_word)).join(" ")));
    all.extend(about.claims.iter().map(|(name, meaning)| format!("{name} {meaning}")));
    all.extend(about.link().and_then(|url| url.rsplit('/').next()).map(String::from));
    for ((_, package), stretches) in &bug.releases.0 {
        for own in stretches.iter().filter(|own| own.finding <= Finding::MayHave) {
            let within =
                known.get(&**package).into_iter().flatten().copied().filter(|release| own.contains(release));
            all.extend(
                own.first().into_iter().chain(within.rev()).map(|release| format!("{package} {release}")),
            );
        }
    }
    words(all.iter().map(String::as_str))
}
