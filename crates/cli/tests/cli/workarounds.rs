//! Which workarounds can go, on histories made from the frozen sample.

use serde_json::{Value, json};

use crate::stored::record;
use crate::support::Desk;

/// A run on this release of torch, in which every claim has this verdict.
fn night(desk: &Desk, day: u32, torch: &str, verdict: &str) {
    record(desk, "box", day, |line| {
        if line["kind"] == "case" && line["backend"] == "torch:cpu" {
            line["packages"] = json!({"torch": torch});
        }
        line.get_mut("claims")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(|own| own["verdict"] = verdict.into());
    });
}

fn on_torch(desk: &Desk) -> Value {
    let ran = desk.run("report --workarounds --format json").exits(0);
    let mut all = ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(all.clone().any(|own| own["need"] == "never-tried"), "{ran:?}");
    let own = all.find(|own| own["backend"] == "torch:cpu" && own["need"] != "never-tried").unwrap();
    json!([own["need"], own["versions"]])
}

#[test]
fn the_newest_version_decides_and_not_the_newest_run() {
    let desk = Desk::new();
    night(&desk, 1, "2.10.0", "not-reproduced");
    assert_eq!(on_torch(&desk), json!(["never-needed", "torch 2.10.0"]));
    night(&desk, 2, "2.9.0", "not-reproduced");
    night(&desk, 3, "2.0.1", "reproduced");
    assert_eq!(on_torch(&desk), json!(["no-longer-needed", "torch 2.9.0"]));
    assert!(desk.run("report").exits(0).out.contains("no longer needed since torch 2.9.0"));
    night(&desk, 4, "2.11.0", "reproduced");
    night(&desk, 5, "2.12.0", "inconclusive");
    assert_eq!(on_torch(&desk), json!(["still-needed", "torch 2.11.0"]));
}
