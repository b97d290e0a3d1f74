//! The fields of the results schema, and of what the commands print for machines.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::facts::Facts;
use super::release::Release;
use super::stored::{FOR_EVER, histories, json_lines};
use super::{Subject, output, printed, read, write};
use crate::Outcome;

/// Notes the type of everything in a value. A field that is null here only has to be there.
fn of_value(facts: &mut Facts, path: &str, value: &Value) {
    facts.add(path, "is there");
    match value {
        Value::Null => {}
        Value::Bool(_) => facts.add(path, "boolean"),
        Value::Number(_) => facts.add(path, "number"),
        Value::String(_) => facts.add(path, "string"),
        Value::Array(items) => items.iter().for_each(|item| of_value(facts, &format!("{path}[]"), item)),
        Value::Object(all) => {
            all.iter().for_each(|(key, field)| of_value(facts, &format!("{path}.{key}"), field))
        }
    }
}

/// Notes what a schema allows at each path, however it is split into definitions.
fn of_schema(facts: &mut Facts, path: &str, schema: &Value, whole: &Value) {
    // A definition may hold itself.
    if path.matches(['.', '[']).count() > 12 {
        return;
    }
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let defined = schema["$ref"].as_str().and_then(|place| whole.pointer(place.trim_start_matches('#')));
    for part in defined.into_iter().chain(list("oneOf")).chain(list("anyOf")).chain(list("allOf")) {
        let kind = part["properties"]["kind"]["const"].as_str().map(|kind| format!(" {kind}"));
        of_schema(facts, &format!("{path}{}", kind.unwrap_or_default()), part, whole);
    }
    list("type").chain([&schema["type"]]).filter_map(Value::as_str).for_each(|name| facts.add(path, name));
    list("enum").chain(schema.get("const")).for_each(|value| facts.add(path, format!("may be {value}")));
    if let Some(fields) = schema["properties"].as_object() {
        facts.needs(path, list("required").filter_map(Value::as_str));
        fields.iter().for_each(|(key, field)| of_schema(facts, &format!("{path}.{key}"), field, whole));
    }
    for item in list("prefixItems").chain(schema.get("items")) {
        of_schema(facts, &format!("{path}[]"), item, whole);
    }
    if let Some(value) = schema.get("additionalProperties") {
        of_schema(facts, &format!("{path}.*"), value, whole);
    }
}

/// News for `check`: a sweep's new findings, and two weeks of one stored run, in whose last days memory
/// doubles and a bug is gone.
fn write_changing_history(samples: &Path, folder: &Path) -> Outcome {
    let swept = read(&samples.join("format-1-sweep-watch-pipeline.jsonl"))?;
    write(&folder.join("sample/swept.jsonl"), &swept.replace(r#""news":false"#, r#""news":true"#))?;
    let lines = json_lines(&read(&samples.join("format-1.jsonl"))?)?;
    for day in 10..24 {
        let id = format!("202501{day}T000000Z-000000{day}");
        let mut text = String::new();
        for mut line in lines.clone() {
            if line["kind"] == "run" {
                (line["id"], line["started"]) =
                    (id.clone().into(), format!("2025-01-{day}T00:00:00Z").into());
                line["fingerprint"]["os"] = if day < 20 { "older" } else { "newer" }.into();
            } else {
                line["run"] = id.clone().into();
            }
            if let Some(peak) = line["peak_bytes"].as_u64().filter(|_| day >= 20) {
                line["peak_bytes"] = (2 * peak).into();
            }
            text += &format!("{line}\n");
        }
        let text = if day < 20 { text } else { text.replace(r#""reproduced""#, r#""not-reproduced""#) };
        write(&folder.join(format!("sample/{id}.jsonl")), &text)?;
    }
    Ok(())
}

pub fn gather(subject: &Subject, release: &Release, _: &Facts) -> Outcome<Facts> {
    let faultline = |args: &str| {
        let mut command = Command::new(&subject.faultline);
        command.args(args.split(' ')).current_dir(&release.workspace);
        command
    };
    let document = |text: &str| serde_json::from_str::<Value>(text).map_err(|cause| cause.to_string());
    let (mut facts, schema) = (Facts::default(), document(&printed(&mut faultline("schema"))?)?);
    of_schema(&mut facts, "schema", &schema, &schema);

    let changing = release.workspace.join("changing");
    write_changing_history(&release.files.join("crates/record/tests"), &changing)?;
    let mut answers = vec![("list", printed(&mut faultline("list --format json"))?)];
    for folder in histories(release)?.into_iter().map(|(_, folder)| folder).chain([changing]) {
        // News is no failure here, and nor is a history with too little in it for one of these.
        let ask = |args: &str| {
            let answer = output(faultline(args).args(FOR_EVER).arg("--results").arg(&folder))?;
            Outcome::Ok(String::from_utf8_lossy(&answer.stdout).into_owned())
        };
        for (name, sides) in [
            ("report", ""),
            ("check", ""),
            ("compare", " previous latest"),
            ("compare", " torch:cpu candle:cpu"),
        ] {
            answers.push((name, ask(&format!("{name}{sides} --format json"))?));
        }
        for (name, sides) in [("report", ""), ("compare", " torch:cpu candle:cpu")] {
            let table = ask(&format!("{name}{sides} --format csv"))?;
            for (at, column) in table.lines().take(1).flat_map(|line| line.split(',')).enumerate() {
                facts.add(&format!("{name} csv"), format!("column {:02} is {column}", at + 1));
            }
        }
        for format in ["bencher", "github-action-benchmark", "github-action-benchmark-memory"] {
            let all = document(&ask(&format!("report --format {format}"))?).unwrap_or_default();
            let named = all.as_object().into_iter().flat_map(|all| all.values());
            for benchmark in named.chain(all.as_array().into_iter().flatten()) {
                of_value(&mut facts, &format!("report {format}"), benchmark);
            }
        }
    }
    for (name, text) in answers {
        for line in json_lines(&text)? {
            of_value(&mut facts, &format!("{name} {}", line["kind"].as_str().unwrap_or_default()), &line);
        }
    }
    Ok(facts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_printed_field_keeps_its_name_and_its_type() {
        let facts = |value: Value| {
            let mut facts = Facts::default();
            of_value(&mut facts, "line", &value);
            facts
        };
        let released = facts(json!({"all": [{"peak": 1}], "why": null}));
        assert!(facts(json!({"all": [{"peak": 2.5, "more": 1}], "why": "so"})).keep(&released).is_ok());
        for broken in [
            json!({"all": [{"peak": "1"}], "why": null}),
            json!({"all": [{"most": 1}], "why": null}),
            json!({"all": [{"peak": 1}]}),
        ] {
            assert!(facts(broken).keep(&released).is_err());
        }
    }

    #[test]
    fn the_schema_keeps_its_fields_and_values_and_requires_no_more() {
        let text = include_str!("../../../docs/results.schema.json");
        let facts = |text: &str| {
            let (mut facts, schema) = (Facts::default(), serde_json::from_str(text).unwrap());
            of_schema(&mut facts, "schema", &schema, &schema);
            facts
        };
        for (old, new, lost) in [
            (r#""gpu_peak_bytes""#, r#""gpu_peak""#, "schema watch.gpu_peak_bytes is gone"),
            (r#""not-reproduced""#, r#""clean""#, r#"was: may be "not-reproduced""#),
            (r#""required": ["#, r#""required": ["more", "#, "now: needs only"),
        ] {
            let why = facts(&text.replace(old, new)).keep(&facts(text)).unwrap_err();
            assert!(why.contains(lost), "{why}");
        }
    }
}
