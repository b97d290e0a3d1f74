//! Each device: which dtypes to trust, by its checkups, and its known bugs.

use std::collections::{BTreeMap, BTreeSet};

use faultline_program::DType;
use faultline_record::{Backend, Checkup, Figure, Grade, rate};
use serde_json::{Value, json};

use super::bug::Bug;
use super::state::{Judged, State, gravest};
use super::survey::Survey;
use super::wording::{self, distinct, list};
use super::{addresses, sweeps};
use crate::formats::checkup::{Stack, stacks};

pub struct Device<'a> {
    pub name: &'a str,
    pub backends: BTreeSet<Backend>,
    /// The fleet's own first.
    stacks: Vec<Stack<'a>>,
    results: Vec<&'a Judged<'a>>,
}

fn newest<'a>(stack: &Stack<'a>) -> &'a Checkup {
    stack.checkups[stack.checkups.len() - 1]
}

/// The gravest that any of its checkups gave, with that one's reasons, and how many gave another.
fn grade<'a>(stack: &Stack<'a>, dtype: DType) -> (Grade, &'a [String], usize) {
    let all = || stack.checkups.iter().filter_map(|own| own.dtypes.get(&dtype));
    let told = || all().filter(|own| own.grade != Grade::NotChecked);
    let Some(lead) = told().max_by_key(|own| own.grade).or(all().next_back()) else {
        return (Grade::NotChecked, &[], 0);
    };
    (lead.grade, &lead.reasons, told().filter(|own| own.grade != lead.grade).count())
}

fn chip(grade: Grade) -> Value {
    let (tone, words) = match grade {
        Grade::Ok => ("good", "OK"),
        Grade::Caution => ("doubt", "Caution"),
        Grade::Broken => ("bad", "Broken"),
        _ => ("absent", "Not checked"),
    };
    json!({"tone": tone, "words": words})
}

/// Which dtypes to use.
fn advice(stack: &Stack<'_>) -> String {
    let part = |(wanted, words): (Grade, &str)| {
        let own = DType::FLOATS.into_iter().filter(|&dtype| grade(stack, dtype).0 == wanted);
        Some(list(own, 3)).filter(|own| !own.is_empty()).map(|own| format!("{words} {own}."))
    };
    let parts = [
        (Grade::Ok, "Trust"),
        (Grade::Caution, "Take care with"),
        (Grade::Broken, "Avoid"),
        (Grade::NotChecked, "Not checked:"),
    ];
    Vec::from_iter(parts.into_iter().filter_map(part)).join(" ")
}

fn speeds(checkup: &Checkup) -> Vec<Value> {
    let words = |own: &Figure| match own.its_per_sec {
        Some(its) => {
            let peak = own.peak_bytes.map(|peak| format!(", {peak}")).unwrap_or_default();
            format!("{} it/s{peak}{}", rate(its), if own.overloaded { " (busy machine)" } else { "" })
        }
        None => own.missing.clone().unwrap_or_default(),
    };
    let line = |work: &[Figure]| {
        let cells = DType::FLOATS
            .map(|dtype| work.iter().find(|own| own.dtype == dtype).map(words).unwrap_or_default());
        json!({"work": work[0].work, "size": work[0].size, "cells": cells})
    };
    checkup.figures.chunk_by(|a, b| a.work == b.work).map(line).collect()
}

fn checkup(stack: &Stack<'_>) -> Value {
    let (own, [.., source, speed]) = (newest(stack), stack.columns());
    let dtype = |dtype| {
        let (grade, reasons, others) = grade(stack, dtype);
        json!({"name": dtype, "chip": chip(grade), "reasons": reasons, "others": others})
    };
    json!({
        "backend": own.backend, "versions": wording::versions(&own.packages), "driver": own.driver, "source": source,
        "self_reported": own.self_reported, "software": own.software, "advice": advice(stack), "dtypes": DType::FLOATS.map(dtype),
        "problems": own.problems, "speed": speed, "speeds": speeds(own),
    })
}

impl<'a> Device<'a> {
    pub fn all(survey: &'a Survey<'a>) -> Vec<Self> {
        let blank =
            |name| (name, Self { name, backends: BTreeSet::new(), stacks: Vec::new(), results: Vec::new() });
        let mut all: BTreeMap<&str, Self> = survey.devices().into_iter().map(blank).collect();
        let mut with = |name: Option<&str>, backend, add: &mut dyn FnMut(&mut Self)| {
            if let Some(own) = name.and_then(|name| all.get_mut(name)) {
                own.backends.insert(backend);
                add(own);
            }
        };
        for result in survey.results() {
            with(result.device(), result.row.cell.backend, &mut |own| own.results.push(result));
        }
        for swept in &survey.sweeps {
            with(swept.sweep.device.as_deref(), swept.sweep.backend, &mut |_| {});
        }
        let mut stacks = stacks(survey.site.history);
        stacks.sort_by_key(|stack| (newest(stack).self_reported, newest(stack).backend));
        for stack in stacks {
            let (own, mut stack) = (newest(&stack), Some(stack));
            with(own.device.as_deref(), own.backend, &mut |own| own.stacks.extend(stack.take()));
        }
        all.into_values().collect()
    }

