//! Two runs, machines, backends or package versions, claim by claim.

mod ratio;
mod render;
mod side;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use faultline_record::{Backend, Bytes, Precision, Profile, Role, Verdict};
use jiff::Timestamp;
use serde::Serialize;

use ratio::Evidence;
pub use ratio::{Basis, Ratio};
pub use side::Side;

use crate::changes::{Metric, cause};
use crate::history::{CasePoint, History, Place, Recorded};

/// Of one piece of work on one stack, on each side.
const RUNS: usize = 10;

/// A claim on one side. Its figures are its trigger's, as the geometric mean of `runs` runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Half {
    pub machine: String,
    pub backend: Backend,
    pub device: Option<String>,
    /// The device and the versions, in words.
    pub stack: String,
    pub run: String,
    pub stale: bool,
    pub verdict: Verdict,
    pub its_per_sec: Option<f64>,
    pub peak_bytes: Option<Bytes>,
    pub runs: usize,
    pub(crate) profile: Profile,
    /// Which of several files of the scenario's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) source: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) not_checked: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) marginal: bool,
}

/// The ratios are B over A, and null unless both sides ran the same program and passed.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename = "comparison")]
#[non_exhaustive]
pub struct Pair {
    pub scenario: String,
    pub claim: String,
    pub dtype: Precision,
    pub a: Option<Half>,
    pub b: Option<Half>,
    pub its_ratio: Option<Ratio>,
    pub peak_ratio: Option<Ratio>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Comparison {
    pub names: [String; 2],
    pub pairs: Vec<Pair>,
}

struct Found<'a> {
    half: Half,
    origin: &'a str,
    trigger: Option<&'a CasePoint>,
    rate: Evidence,
    peak: Evidence,
}

/// A scenario, claim and dtype; then the backend and the machine, where those are what must match.
type Key<'a> = (&'a str, &'a str, Precision, Option<Backend>, Option<&'a str>);

impl Comparison {
    pub fn of(a: &Side<'_>, b: &Side<'_>, fresh_since: Timestamp) -> Self {
        let [of_a, of_b] = [a, b].map(|side| gather(side, fresh_since));
        let machines = |found: &[(&Recorded, &Place, &str, Found<'_>)]| {
            found.iter().map(|(run, ..)| run.machine.clone()).collect::<BTreeSet<_>>()
        };
        // Like is paired with like, in all that the two sides do not differ by.
        let (by_machine, by_backend) =
            (!machines(&of_a).is_disjoint(&machines(&of_b)), a.backend.is_none() && b.backend.is_none());
        let mut groups: BTreeMap<Key<'_>, [Vec<&Found<'_>>; 2]> = BTreeMap::new();
        for (index, side) in [&of_a, &of_b].into_iter().enumerate() {
            for (run, place, claim, found) in side {
                let key = (
                    &*place.scenario,
                    *claim,
                    place.dtype,
                    by_backend.then_some(place.backend),
                    by_machine.then_some(&*run.machine),
                );
                groups.entry(key).or_default()[index].push(found);
            }
        }
        let mut pairs = Vec::new();
        for ((scenario, claim, dtype, ..), [in_a, in_b]) in groups {
            let likenesses: [fn(&Found<'_>, &Found<'_>) -> bool; 3] = [
                |a, b| a.origin == b.origin,
                |a, b| (a.half.backend, &a.half.device) == (b.half.backend, &b.half.device),
                |a, b| a.half.profile == b.half.profile,
            ];
            let mut matched: Vec<_> = in_a.iter().flat_map(|&a| in_b.iter().map(move |&b| (a, b))).collect();
            for alike in likenesses {
                if matched.iter().any(|(a, b)| alike(a, b)) {
                    matched.retain(|(a, b)| alike(a, b));
                }
            }
            let lone_a = in_a
                .iter()
                .filter(|&&a| !matched.iter().any(|pair| std::ptr::eq(pair.0, a)))
                .map(|&a| (Some(a), None));
            let lone_b = in_b
                .iter()
                .filter(|&&b| !matched.iter().any(|pair| std::ptr::eq(pair.1, b)))
                .map(|&b| (None, Some(b)));
            for (a, b) in matched.iter().map(|&(a, b)| (Some(a), Some(b))).chain(lone_a).chain(lone_b) {
                let hash = |found: &Found<'_>| found.trigger.map(|trigger| trigger.work.program_hash.clone());
                let alike = a.zip(b).filter(|(a, b)| hash(a) == hash(b));
                let (its_ratio, peak_ratio) = (
                    alike.and_then(|(a, b)| Ratio::of(&a.rate, &b.rate)),
                    alike.and_then(|(a, b)| Ratio::of(&a.peak, &b.peak)),
                );
                let [a, b] = [a, b].map(|found| found.map(|found| found.half.clone()));
                pairs.push(Pair {
                    scenario: scenario.into(),
                    claim: claim.into(),
                    dtype,
                    a,
                    b,
                    its_ratio,
                    peak_ratio,
                });
            }
        }
        Self { names: [a.name.clone(), b.name.clone()], pairs }
    }
}

