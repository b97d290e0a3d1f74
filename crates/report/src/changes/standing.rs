//! The news that stands. A failure stays here until its own claim is seen to be rid of it, whatever
//! else runs or changes in the meantime.

use std::collections::{BTreeMap, HashMap, HashSet};

use faultline_record::{Outcome, Role, Verdict};
use jiff::Timestamp;

use super::claims::{Seen, Subject};
use super::{Change, Kind, series_id};
use crate::history::{CasePoint, Recorded};

/// One way in which one case goes against what is expected of it.
struct News<'a> {
    first: Seen<'a>,
    /// As it was last seen. `None` for a verdict line that has news while its cases have none.
    case: Option<&'a CasePoint>,
    runs: Vec<&'a Recorded>,
    /// The first of those runs that came to a verdict on the claim.
    judged: Option<&'a Recorded>,
    /// The case has done something else since, so that the same failure would be a new one.
    paused: bool,
}

impl<'a> News<'a> {
    /// Whether `case` does what this one did.
    fn is(&self, case: Option<&CasePoint>, run: &Recorded) -> bool {
        let Some((old, new)) = self.case.zip(case) else { return self.case.is_none() && case.is_none() };
        // The words for wrong values vary with the seed, and all words with the judge.
        let words_count = self.runs.last().is_some_and(|last| last.judge == run.judge)
            && new.outcome.failed()
            && (new.outcome == Outcome::Error || old.work.program_hash != new.work.program_hash);
        is_same_case(old, new) && old.outcome == new.outcome && (!words_count || old.news == new.news)
    }

    /// Whether `new` is its case, doing something else.
    fn gives_way_to(&self, new: &CasePoint, run: &Recorded) -> bool {
        self.case.is_some_and(|old| {
            let differs = old.outcome != new.outcome || (new.news.is_some() && !self.is(Some(new), run));
            is_same_case(old, new) && says_something(new) && differs
        })
    }

    fn is_ended_by(&self, seen: &Seen<'_>) -> bool {
        let Some(old) = self.case else {
            let is_quiet = seen.verdict.is_some_and(|(cell, _)| !cell.news);
            return seen.level() == Verdict::NotReproduced
                && (is_quiet || self.first.level() != seen.level());
        };
        let claim_passes = seen.level() == Verdict::NotReproduced;
        let Some(new) =
            seen.cases.iter().find(|new| new.work.case == old.work.case && new.work.role == old.work.role)
        else {
            // The case was taken out of its file.
            return claim_passes && old.work.models.is_empty();
        };
        match (old.outcome, new.outcome) {
            _ if !seen.is_judged() || !says_something(new) || !is_same_case(old, new) => false,
            (Outcome::Pass, now) => now != Outcome::Pass || new.news.is_none(),
            (_, Outcome::Pass) => claim_passes || old.work.role != Role::Trigger,
            // Someone has written it down as known. On another stack it may have been known all along.
            (then, now) => then == now && new.news.is_none() && old.packages == new.packages,
        }
    }
}

fn is_same_case(a: &CasePoint, b: &CasePoint) -> bool {
    (&a.work.case, a.work.role, &a.work.models) == (&b.work.case, b.work.role, &b.work.models)
}

fn says_something(case: &CasePoint) -> bool {
    case.outcome.ran() && !case.unjudged && !case.fell_back
}

/// Nobody knows what came after a run that is dated in the future, so each such run is on its own.
#[derive(Default)]
pub struct Standing<'a>(HashMap<(Subject<'a>, Option<&'a str>), Vec<News<'a>>>);

