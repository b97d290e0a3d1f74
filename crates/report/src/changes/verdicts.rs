//! The last change of each claim's verdict.

use std::collections::HashMap;

use faultline_record::{Backend, Expect, Precision, Profile, Role, Verdict};

use super::{Change, Kind, Level, cause, series_id};
use crate::history::{CasePoint, History, Place, Recorded};

#[derive(Clone, Copy)]
struct Seen<'a> {
    run: &'a Recorded,
    place: &'a Place,
    verdict: Verdict,
    trigger: Option<&'a CasePoint>,
}

#[derive(Default)]
struct Trail<'a> {
    /// The last time that it ran.
    last: Option<Seen<'a>>,
    turn: Option<(Seen<'a>, Seen<'a>)>,
    /// The first of the times since then that it did not.
    stopped: Option<Seen<'a>>,
}

impl<'a> Trail<'a> {
    fn add(&mut self, seen: Seen<'a>) {
        if seen.verdict == Verdict::NotRun {
            self.stopped.get_or_insert(seen);
            return;
        }
        // An intermittent bug comes and goes, which is no change while its stack is the same.
        let flickers = |last: &Seen<'_>| {
            let pair = last
                .trigger
                .zip(seen.trigger)
                .filter(|_| ![last.verdict, seen.verdict].contains(&Verdict::Inconclusive));
            pair.is_some_and(|(a, b)| {
                [a.expected, b.expected] == [Some(Expect::Intermittent); 2] && a.packages == b.packages
            })
        };
        self.turn = self
            .last
            .filter(|last| last.verdict != seen.verdict && !flickers(last))
            .map(|last| (last, seen))
            .or(self.turn);
        (self.last, self.stopped) = (Some(seen), None);
    }
}

/// The profile is part of it because the full one does other work under the same names.
type Key<'a> = (&'a str, &'a str, Backend, Precision, Profile, &'a str);

pub fn changes(history: &History) -> Vec<Change> {
    let mut trails: HashMap<Key<'_>, HashMap<&Option<String>, Trail<'_>>> = HashMap::new();
    // For each cell, the first run of the news that it has had ever since.
    let mut news: HashMap<(&str, &Place), Seen<'_>> = HashMap::new();
    for run in &history.runs {
        let triggers = run.cases.iter().filter(|case| case.work.role == Role::Trigger);
        let triggers: HashMap<_, _> =
            triggers.map(|case| ((&case.work.place, &*case.work.claim), case)).collect();
        for cell in run.cells.iter().filter(|cell| !cell.held_back) {
            let place = &*cell.place;
            for (claim, verdict) in cell.claims.iter() {
                let seen = Seen {
                    run,
                    place,
                    verdict: *verdict,
                    trigger: triggers.get(&(place, &**claim)).copied(),
                };
                let devices = trails
                    .entry((&run.machine, &place.scenario, place.backend, place.dtype, run.profile, claim))
                    .or_default();
                devices.entry(&place.device).or_default();
                // A backend that did not start names no device, and stops them all.
                devices
                    .iter_mut()
                    .filter(|(device, _)| place.device.is_none() || ***device == place.device)
                    .for_each(|(_, trail)| trail.add(seen));
            }
            match cell.claims.iter().map(|(_, verdict)| *verdict).min().filter(|_| cell.news) {
                Some(verdict) => {
                    _ = news.entry((&run.machine, place)).or_insert(Seen {
                        run,
                        place,
                        verdict,
                        trigger: None,
                    })
                }
                None => _ = news.remove(&(&run.machine, place)),
            }
        }
    }
    let mut changes = Vec::new();
    for ((machine, _, _, _, profile, claim), devices) in trails {
        for trail in devices.into_values() {
            let Some((before, after)) = trail.last.zip(trail.stopped).or(trail.turn) else { continue };
            let place = before.place;
            let kind = match (before.verdict, after.verdict) {
                (_, Verdict::NotRun) => Kind::Stopped,
                (Verdict::NotReproduced, _) => Kind::Broke,
                (_, Verdict::NotReproduced) => Kind::Fixed,
                _ => Kind::Changed,
            };
            let id = series_id(&[
                &machine,
                &place.scenario,
                &place.backend,
                &place.device.as_deref().unwrap_or(""),
                &place.dtype,
                &profile,
                &claim,
            ]);
            let mut change = Change::new(id, kind, after.run, place, claim, Level::Verdict(after.verdict));
            let packages = |seen: Seen<'_>| seen.trigger.map(|case| case.packages.clone());
            change.before = Some(Level::Verdict(before.verdict));
            change.differences = cause::differences(
                place,
                (before.run, packages(before).as_deref()),
                (after.run, packages(after).as_deref()),
            );
            if before
                .trigger
                .zip(after.trigger)
                .is_some_and(|(old, new)| old.work.program_hash != new.work.program_hash)
            {
                change.differences.push("the trigger itself was changed".into());
            }
            news.retain(|&key, first| key != (machine, place) || first.run.started != after.run.started);
            changes.push(change);
        }
    }
    changes.extend(news.into_values().map(|Seen { run, place, verdict, .. }| {
        let id = series_id(&[
            &run.machine,
            &place.scenario,
            &place.backend,
            &place.device.as_deref().unwrap_or(""),
            &place.dtype,
        ]);
        Change::new(id, Kind::Unexpected, run, place, "", Level::Verdict(verdict))
    }));
    changes
}