    pub fn versions(&self) -> Vec<String> {
        let checked = self.stacks.iter().map(|stack| wording::versions(&newest(stack).packages));
        distinct(checked.chain(self.results.iter().map(|own| own.versions())))
    }

    fn failing(&self) -> usize {
        distinct(self.results.iter().filter(|own| own.state.is_bad()).map(|own| &own.row.cell.scenario)).len()
    }

    pub fn headline(&self) -> String {
        match &self.stacks[..] {
            [] => "It has had no checkup of its dtypes.".into(),
            [one] => {
                let own = newest(one);
                let source = if own.self_reported { " (self-reported)" } else { "" };
                format!("With {}{source}: {}", wording::versions(&own.packages), advice(one))
            }
            several => format!(
                "Its dtypes are graded for {}.",
                list(several.iter().map(|own| wording::versions(&newest(own).packages)), 3)
            ),
        }
    }

    /// The bug's group on this page, and its entry there.
    fn known(&self, bug: &Bug<'_>) -> Option<(&'static str, Value)> {
        let own = Vec::from_iter(bug.results.iter().filter(|own| own.device() == Some(self.name)));
        let reported =
            Vec::from_iter(bug.about.reported_backends().iter().filter(|own| self.backends.contains(own)));
        let mut entry = bug.mention();
        let bad = own.iter().copied().filter(|own| own.state.is_bad());
        if let Some(lead) = gravest(bad.clone()) {
            let stacks =
                list(bad.clone().map(|own| format!("{} with {}", own.row.cell.backend, own.versions())), 3);
            let dtypes = list(bad.filter_map(|own| own.row.cell.dtype.dtype()), 6);
            let fix = bug.fix().map(|fix| format!(" Fixed by {fix}.")).unwrap_or_default();
            let start = if dtypes.is_empty() { "On".into() } else { format!("In {dtypes}, on") };
            (entry["chip"], entry["answer"]) = (lead.chip(), format!("{start} {stacks}.{fix}").into());
            return Some(("confirmed", entry));
        }
        reported.first()?;
        let tried = own
            .into_iter()
            .filter(|own| reported.contains(&&own.row.cell.backend) && own.state != State::NotRun);
        entry["chip"] = gravest(tried).map_or(State::NeverTried.chip(), Judged::chip);
        let fix = bug
            .fix()
            .map(|fix| format!(" Fixed by {fix}."))
            .or(bug.said_fix().map(|fix| format!(" Said to be fixed in {fix}.")));
        let place = if bug.about.reported_on.is_empty() { "such a device" } else { &bug.about.reported_on };
        entry["answer"] = format!("Reported on {place}.{}", fix.unwrap_or_default()).into();
        let is_of_its_kind = reported.iter().any(|&&backend| bug.about.is_reported_on(backend, self.name));
        Some((if is_of_its_kind { "reported" } else { "related" }, entry))
    }

    pub fn context(&self, survey: &Survey<'_>) -> Value {
        let mut groups: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        let mut bugs = Vec::from_iter(&survey.bugs);
        bugs.sort_by_key(|bug| (bug.about.url.is_empty(), bug.state));
        bugs.into_iter()
            .filter_map(|bug| self.known(bug))
            .for_each(|(group, own)| groups.entry(group).or_default().push(own));
        let machines = BTreeSet::from_iter(self.results.iter().map(|own| &own.row.run.machine));
        let swept = survey.sweeps.iter().filter(|own| own.sweep.device.as_deref() == Some(self.name));
        json!({
            "name": self.name, "backends": self.backends, "software": self.results.iter().any(|own| own.row.is_software()),
            "machines": Vec::from_iter(machines.into_iter().map(|name| json!({"name": name, "link": addresses::machine(name)}))),
            "checkups": Vec::from_iter(self.stacks.iter().map(checkup)), "bugs": groups, "dtypes": DType::FLOATS,
            "tested": distinct(self.results.iter().filter(|own| own.state != State::NotRun).map(|own| &own.row.cell.scenario)).len(),
            "faults": Vec::from_iter(swept.flat_map(sweeps::faults)),
        })
    }
}

/// For each kind of hardware, how many reports name it.
fn kinds(survey: &Survey<'_>) -> Vec<Value> {
    let mut counts: BTreeMap<Backend, usize> = BTreeMap::new();
    survey.bugs.iter().flat_map(Bug::backends).for_each(|backend| *counts.entry(backend).or_default() += 1);
    Vec::from_iter(
        counts
            .into_iter()
            .map(|(own, count)| json!({"backend": own, "words": wording::backend(own), "count": count})),
    )
}

pub fn overview(survey: &Survey<'_>, devices: &[Device<'_>]) -> Value {
    let device = |own: &Device<'_>| {
        json!({
            "name": own.name, "link": addresses::device(own.name), "backends": own.backends, "failing": own.failing(),
            "is_tested": !own.results.is_empty(), "checkups": Vec::from_iter(own.stacks.iter().map(checkup)),
        })
    };
    json!({"devices": Vec::from_iter(devices.iter().map(device)), "dtypes": DType::FLOATS, "kinds": kinds(survey)})
}
