//! The last change of each claim's verdict.

use std::collections::HashMap;

use faultline_record::{Backend, Expect, Precision, Profile, Verdict};

use super::claims::{Seen, Subject};
use super::{Change, Kind, Level, cause};

#[derive(Default)]
struct Trail<'a> {
    /// The last time that it was judged.
    last: Option<Seen<'a>>,
    turn: Option<(Seen<'a>, Seen<'a>)>,
    /// The first of the times since then that it was not.
    stopped: Option<Seen<'a>>,
}

impl<'a> Trail<'a> {
    fn add(&mut self, seen: &Seen<'a>) {
        // Where only a new judge declines to give a verdict, nothing has stopped.
        let declined =
            |last: &Seen<'_>| seen.is_unjudged() && (last.is_unjudged() || only_the_judge(last, seen));
        if !seen.is_judged() && !self.last.as_ref().is_some_and(declined) {
            self.stopped.get_or_insert_with(|| seen.clone());
            return;
        }
        // An intermittent bug comes and goes, which is no change while its stack is the same.
        let flickers = |last: &Seen<'_>| {
            let pair = last
                .trigger()
                .zip(seen.trigger())
                .filter(|_| ![last.level(), seen.level()].contains(&Verdict::Inconclusive));
            pair.is_some_and(|(a, b)| {
                [a.expected, b.expected] == [Some(Expect::Intermittent); 2] && a.packages == b.packages
            })
        };
        let last = self.last.replace(seen.clone());
        if let Some(last) = last.filter(|last| last.level() != seen.level() && !flickers(last)) {
            self.turn = Some((last, seen.clone()));
        }
        self.stopped = None;
    }
}

/// A subject without its device.
type Key<'a> = (&'a str, &'a str, &'a str, Backend, Precision, Profile, &'a str);

#[derive(Default)]
pub struct Trails<'a>(HashMap<Key<'a>, HashMap<&'a Option<String>, Trail<'a>>>);

impl<'a> Trails<'a> {
    pub fn add(&mut self, seen: &Seen<'a>) {
        if seen.verdict.is_none() || seen.run.future {
            return;
        }
        let Subject { machine, place, origin, profile, claim } = seen.subject;
        let key = (machine, &*place.scenario, origin, place.backend, place.dtype, profile, claim);
        let devices = self.0.entry(key).or_default();
        devices.entry(&place.device).or_default();
        // A backend that did not start names no device, and stops them all.
        devices
            .iter_mut()
            .filter(|(device, _)| place.device.is_none() || ***device == place.device)
            .for_each(|(_, trail)| trail.add(seen));
    }

    pub fn changes(self) -> Vec<Change> {
        let change = |trail: Trail<'_>| {
            let has_stopped = trail.last.is_some() && trail.stopped.is_some();
            let (before, after) = trail.last.zip(trail.stopped).or(trail.turn)?;
            let kind = match (before.level(), after.level()) {
                _ if has_stopped => Kind::Stopped,
                _ if only_the_judge(&before, &after) => Kind::JudgedDifferently,
                _ if before.is_unjudged() => Kind::Changed,
                (Verdict::NotReproduced, _) => Kind::Broke,
                (_, Verdict::NotReproduced) => Kind::Fixed,
                _ => Kind::Changed,
            };
            let mut change = after.change(before.subject.id(), kind, before.subject);
            (change.before, change.differences) =
                (Some(Level::Verdict(before.level())), differences(&before, &after));
            change.former_ids.push(Subject { origin: "", ..before.subject }.id());
            Some(change)
        };
        self.0.into_values().flat_map(HashMap::into_values).filter_map(change).collect()
    }
}

fn differences(before: &Seen<'_>, after: &Seen<'_>) -> Vec<String> {
    let (old, new) = (before.trigger(), after.trigger());
    let mut differences = cause::differences(
        before.subject.place,
        (before.run, old.map(|case| &*case.packages)),
        (after.run, new.map(|case| &*case.packages)),
    );
    if old.zip(new).is_some_and(|(old, new)| old.work.program_hash != new.work.program_hash) {
        differences.push("the trigger itself was changed".into());
    }
    differences
}

/// Whether the same work, on the same stack, met another revision of the judge.
fn only_the_judge(before: &Seen<'_>, after: &Seen<'_>) -> bool {
    before.run.judge != after.run.judge && differences(before, after).iter().all(|own| cause::is_our_own(own))
}
