//! What a release stored has to open, whole, in every later one. Never edit a frozen sample.

use faultline_record::Line;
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

#[test]
fn format_1_opens_whole() {
    opens_whole(include_str!("format-1.jsonl"), "fe0c59f6e74e0ecb");
    opens_whole(include_str!("format-1-sweep-watch-pipeline.jsonl"), "b11af9288ddcba4d");
}

fn opens_whole(sample: &str, digest: &str) {
    let sample = sample.replace("\r\n", "\n");
    assert_eq!(faultline_program::digest(sample.as_bytes()), digest, "the sample is frozen");
    for text in sample.lines() {
        let line = Line::parse(text.as_bytes()).unwrap().expect("a known kind");
        assert!(
            keeps(&serde_json::from_str(text).unwrap(), &serde_json::from_str(&line.to_json()).unwrap()),
            "{text}"
        );
    }
}

#[test]
fn the_published_schema_is_the_current_one() {
    let published: Value = serde_json::from_str(include_str!("../../../docs/results.schema.json")).unwrap();
    assert!(published == faultline_record::schema(), "run `cargo xtask schema > docs/results.schema.json`");
}
