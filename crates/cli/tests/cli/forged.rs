//! Histories that are written line by line, for what would take many nights to come about.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Desk, Ran};

/// What a case may do, besides the outcomes.
pub const BROKEN: &str = "broken";
pub const NOT_CHECKED: &str = "not checked";

/// A run of the scenario `s` on the machine `m`, with nothing expected of it.
#[derive(Debug, Clone)]
pub struct Forged(pub Vec<Value>);

impl Forged {
    /// `hour` counts from the start of 2020.
    pub fn at(hour: i64) -> Self {
        let started = jiff::Timestamp::from_second(1_577_836_800 + 3600 * hour).unwrap();
        Self(vec![json!({
            "kind": "run", "format": 1, "id": format!("run-{hour}"), "started": started, "machine": "m", "judge": 2,
            "sources": {"s": {"file": "aaaaaaaa"}},
        })])
    }

    /// As release 0.1.0 wrote it.
    pub fn old(self) -> Self {
        self.with("judge", 1).with("sources", Value::Null)
    }

    pub fn file(self, file: &str) -> Self {
        self.with("sources", json!({"s": {"file": file}}))
    }

    /// Sets a field of the last line.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0.last_mut().unwrap()[field] = value.into();
        self
    }

    fn line(mut self, kind: &str) -> Self {
        self.0.push(
            json!({"kind": kind, "scenario": "s", "backend": "candle:cpu", "device": "cpu", "dtype": "f32"}),
        );
        self
    }

    /// A case that is named after its role.
    pub fn case(self, claim: &str, role: &str, did: &str) -> Self {
        let outcome = match did {
            BROKEN => "error",
            NOT_CHECKED => "skipped",
            outcome => outcome,
        };
        let case = self.line("case").with("claim", claim).with("case", role).with("role", role);
        case.with("outcome", outcome)
            .with("program_hash", format!("{claim} {role}"))
            .with("news", !["pass", "skipped", BROKEN, NOT_CHECKED].contains(&did))
            .with("broken_setup", did == BROKEN)
            .with("not_checked", did == NOT_CHECKED)
    }

    /// The verdict on the cases so far. The claims `a` and `b` are not selected unless they have some.
    pub fn end(self) -> Self {
        let claim = |claim: &str| {
            let case = |role: &str| self.0.iter().find(|line| line["claim"] == claim && line["role"] == role);
            let Some(trigger) = case("trigger") else {
                return json!({"claim": claim, "verdict": "not-run", "reason": "not selected"});
            };
            let verdict = match trigger["outcome"].as_str().unwrap() {
                "skipped" if trigger["not_checked"] == false => "not-run",
                _ if case("control").is_some_and(|control| control["outcome"] != "pass") => "inconclusive",
                "pass" => "not-reproduced",
                "wrong" => "reproduced",
                _ => "inconclusive",
            };
            let reason = trigger["detail"].as_str().unwrap_or("");
            json!({"claim": claim, "verdict": verdict, "reason": reason, "not_checked": trigger["not_checked"], "marginal": trigger["marginal"] == true})
        };
        let (claims, news) = (["a", "b"].map(claim), self.0.iter().any(|line| line["news"] == true));
        let gravest = ["reproduced", "inconclusive", "not-reproduced", "not-run"]
            .into_iter()
            .find(|verdict| claims.iter().any(|claim| claim["verdict"] == *verdict));
        let cell = self.line("verdict").with("kinship", "analogue").with("verdict", gravest);
        cell.with("claims", claims.to_vec()).with("news", news)
    }

    /// A whole run of triggers. A claim without an outcome is not selected.
    pub fn triggers(self, a: &str, b: &str) -> Self {
        let chosen = [("a", a), ("b", b)].into_iter().filter(|(_, did)| !did.is_empty());
        chosen.fold(self, |run, (claim, did)| run.case(claim, "trigger", did)).end()
    }

    pub fn save(&self, desk: &Desk) {
        fs::create_dir_all(desk.path("results/m")).unwrap();
        let file = desk.path(&format!("results/m/{}.jsonl", self.0[0]["id"].as_str().unwrap()));
        fs::write(file, self.0.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
}

/// An hour of the year 2134.
pub const FUTURE: i64 = 1_000_000;

pub fn objects(ran: &Ran) -> Vec<Value> {
    ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The changes that nobody has accepted, and the exit status.
pub fn open_changes(desk: &Desk) -> (Vec<Value>, i32) {
    let ran = desk.run("check --format json");
    (objects(&ran).into_iter().filter(|change| change["accepted"] == false).collect(), ran.status)
}
