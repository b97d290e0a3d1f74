//! Prints what each case file or results file holds once it is opened, as facts for `cargo xtask compat`.
//! It is built against the release too, so it uses only what that has.

use std::collections::BTreeMap;
use std::path::Path;

use faultline_record::{Kinship, Line, Profile};
use faultline_scenario::Setting;
use serde_json::Value;

/// Whether `new` has all that `old` has.
fn keeps(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| keeps(old, new))
        }
        _ => old == new,
    }
}

fn results(file: &str) -> Result<(), Box<dyn std::error::Error>> {
    let mut whole = BTreeMap::new();
    for text in std::fs::read_to_string(file)?.lines() {
        let (stored, opened): (Value, _) = (serde_json::from_str(text)?, Line::parse(text.as_bytes())?);
        let kept =
            keeps(&stored, &serde_json::from_str(&opened.ok_or("an unknown kind of line")?.to_json())?);
        *whole.entry(stored["kind"].to_string()).or_insert(0) += usize::from(kept);
    }
    whole.iter().for_each(|(kind, count)| println!("{file}\t{count} {kind} lines open whole"));
    Ok(())
}

fn cases(file: &str) -> Result<(), Box<dyn std::error::Error>> {
    let scenario = faultline_casefile::load(Path::new(file))?;
    println!("{file}\tis named {}\tneeds {:?}", scenario.name, scenario.packages);
    println!("{file}\thas {} expectations", scenario.expectations.len());
    scenario.runs_on.backends().iter().for_each(|backend| println!("{file}\truns on {backend}"));
    let dtypes = scenario.dtypes.iter().copied().map(Some).chain(scenario.dtypes.is_empty().then_some(None));
    for (dtype, profile) in dtypes.flat_map(|dtype| [(dtype, Profile::Quick), (dtype, Profile::Full)]) {
        let setting = format!("{} {profile}", dtype.map_or("any".into(), |dtype| dtype.to_string()));
        for claim in scenario.claims(Setting::new(dtype, profile, Kinship::Analogue)) {
            let thing = format!("{file} {}", claim.name);
            let symptoms = claim.symptoms.iter().map(|symptom| (symptom.outcome, &symptom.signature));
            println!("{thing}\tmeasures {:?}\tshows as {:?}", claim.measure, symptoms.collect::<Vec<_>>());
            for (role, case) in claim.cases() {
                println!("{thing}\t{setting} {role:?} {} is {}", case.name, case.hash());
            }
        }
    }
    Ok(())
}

fn main() {
    for file in std::env::args().skip(1) {
        match if file.ends_with(".jsonl") { results(&file) } else { cases(&file) } {
            Ok(()) => println!("{file}\topens"),
            Err(why) => println!("{file}\tdoes not open: {}", why.to_string().replace(['\n', '\t'], " ")),
        }
    }
}
