//! Which workarounds can go: for each device in the results, whether the newest versions tried there still need it.

use std::collections::{BTreeMap, BTreeSet};

use faultline_record::{Backend, Bytes, Line, Outcome, Packages, Precision, Role, Turn, Verdict};
use pep440_rs::Version;
use serde::Serialize;

use crate::formats::{markdown, table};
use crate::history::{CasePoint, History, Recorded};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    StillNeeded,
    NoLongerNeeded,
    /// What it works around never failed there.
    NeverNeeded,
    NeverTried,
}

/// One workaround on one device.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename = "workaround")]
pub struct Standing {
    pub scenario: String,
    pub workaround: String,
    pub machine: String,
    pub backend: Backend,
    pub need: Need,
    /// Those in which it is, or was, needed.
    pub dtypes: Vec<Precision>,
    /// The newest that were tried; or for one that is no longer needed, the first that do without it.
    pub versions: String,
    /// Whether it cured the failure in all of those.
    pub cures: Option<bool>,
    /// Its time over that of the plain work, and how much more memory it takes, at the most.
    pub time_ratio: Option<f64>,
    pub extra_bytes: Option<i64>,
}

/// A run in which a workaround's claim came to a verdict.
#[derive(Clone, Copy)]
struct Trial<'a> {
    run: &'a Recorded,
    cure: &'a CasePoint,
    was_needed: bool,
}

/// The framework's version comes first.
fn order(backend: Backend, packages: &Packages) -> Vec<Option<Version>> {
    let framework = backend.framework().to_string();
    let (own, others): (Vec<_>, Vec<_>) = packages
        .iter()
        .filter(|(name, _)| *name != "python")
        .partition(|(name, _)| name.starts_with(&framework));
    own.into_iter().chain(others).map(|(_, version)| version.parse().ok()).collect()
}

fn named(packages: &Packages, unless_in: Option<&Packages>) -> String {
    let differs = |(name, version): &(&String, &String)| {
        *name != "python" && unless_in.is_none_or(|other| other.get(*name) != Some(version))
    };
    Vec::from_iter(packages.iter().filter(differs).map(|(name, version)| format!("{name} {version}")))
        .join(", ")
}

/// The release that a bisect found to have fixed it, if that lies between what failed and what passed.
fn fixed_in(history: &History, failed: Trial<'_>, passed: Trial<'_>) -> Option<String> {
    let place = &passed.cure.work.place;
    let own =
        history.runs.iter().filter(|run| run.machine == passed.run.machine).flat_map(|run| &run.bisects);
    let mut searches = own.filter(|own| (&own.scenario, own.backend) == (&place.scenario, place.backend));
    searches.find_map(|search| {
        let version = |trial: Trial<'_>| trial.cure.packages.get(&search.package)?.parse::<Version>().ok();
        let (low, high) = (version(failed)?, version(passed)?);
        let is_between = |after: &String| after.parse::<Version>().is_ok_and(|own| low < own && own <= high);
        let turn =
            search.transitions.iter().rfind(|turn| turn.change == Turn::Fixed && is_between(&turn.after))?;
        Some(format!("{} {}", search.package, turn.after))
    })
}

