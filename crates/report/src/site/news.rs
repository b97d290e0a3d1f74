//! What has changed, as stories: the changes of one kind that came with one run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use faultline_record::Verdict;
use serde_json::{Value, json};

use super::addresses;
use super::bug::Bug;
use super::state::State;
use super::survey::Survey;
use super::wording::{day, distinct, list, minute};
use crate::Row;
use crate::changes::{Change, Findings, Kind, Level};
use crate::words::plural;

const SHOWN_STORIES: usize = 200;
const SHOWN_CHANGES: usize = 50;
const FEED_STORIES: usize = 50;

/// It is never empty.
#[derive(Debug)]
pub struct Story<'a>(Vec<&'a Change>);

fn label(change: &Change, is_check: bool) -> (&'static str, &'static str) {
    match change.change {
        Kind::Broke => ("Broke", "bad"),
        Kind::Unexpected
            if change.outcomes.is_empty() && change.after == Level::Verdict(Verdict::NotReproduced) =>
        {
            ("Unexpected pass", "doubt")
        }
        Kind::Unexpected => ("Unexpected", "bad"),
        Kind::Changed => ("Changed", "doubt"),
        Kind::Stopped => ("No longer tested", "doubt"),
        Kind::Slower => ("Slower", "down"),
        Kind::Larger => ("More memory", "up"),
        Kind::Fixed if is_check => ("Passes again", "good"),
        Kind::Fixed => ("No longer fails", "good"),
        Kind::Faster => ("Faster", "good"),
        Kind::Smaller => ("Less memory", "good"),
        Kind::Found => ("New fault", "bad"),
        Kind::JudgedDifferently => ("Judged by new rules", "quiet"),
    }
}

fn what_happened(change: &Change, is_check: bool) -> String {
    let level = |level, not_checked| match level {
        Level::Verdict(verdict) => format!("\u{201c}{}\u{201d}", State::of(verdict, not_checked, is_check)),
        figure => figure.to_string(),
    };
    let after = level(change.after, change.not_checked);
    let size = change.ratio.map(|ratio| format!(" ({:+.0}%)", (ratio - 1.0) * 100.0)).unwrap_or_default();
    let cut = if change.interrupted { " That run was interrupted." } else { "" };
    match (&change.file, change.before) {
        (Some(_), _) => change.differences.last().cloned().unwrap_or_default(),
        (_, Some(before)) => format!("From {} to {after}{size}.{cut}", level(before, false)),
        _ if change.outcomes.is_empty() => format!("{after}, which nothing expects.{cut}"),
        _ => format!("Nothing expects this: {}.{cut}", change.outcomes.join(", and ")),
    }
}

/// Its title, and the page that has more.
fn subject(survey: &Survey<'_>, change: &Change) -> (String, String) {
    if let Some(file) = &change.file {
        let is_shown = survey.sweeps.iter().any(|own| own.findings.iter().any(|own| own.file == *file));
        let anchor =
            if is_shown { format!("#{}", addresses::finding(&change.machine, file)) } else { String::new() };
        return (
            change.differences.first().unwrap_or(&change.scenario).clone(),
            format!("sweeps.html{anchor}"),
        );
    }
    // A scenario whose only run was interrupted has no page.
    let Some(bug) = survey.bug(&change.scenario) else {
        return (change.scenario.clone(), "news.html".into());
    };
    // What changed need not be what the title describes.
    let title = if bug.is_check {
        bug.title().into()
    } else {
        format!("The test for \u{201c}{}\u{201d}", bug.title())
    };
    (title, latest(bug, change).map_or_else(|| addresses::scenario(bug.name), addresses::result))
}

/// The latest result where the change was.
fn latest<'a>(bug: &Bug<'a>, change: &Change) -> Option<&'a Row> {
    bug.results.iter().map(|own| own.row).find(|row| {
        (&row.run.machine, row.cell.backend, row.cell.dtype)
            == (&change.machine, change.backend, change.dtype)
            && (row.cell.device.is_none() || row.cell.device == change.device)
    })
}

/// What the latest result says of a claim whose verdict changed, unless it passes.
fn reason(survey: &Survey<'_>, change: &Change) -> Option<String> {
    let claims = &latest(survey.bug(&change.scenario)?, change)?.cell.claims;
    let own =
        claims.iter().find(|own| own.claim == change.claim && Level::Verdict(own.verdict) == change.after)?;
    (own.verdict != Verdict::NotReproduced && !own.reason.is_empty())
        .then(|| format!("{:.300}", own.reason.trim_end_matches('.')))
}

impl<'a> Story<'a> {
    pub fn all(findings: &'a Findings) -> Vec<Self> {
        let mut all: BTreeMap<_, Vec<&Change>> = BTreeMap::new();
        for own in &findings.changes {
            let key = (own.accepted, !own.alerts(), Reverse(own.started), own.change, &own.machine, &own.run);
            all.entry(key).or_default().push(own);
        }
        let size = |change: &Change| change.ratio.map_or(0.0, |ratio| ratio.ln().abs());
        all.values_mut().for_each(|changes| changes.sort_by(|a, b| size(b).total_cmp(&size(a))));
        all.into_values().map(Self).collect()
    }

    /// The part of it that passes the test, if any does.
    pub fn part(&self, test: impl Fn(&Change) -> bool) -> Option<Self> {
        Some(Self(self.0.iter().copied().filter(|own| test(own)).collect())).filter(|own| !own.0.is_empty())
    }