/// Whether two runs of one program, with the same packages, are samples of one thing.
fn ran_alike(a: &Recorded, b: &Recorded, place: &Place) -> bool {
    let name = &place.scenario;
    (a.profile, a.origin(name), a.helpers(name)) == (b.profile, b.origin(name), b.helpers(name))
        && cause::facts(a, place, None) == cause::facts(b, place, None)
}

/// The newest result of each claim on a side.
fn gather<'a>(
    side: &'a Side<'_>,
    fresh_since: Timestamp,
) -> Vec<(&'a Recorded, &'a Place, &'a str, Found<'a>)> {
    let triggers = |run: &'a Recorded| run.cases.iter().filter(|case| case.work.role == Role::Trigger);
    let (mut newest, mut claims) = (HashMap::new(), Vec::new());
    for run in side.runs() {
        let own: HashMap<_, _> =
            triggers(run).map(|case| ((&case.work.place, &*case.work.claim), case)).collect();
        for (cell, (claim, verdict)) in
            run.cells.iter().flat_map(|cell| cell.claims.iter().map(move |claim| (cell, claim)))
        {
            let (place, trigger) = (&*cell.place, own.get(&(&*cell.place, &**claim)).copied());
            let (origin, profile) = (run.origin(&place.scenario), run.profile);
            let key = (&run.machine, &place.scenario, origin, profile, place.backend, place.dtype, claim);
            if side.has(place.backend, trigger.map(|case| &*case.packages))
                && *newest.entry(key).or_insert(&run.id) == &run.id
            {
                claims.push((run, place, &**claim, *verdict, trigger));
            }
        }
    }
    let alike = |runs: &mut dyn Iterator<Item = &'a Recorded>| {
        let mut points: HashMap<_, Vec<(&Recorded, &CasePoint)>> = HashMap::new();
        runs.for_each(|run| {
            triggers(run).for_each(|case| {
                points.entry((&run.machine, &case.work, &case.packages)).or_default().push((run, case))
            })
        });
        points
    };
    let (in_side, in_history) = (alike(&mut side.runs()), alike(&mut side.history.runs.iter().rev()));
    let whole = History::whole(claims.iter().map(|claim| claim.0));
    let found = |(run, place, claim, verdict, trigger): (
        &'a Recorded,
        &'a Place,
        &'a str,
        Verdict,
        Option<&'a CasePoint>,
    )| {
        let evidence = |metric: Metric| {
            let logs = |points: &HashMap<_, Vec<(&Recorded, &CasePoint)>>| {
                let own = trigger
                    .filter(|case| metric.of(case).is_some())
                    .and_then(|case| points.get(&(&run.machine, &case.work, &case.packages)));
                let alike = own.into_iter().flatten().filter(|(other, _)| ran_alike(run, other, place));
                alike.filter_map(|(_, case)| metric.of(case)).take(RUNS).map(f64::ln).collect()
            };
            Evidence { runs: logs(&in_side), history: logs(&in_history), samples: Vec::new() }
        };
        let (mut rate, peak) = (evidence(Metric::Rate), evidence(Metric::Peak));
        let row = whole
            .rows
            .iter()
            .find(|row| (&row.run.id, &row.run.machine) == (&run.id, &run.machine) && place.is(&row.cell));
        let judged = row.and_then(|row| row.cell.claims.iter().find(|own| own.claim == claim));
        let timing = row.and_then(|row| row.trigger(claim)?.timings.last());
        rate.samples =
            timing.iter().flat_map(|timing| &timing.wall_ns).map(|&ns| (ns.max(1) as f64).ln()).collect();
        let mut device = row.and_then(crate::Row::device).cloned();
        device
            .iter_mut()
            .zip(trigger)
            .for_each(|(device, trigger)| device.packages.extend((*trigger.packages).clone()));
        let half = Half {
            stack: device.as_ref().map(crate::words::device).unwrap_or_default()
                + &run
                    .helpers(&place.scenario)
                    .map(|hash| format!(", helper modules {hash:.6}"))
                    .unwrap_or_default(),
            machine: run.machine.clone(),
            backend: place.backend,
            device: place.device.clone(),
            run: run.id.clone(),
            stale: run.started < fresh_since || run.future,
            verdict,
            its_per_sec: rate.value(),
            peak_bytes: peak.value().map(|bytes| Bytes(bytes.round() as u64)),
            runs: rate.runs.len().max(peak.runs.len()),
            profile: run.profile,
            source: run.origin_label(&place.scenario).map(String::from),
            not_checked: judged.is_some_and(|own| own.not_checked),
            marginal: judged.is_some_and(|own| own.marginal),
        };
        (run, place, claim, Found { half, origin: run.origin(&place.scenario), trigger, rate, peak })
    };
    claims.into_iter().map(found).collect()
}