/// `trials` are of one workaround on one device, the oldest run first.
fn weigh(history: &History, trials: &[Trial<'_>], standing: &mut Standing) {
    // For each set of versions, each claim's last word in each dtype.
    let mut by_versions: BTreeMap<_, BTreeMap<_, Trial<'_>>> = BTreeMap::new();
    for &trial in trials {
        let work = &trial.cure.work;
        by_versions
            .entry(order(standing.backend, &trial.cure.packages))
            .or_default()
            .insert((&work.claim, work.place.dtype), trial);
    }
    let steps: Vec<Vec<Trial<'_>>> =
        by_versions.into_values().map(|own| own.into_values().collect()).collect();
    let Some(newest) = steps.last() else { return };
    let is_alike = |a: &Trial<'_>, b: &Trial<'_>| {
        (&a.cure.work.claim, a.cure.work.place.dtype) == (&b.cure.work.claim, b.cure.work.place.dtype)
    };
    // A failure stands until that very claim has passed in that dtype on later versions.
    let failures = |at: usize| steps[at].iter().filter(|own| own.was_needed).map(move |own| (at, *own));
    let (mut standing_failures, mut last_cure) = (Vec::new(), None::<(usize, Trial<'_>, Trial<'_>)>);
    for (at, failed) in (0..steps.len()).flat_map(failures) {
        match (at + 1..steps.len())
            .find_map(|later| Some((later, *steps[later].iter().find(|own| is_alike(own, &failed))?)))
        {
            None => standing_failures.push(failed),
            Some((later, passed)) if !passed.was_needed && last_cure.is_none_or(|own| own.0 <= later) => {
                last_cure = Some((later, failed, passed))
            }
            Some(_) => {}
        }
    }
    let (need, versions, shown) = match (standing_failures.last(), last_cure) {
        (Some(last), _) => (Need::StillNeeded, named(&last.cure.packages, None), standing_failures.clone()),
        (_, Some((_, failed, passed))) => {
            let since = fixed_in(history, failed, passed)
                .unwrap_or_else(|| named(&passed.cure.packages, Some(&failed.cure.packages)));
            (Need::NoLongerNeeded, since, newest.clone())
        }
        _ => (Need::NeverNeeded, named(&newest[0].cure.packages, None), newest.clone()),
    };
    let needed =
        if need == Need::StillNeeded { &shown[..] } else { trials }.iter().filter(|own| own.was_needed);
    standing.dtypes = BTreeSet::from_iter(needed.map(|own| own.cure.work.place.dtype)).into_iter().collect();
    standing.cures =
        (need == Need::StillNeeded).then(|| shown.iter().all(|own| own.cure.outcome == Outcome::Pass));
    (standing.need, standing.versions) = (need, versions);
    add_cost(&shown, standing);
}

fn add_cost(trials: &[Trial<'_>], standing: &mut Standing) {
    let runs = BTreeMap::from_iter(trials.iter().map(|own| (&own.run.id, own.run)));
    for (line, machine) in
        runs.into_values().flat_map(|run| run.lines().into_iter().map(|line| (line, &run.fingerprint)))
    {
        let Line::Case(case) = line else { continue };
        let is_it = |Trial { run, cure, .. }: &Trial<'_>| {
            let (work, place) = (&cure.work, &cure.work.place);
            (&run.id, &place.scenario, place.backend, place.dtype, &work.claim, &work.case)
                == (&case.run, &case.scenario, case.backend, case.dtype, &case.claim, &case.case)
        };
        let is_steady = !crate::matrix::was_busy(&case, machine);
        if let Some(cost) = case.workaround.filter(|_| trials.iter().any(is_it)) {
            standing.time_ratio =
                standing.time_ratio.into_iter().chain(cost.time_ratio.filter(|_| is_steady)).reduce(f64::max);
            standing.extra_bytes = standing.extra_bytes.max(cost.extra_bytes);
        }
    }
}

/// By scenario and workaround; the devices that need one come first.
pub fn all(history: &History) -> Vec<Standing> {
    let (mut trials, mut devices) = (BTreeMap::<_, BTreeMap<_, Vec<Trial<'_>>>>::new(), BTreeSet::new());
    for run in &history.runs {
        devices.extend(
            run.cases
                .iter()
                .filter(|case| case.outcome.ran())
                .map(|case| (&run.machine, case.work.place.backend)),
        );
        for cure in run.cases.iter().filter(|case| case.work.role == Role::Workaround) {
            let (work, place) = (&cure.work, &cure.work.place);
            let own = trials
                .entry((&place.scenario, &work.case))
                .or_default()
                .entry((&run.machine, place.backend))
                .or_default();
            let cell = run.cells.iter().find(|cell| *cell.place == *place);
            let verdict = cell
                .and_then(|cell| cell.claims.iter().find(|(claim, _)| *claim == work.claim))
                .map(|own| own.1);
            if cure.outcome.ran() && matches!(verdict, Some(Verdict::Reproduced | Verdict::NotReproduced)) {
                own.push(Trial { run, cure, was_needed: verdict == Some(Verdict::Reproduced) });
            }
        }
    }
    let mut all = Vec::new();
    for (((scenario, workaround), tried), &(machine, backend)) in
        trials.iter().flat_map(|own| devices.iter().map(move |device| (own, device)))
    {
        let mut standing = Standing {
            scenario: (*scenario).clone(),
            workaround: (*workaround).clone(),
            machine: machine.clone(),
            backend,
            need: Need::NeverTried,
            dtypes: Vec::new(),
            versions: String::new(),
            cures: None,
            time_ratio: None,
            extra_bytes: None,
        };
        weigh(history, tried.get(&(machine, backend)).map_or(&[], Vec::as_slice), &mut standing);
        all.push(standing);
    }
    all.sort_by(|a, b| (&a.scenario, &a.workaround, a.need).cmp(&(&b.scenario, &b.workaround, b.need)));
    all
}

impl Standing {
    fn words(&self) -> String {
        let dtypes = Vec::from_iter(
            self.dtypes.iter().filter(|&&own| own != Precision::Any).map(Precision::to_string),
        )
        .join(", ");
        let dtypes = if dtypes.is_empty() { dtypes } else { format!(" in {dtypes}") };
        let time = self.time_ratio.map(|ratio| format!("{ratio:.2} times the time"));
        let memory = self
            .extra_bytes
            .filter(|&more| more >= 1 << 20)
            .map(|more| format!("{} more memory", Bytes(more as u64)));
        let cost = time.into_iter().chain(memory).reduce(|all, own| all + " and " + &own);
        let untimed = if self.time_ratio.is_none() { "; it was not timed on a quiet machine" } else { "" };
        let cost = cost.map(|cost| format!("; it takes up to {cost}")).unwrap_or_default() + untimed;
        match self.need {
            Need::StillNeeded if self.cures == Some(false) => format!(
                "the failure is still there{dtypes} with {}, and this does not cure it",
                self.versions
            ),
            Need::StillNeeded => format!("still needed{dtypes} with {}{cost}", self.versions),
            Need::NoLongerNeeded => format!("no longer needed since {}{cost}", self.versions),
            Need::NeverNeeded => format!("not needed with any version tried, up to {}{cost}", self.versions),
            Need::NeverTried => "never tried".into(),
        }
    }
}

/// It starts with a blank line, and is empty where there is no workaround.
pub fn render(all: &[Standing], as_markdown: bool) -> String {
    let has_machines = all.iter().any(|own| own.machine != all[0].machine);
    let place = |own: &Standing| {
        if has_machines { format!("{} {}", own.machine, own.backend) } else { own.backend.to_string() }
    };
    let mut text = String::new();
    for own in all.chunk_by(|a, b| (&a.scenario, &a.workaround) == (&b.scenario, &b.workaround)) {
        let title = format!("{}: {}", own[0].scenario, own[0].workaround);
        text += &if as_markdown {
            format!("- **{}**\n", markdown::text(&title))
        } else {
            table::paragraph(2, &title)
        };
        for alike in own.chunk_by(|a, b| a.words() == b.words()) {
            let line =
                format!("{}: {}", Vec::from_iter(alike.iter().map(place)).join(", "), alike[0].words());
            text += &if as_markdown {
                format!("  - {}\n", markdown::text(&line))
            } else {
                table::paragraph(4, &line)
            };
        }
    }
    match (text.is_empty(), as_markdown) {
        (true, _) => text,
        (_, true) => format!("\n### Which workarounds can go\n\n{text}"),
        _ => format!("\nWhich workarounds can go:\n{text}"),
    }
}