    pub fn alerts(&self) -> bool {
        self.0[0].alerts()
    }

    pub fn is_accepted(&self) -> bool {
        self.0[0].accepted
    }

    pub fn first(&self) -> &Change {
        self.0[0]
    }

    /// It stays the same as the story grows.
    fn id(&self) -> String {
        let Change { machine, run, change, .. } = self.first();
        let standing = if self.is_accepted() {
            "accepted"
        } else if self.alerts() {
            ""
        } else {
            "mild"
        };
        format!("news-{}", addresses::short(&format!("{machine}\0{run}\0{change}\0{standing}")))
    }

    /// What else was different in its run.
    fn cause(&self) -> String {
        let first = self.first();
        match list(self.0.iter().flat_map(|own| &own.differences), 4) {
            _ if first.before.is_none() => String::new(),
            none if none.is_empty() => "No version, driver or setting changed in that run.".into(),
            some => format!("In that run, {some}."),
        }
    }

    pub fn brief(&self, survey: &Survey<'_>) -> Value {
        let (first, is_check) = (self.first(), survey.is_check(&self.first().scenario));
        let ((words, tone), (title, link)) = (label(first, is_check), subject(survey, first));
        json!({
            "id": self.id(), "chip": {"words": words, "tone": tone}, "alerts": self.alerts(), "accepted": self.is_accepted(),
            "title": title, "link": link, "others": distinct(self.0.iter().map(|own| &own.scenario)).len() - 1,
            "what": what_happened(first, is_check), "reason": reason(survey, first), "cause": self.cause(), "day": day(first.started),
            "machine": first.machine, "machine_link": addresses::machine(&first.machine),
            "tests": list(self.0.iter().filter(|own| own.scenario == first.scenario && own.claim != "bug" && !own.claim.is_empty()).map(|own| &own.claim), 2),
            "stack": format!("{}, {}", list(self.0.iter().map(|own| own.backend), 3), list(self.0.iter().map(|own| own.dtype), 3)),
        })
    }

    pub fn whole(&self, survey: &Survey<'_>) -> Value {
        let change = |own: &&Change| json!({"subject": own.subject(), "link": subject(survey, own).1, "what": what_happened(own, survey.is_check(&own.scenario)), "id": own.id});
        let mut story = self.brief(survey);
        story["changes"] = self.0.iter().take(SHOWN_CHANGES).map(change).collect();
        story["count"] = self.0.len().into();
        let ids = distinct(self.0.iter().map(|own| &*own.id)).join(" ");
        story["accept"] = self.alerts().then(|| format!("faultline check --accept {ids}")).into();
        story
    }
}

pub fn context(survey: &Survey<'_>) -> Value {
    let findings = survey.site.findings;
    json!({
        "news": Vec::from_iter(survey.news.iter().take(SHOWN_STORIES).map(|story| story.whole(survey))),
        "silent": Vec::from_iter(survey.machines.iter().filter(|own| own.is_silent).map(|own| own.brief(survey))),
        "left_out": survey.news.len().saturating_sub(SHOWN_STORIES), "runs": plural(findings.runs, "run"),
        "unread": findings.unread, "followed": findings.watched, "too_short": findings.too_short,
        "fewest": crate::changes::step::FEWEST_RUNS,
    })
}

pub fn feed(survey: &Survey<'_>) -> Value {
    let mut stories = Vec::from_iter(survey.news.iter().filter(|story| !story.is_accepted()));
    stories.sort_by_key(|story| Reverse(story.first().started));
    let story = |story: &&Story<'_>| {
        let own = story.brief(survey);
        let text = |field: &str| own[field].as_str().unwrap_or_default().to_owned();
        let others =
            own["others"].as_u64().filter(|&count| count > 0).map(|count| format!(", and {count} more"));
        let title = format!(
            "{} on {}: {}{}",
            label(story.first(), survey.is_check(&story.first().scenario)).0,
            text("machine"),
            text("title"),
            others.unwrap_or_default()
        );
        let summary = format!("{}: {} {}", text("stack"), text("what"), text("cause"));
        (
            story.first().started,
            json!({"id": story.id(), "title": title, "summary": summary, "link": format!("news.html#{}", story.id())}),
        )
    };
    let silent = survey.machines.iter().filter(|own| own.is_silent).map(|own| {
        // It became news once its last run had turned stale.
        let since = own.last.started.checked_add(survey.site.built.duration_since(survey.site.fresh_since));
        let entry = json!({
            "id": format!("silent-{}", addresses::short(&format!("{}\0{}", own.name, own.last.id))),
            "title": format!("{} has gone silent", own.name), "link": addresses::machine(own.name),
            "summary": format!("It last ran on {}.", minute(own.last.started)),
        });
        (since.unwrap_or(own.last.started), entry)
    });
    let mut entries = Vec::from_iter(stories.iter().take(FEED_STORIES).map(story).chain(silent));
    entries.sort_by_key(|(time, _)| Reverse(*time));
    let stamp = |time: jiff::Timestamp| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let dated = |(time, mut entry): (_, Value)| {
        entry["updated"] = stamp(time).into();
        entry
    };
    let oldest = survey.site.history.runs.iter().find(|run| !run.future).map_or("", |run| &run.id);
    json!({"id": addresses::short(oldest), "updated": stamp(survey.site.built), "entries": Vec::from_iter(entries.into_iter().map(dated))})
}
