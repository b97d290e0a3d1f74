//! The machines of the fleet: which have run, which are silent, and each one's results.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::news::Story;
use super::survey::Survey;
use super::wording::{self, day, distinct, minute};
use super::{Site, addresses, grid};
use crate::history::Recorded;
use crate::words::plural;

const SHOWN_DAYS: i64 = 30;
const DAY: i64 = 24 * 60 * 60;

#[derive(Debug)]
pub struct Machine<'a> {
    pub name: &'a str,
    /// Its runs of scenarios or, if it has none, the rest.
    runs: Vec<&'a Recorded>,
    pub last: &'a Recorded,
    /// It ran scenarios once, and has not lately.
    pub is_silent: bool,
}

fn ago(then: Timestamp, now: Timestamp) -> String {
    match usize::try_from(now.duration_since(then).as_hours()) {
        Err(_) => "at a date in the future".into(),
        Ok(0) => "within the hour".into(),
        Ok(hours @ ..48) => plural(hours, "hour") + " ago",
        Ok(hours) => plural(hours / 24, "day") + " ago",
    }
}

impl<'a> Machine<'a> {
    pub fn all(site: &Site<'a>) -> Vec<Self> {
        let mut runs: BTreeMap<&str, Vec<&Recorded>> = BTreeMap::new();
        let own = site.history.runs.iter().filter(|run| !run.is_only_shared());
        own.for_each(|run| runs.entry(&run.machine).or_default().push(run));
        let machine = |(name, mut runs): (&'a str, Vec<&'a Recorded>)| {
            let is_tester = runs.iter().any(|run| !run.cells.is_empty());
            runs.retain(|run| !is_tester || !run.cells.is_empty());
            let last = runs[runs.len() - 1];
            Self { name, last, is_silent: is_tester && last.started < site.fresh_since, runs }
        };
        let mut all = Vec::from_iter(runs.into_iter().map(machine));
        all.sort_by_key(|own| !own.is_silent);
        all
    }

    fn alerts<'b>(&self, survey: &'b Survey<'_>) -> impl Iterator<Item = &'b Story<'b>> {
        survey.news.iter().filter(|story| story.alerts() && story.first().machine == self.name)
    }

    /// For each of the last days, whether it ran, and whether that brought an alert which still stands.
    fn days(&self, survey: &Survey<'_>) -> Vec<&'static str> {
        let number = |time: Timestamp| time.as_second().div_euclid(DAY);
        let today = number(survey.site.built);
        let mut days = vec!["none"; SHOWN_DAYS as usize];

        let marks = self.runs.iter().map(|run| (run.started, "ran"));
        for (time, mark) in marks.chain(self.alerts(survey).map(|story| (story.first().started, "alert"))) {
            if let Some(own) =
                usize::try_from(number(time) - today + SHOWN_DAYS - 1).ok().and_then(|at| days.get_mut(at))
            {
                *own = mark;
            }
        }
        days
    }

    pub fn brief(&self, survey: &Survey<'_>) -> Value {
        let (tone, words) = match self.alerts(survey).next() {
            _ if self.is_silent => ("doubt", "Silent"),
            Some(_) => ("bad", "Needs a look"),
            _ if self.last.future => ("doubt", "Wrong clock"),
            _ if self.last.cells.is_empty() => ("absent", "No tests"),
            _ if self.last.unjudged() > 0 => ("doubt", "Partly checked"),
            _ => ("good", "No alerts"),
        };
        let (days, devices) = (self.days(survey), &self.last.fingerprint.devices);
        json!({
            "name": self.name, "link": addresses::machine(self.name), "chip": {"tone": tone, "words": words}, "is_silent": self.is_silent,
            "ago": ago(self.last.started, survey.site.built), "day": day(self.last.started), "unjudged": self.last.unjudged(),
            "days_run": days.iter().filter(|own| **own != "none").count(), "days": days,
            "hardware": wording::list(devices.iter().map(|own| &own.name), 3), "backends": distinct(devices.iter().map(|own| own.backend)),
        })
    }

    pub fn context(&self, survey: &Survey<'_>) -> Value {
        let (print, known) = (&self.last.fingerprint, survey.devices());
        let device = |own: &faultline_record::Device| {
            json!({
                "name": own.name, "link": known.contains(&*own.name).then(|| addresses::device(&own.name)), "backend": own.backend,
                "software": own.software, "driver": own.driver, "versions": wording::versions(&own.packages),
            })
        };
        let facts = [
            Some(print.os.clone()),
            Some(print.cpu.clone()),
            print.cores.map(|cores| plural(cores as usize, "core")),
            print.memory_bytes.map(|own| own.to_string()),
        ];
        let news =
            survey.news.iter().filter(|story| !story.is_accepted() && story.first().machine == self.name);
        json!({
            "machine": self.brief(survey), "last": minute(self.last.started), "runs": plural(self.runs.len(), "run"),
            "facts": Vec::from_iter(facts.into_iter().flatten().filter(|own| !own.is_empty())),
            "devices": Vec::from_iter(print.devices.iter().map(device)),
            "news": Vec::from_iter(news.map(|story| story.whole(survey))), "grid": grid::of(survey, Some(self.name)),
        })
    }
}

pub fn overview(survey: &Survey<'_>) -> Value {
    json!({"machines": Vec::from_iter(survey.machines.iter().map(|own| own.brief(survey)))})
}
