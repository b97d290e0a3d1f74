//! The gate against a plain model of it, over seeded orders of runs and accepts.
//! `PROPTEST_CASES=2000 cargo xtask test gate_model` goes further.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use crate::forged::{BROKEN, FUTURE, Forged, NOT_CHECKED, open_changes};
use crate::support::Desk;

const ROLES: [&str; 3] = ["control", "trigger", "workaround"];

#[derive(Debug, Clone)]
struct Night {
    file: &'static str,
    profile: &'static str,
    future: bool,
    /// What each case of the claims `a` and `b` does, if the claim is selected.
    claims: [Option<[&'static str; 3]>; 2],
    /// It is interrupted after this many cases.
    cut: Option<usize>,
}

#[derive(Debug, Clone)]
enum Step {
    Run(Night),
    Accept(Index),
    AcceptAll,
}

fn step() -> impl Strategy<Value = Step> {
    let side = || select(&["pass", "pass", "pass", "pass", "pass", "wrong", "skipped"][..]);
    let trigger =
        select(&["pass", "pass", "pass", "wrong", "wrong", "crash", "skipped", NOT_CHECKED, BROKEN][..]);
    let claim = prop::option::weighted(0.7, (side(), trigger, side()).prop_map(<[&str; 3]>::from));
    let night = (
        select(&["aaaaaaaa", "aaaaaaaa", "aaaaaaaa", "bbbbbbbb"][..]),
        select(&["quick", "quick", "quick", "full"][..]),
        prop::bool::weighted(0.1),
        [claim.clone(), claim],
        prop::option::weighted(0.2, 0..7_usize),
    );
    prop_oneof![
        6 => night.prop_map(|(file, profile, future, claims, cut)| Step::Run(Night { file, profile, future, claims, cut })),
        2 => any::<Index>().prop_map(Step::Accept),
        1 => Just(Step::AcceptAll),
    ]
}

/// A file, a profile, a claim, and the run if that is dated in the future.
type Subject = (&'static str, &'static str, String, Option<String>);

#[derive(Debug, Default)]
struct Model {
    /// Whether each failure that stands is accepted, by its role and outcome.
    failures: BTreeMap<(Subject, &'static str, &'static str), bool>,
    /// What each case did when it was last judged.
    last: BTreeMap<(Subject, &'static str), &'static str>,
    nights: BTreeMap<String, Night>,
}

impl Model {
    fn subject(&self, run: &str, claim: &str) -> Subject {
        let night = &self.nights[run];
        (night.file, night.profile, claim.into(), night.future.then(|| run.into()))
    }

    fn run(&mut self, hour: i64, night: &Night) -> Forged {
        // Later dates in the future come first, so that their order is no help.
        let hour = if night.future { FUTURE - hour } else { hour };
        let (mut forged, id) =
            (Forged::at(hour).file(night.file).with("profile", night.profile), format!("run-{hour}"));
        self.nights.insert(id.clone(), night.clone());
        let claims = ["a", "b"].into_iter().zip(night.claims).filter_map(|(claim, did)| Some((claim, did?)));
        let cases = claims.flat_map(|(claim, did)| (0..3).map(move |case| (claim, did, case)));
        for (claim, did, case) in cases.take(night.cut.unwrap_or(6)) {
            let (subject, role, outcome) = (self.subject(&id, claim), ROLES[case], did[case]);
            forged = forged.case(claim, role, outcome);
            if !["pass", "wrong", "crash"].contains(&outcome) {
                continue;
            }
            let has_verdict = night.cut.is_none() && ["pass", "wrong", "crash"].contains(&did[1]);
            let ends = outcome == "pass" && has_verdict && (role != "trigger" || did[0] == "pass");
            self.failures.retain(|own, _| !(ends && (&own.0, own.1) == (&subject, role)));
            // A failure that went away is a new one when it comes back.
            let last = self.last.insert((subject.clone(), role), outcome);
            if outcome != "pass" && last != Some(outcome) {
                self.failures.insert((subject, role, outcome), false);
            }
        }
        if night.cut.is_none() { forged.end() } else { forged }
    }

    /// The failures that a change tells of.
    fn named(&self, change: &Value) -> Vec<(Subject, &'static str, &'static str)> {
        let subject = self.subject(change["run"].as_str().unwrap(), change["claim"].as_str().unwrap());
        let told = change["outcomes"].to_string();
        let is_named = |own: &&(Subject, _, _)| {
            own.0 == subject && told.contains(&format!("`{}` ended in `{}`", own.1, own.2))
        };
        self.failures.keys().filter(is_named).cloned().collect()
    }
}

fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(60);
    ProptestConfig {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn check_never_exits_with_0_while_a_failure_stands(steps in prop::collection::vec(step(), 1..20)) {
        let (desk, mut model, mut open) = (Desk::new(), Model::default(), Vec::<Value>::new());
        Forged::at(0).save(&desk);
        for (hour, step) in (1..).zip(&steps) {
            match step {
                Step::Run(night) => model.run(hour, night).save(&desk),
                Step::Accept(_) if open.is_empty() => {}
                Step::Accept(index) => {
                    let change = index.get(&open);
                    desk.run(&format!("check --accept {}", change["id"].as_str().unwrap()));
                    model.failures.extend(model.named(change).into_iter().map(|failure| (failure, true)));
                }
                Step::AcceptAll => {
                    desk.run("check --accept all").exits(0);
                    model.failures.values_mut().for_each(|accepted| *accepted = true);
                }
            }
            let status;
            (open, status) = open_changes(&desk);
            let alerting: Vec<_> = open.iter().flat_map(|change| model.named(change)).collect();
            for (failure, _) in model.failures.iter().filter(|(_, accepted)| !**accepted) {
                prop_assert!(status == 1 && alerting.contains(failure), "{failure:?} stands at step {hour}: {open:#?}");
            }
            // Nor does it cry wolf: what it calls a failure is one.
            for change in open.iter().filter(|change| change["news"] == true) {
                prop_assert!(!model.named(change).is_empty(), "at step {hour}: {change:#}");
            }
        }
    }
}