impl<'a> Standing<'a> {
    pub fn add(&mut self, seen: &Seen<'a>) {
        let key = (seen.subject, seen.run.future.then_some(&*seen.run.id));
        let mut fresh: Vec<_> =
            seen.cases.iter().copied().filter(|case| case.news.is_some()).map(Some).collect();
        if let Some((cell, verdict)) = seen.verdict.filter(|(cell, _)| cell.news)
            && cell.claims.iter().all(|(_, other)| verdict <= *other)
            && seen.run.cases.iter().all(|case| case.news.is_none() || case.work.place != *cell.place)
        {
            fresh.push(None);
        }
        if fresh.is_empty() && !self.0.contains_key(&key) {
            return;
        }
        let all = self.0.entry(key).or_default();
        all.retain(|news| !news.is_ended_by(seen));
        for news in all.iter_mut() {
            news.paused |= seen.cases.iter().any(|new| news.gives_way_to(new, seen.run));
        }
        let judged = seen.is_judged().then_some(seen.run);
        for case in fresh {
            all.retain(|news| !(news.paused && news.is(case, seen.run)));
            match all.iter_mut().find(|news| news.is(case, seen.run)) {
                Some(news) => {
                    (news.case, news.judged) = (case, news.judged.or(judged));
                    news.runs.push(seen.run);
                }
                None => {
                    all.push(News { first: seen.clone(), case, runs: vec![seen.run], judged, paused: false })
                }
            }
        }
    }

    /// Adds an alert for what each run began of each claim. Where the verdict changed with it, that
    /// change, among `turns`, is the alert.
    pub fn changes(self, mut turns: Vec<Change>) -> Vec<Change> {
        let mut groups: BTreeMap<_, Vec<News<'_>>> = BTreeMap::new();
        for news in self.0.into_values().flatten() {
            let (run, subject) = (news.first.run, news.first.subject);
            groups.entry((run.placed, series_id(&[&subject.id(), &run.id], ""))).or_default().push(news);
        }
        let by_id: HashMap<String, usize> =
            turns.iter().enumerate().map(|(at, turn)| (turn.id.clone(), at)).collect();
        let mut cell_ids = HashSet::new();
        for ((_, id), group) in groups {
            let (first, subject) = (&group[0].first, group[0].first.subject);
            let judged = group[0].judged.filter(|run| group.iter().all(|news| was_in(news, run)));
            let accepted_by = acceptances(&id, &group, judged);
            let turn = by_id.get(&subject.id()).copied().filter(|&at| {
                let turn = &turns[at];
                !turn.news && turn.change != Kind::Stopped && judged.is_some_and(|run| run.id == turn.run)
            });
            let at = turn.unwrap_or_else(|| {
                let mut change = first.change(id, Kind::Unexpected, subject);
                // What release 0.1.0 showed of its own runs goes on under the id that it had there.
                if first.run.sources.is_none() {
                    change.former_ids.push(subject.cell_id());
                    if is_alone(first) && cell_ids.insert(subject.cell_id()) {
                        change.id = subject.cell_id();
                    }
                }
                change.interrupted = first.verdict.is_none();
                turns.push(change);
                turns.len() - 1
            });
            let change = &mut turns[at];
            (change.news, change.accepted_by) = (true, accepted_by);
            change.outcomes = group.iter().filter_map(|news| news.case).map(outcome).collect();
        }
        turns
    }
}

fn was_in(news: &News<'_>, run: &Recorded) -> bool {
    news.runs.iter().any(|own| std::ptr::eq(*own, run))
}

/// Whether no other claim of its cell was news in that run.
fn is_alone(seen: &Seen<'_>) -> bool {
    let news = seen.run.cases.iter().filter(|case| case.news.is_some()).map(|case| &case.work);
    news.filter(|work| work.place == *seen.subject.place).all(|work| work.claim == seen.subject.claim)
}

/// Each line of `accepted.txt` that names this very news: by its own id, by the change of verdict
/// that came with it, or as release 0.1.0 did, by its cell in a run that had it.
fn acceptances(id: &str, group: &[News<'_>], judged: Option<&Recorded>) -> Vec<(String, Timestamp)> {
    let (first, subject) = (group[0].first.run, group[0].first.subject);
    let (turn_ids, cell) = ([subject.id(), Subject { origin: "", ..subject }.id()], subject.cell_id());
    let turns = judged.into_iter().flat_map(|run| turn_ids.clone().map(|id| (id, run.started)));
    let shared = group[0].runs.iter().filter(|run| group[1..].iter().all(|news| was_in(news, run)));
    let cells = shared.map(|run| (cell.clone(), run.started));
    [(id.to_owned(), first.started)].into_iter().chain(turns).chain(cells).collect()
}

fn outcome(case: &CasePoint) -> String {
    format!("the {} `{}` ended in `{}`", case.work.role, case.work.case, case.outcome)
}
