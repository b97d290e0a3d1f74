//! `report`, `compare` and `check`, on the frozen sample and on histories made from it.

use std::fs;

use serde_json::{Value, json};

use crate::support::Desk;

pub const SAMPLE: &str = include_str!("../../../record/tests/format-1.jsonl");
pub const HOSTILE: &str =
    "=cmd|'/C x'!A0 <script>alert(1)</script> [a](javascript:b) @all \"q\" & ]]> \u{1b}[2J\n# x";

/// Records the sample as the run of a day in January 2020, with `change` applied to every line.
pub fn record(desk: &Desk, machine: &str, day: u32, change: impl Fn(&mut Value)) -> String {
    let id = format!("202001{day:02}T000000Z-{machine}");
    let line = |text: &str| {
        let mut line: Value = serde_json::from_str(text).unwrap();
        if line["kind"] == "run" {
            (line["id"], line["machine"], line["started"]) =
                (json!(id), json!(machine), json!(format!("2020-01-{day:02}T00:00:00Z")));
        } else {
            line["run"] = json!(id);
        }
        change(&mut line);
        format!("{line}\n")
    };
    fs::create_dir_all(desk.path("results").join(machine)).unwrap();
    let file = format!("results/{machine}/{id}.jsonl");
    fs::write(desk.path(&file), SAMPLE.lines().map(line).collect::<String>()).unwrap();
    file
}

/// Scales a figure of torch's cases, and adds a wobble of 1%.
pub fn scale(line: &mut Value, field: &str, factor: f64, day: u32) {
    if let Some(value) = line[field].as_f64().filter(|_| line["backend"] == "torch:cpu") {
        let value = value * factor * (1.0 + 0.01 * f64::from(day).sin());
        line[field] = if field == "peak_bytes" { json!(value as u64) } else { json!(value) };
    }
}

pub fn be_hostile(line: &mut Value) {
    for field in ["scenario", "device", "reason", "detail", "machine", "case"] {
        if line.get(field).is_some() {
            line[field] = json!(format!("{HOSTILE}{}", line[field]));
        }
    }
    line.get_mut("claims")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .for_each(|claim| claim["reason"] = json!(HOSTILE));
}

const FRESH: &str = "--stale-after 1000000";

fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_sample_reads_the_same_in_every_release() {
    let desk = Desk::new();
    record(&desk, "m", 1, |_| {});
    for format in ["table", "markdown", "csv", "junit"] {
        insta::assert_snapshot!(format, desk.run(&format!("report {FRESH} --format {format}")).exits(0).out);
    }
    let document = |format: &str| {
        serde_json::from_str::<Value>(&desk.run(&format!("report {FRESH} --format {format}")).out).unwrap()
    };
    let (bencher, rates, peaks) = (
        document("bencher"),
        document("github-action-benchmark"),
        document("github-action-benchmark-memory"),
    );
    assert!(
        peaks.as_array().unwrap().len() == bencher.as_object().unwrap().len()
            && rates.as_array().unwrap().len() > 3
    );
    for rate in rates.as_array().unwrap() {
        let metric = &bencher[rate["name"].as_str().unwrap()]["throughput"];
        assert!(
            metric["value"] == rate["value"]
                && metric["lower_value"].as_f64() <= rate["value"].as_f64()
                && rate["unit"] == "it/s"
        );
    }
    // What `--format json` prints is a results file.
    let again = Desk::new();
    fs::write(again.path("r.jsonl"), desk.run("report --format json").out).unwrap();
    assert_eq!(again.run("report --results r.jsonl").out, desk.run("report").out);
}

#[test]
fn a_stale_cell_never_looks_like_a_pass() {
    let desk = Desk::new();
    record(&desk, "m", 1, |_| {});
    let [table, junit, bencher] =
        ["table", "junit", "bencher"].map(|format| desk.run(&format!("report --format {format}")).out);
    assert_eq!(
        table.lines().filter(|line| line.contains(" stale: ")).count(),
        SAMPLE.matches(r#""kind":"verdict""#).count()
    );
    assert_eq!(
        (junit.matches("<testcase ").count(), bencher.trim()),
        (junit.matches("<skipped").count(), "{}")
    );
}

#[test]
fn damage_is_named_and_the_rest_loads() {
    let desk = Desk::new();
    let file = record(&desk, "m", 1, |_| {});
    let (whole, text) = (desk.run("report").out, fs::read_to_string(desk.path(&file)).unwrap());
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let last = text.lines().count() + 1;
    for (bytes, warning) in [
        (format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into_bytes(), String::new()),
        (wide, String::new()),
        (format!("{text}{text}{{\"kind\":\"later\",\"case\":1}}").into_bytes(), String::new()),
        (
            format!("{text}{{\"kind\":\"case\",\"scen").into_bytes(),
            format!(".jsonl:{last}: the line is cut off"),
        ),
        ([text.as_bytes(), b"\xff\x00\x01\n"].concat(), format!(".jsonl:{last}: the line is damaged")),
        (
            format!("{text}{}", text.replace("\"format\":1", "\"format\":2")).into_bytes(),
            format!(".jsonl:{last}: this run is in a newer format"),
        ),
    ] {
        fs::write(desk.path(&file), bytes).unwrap();
        // An unfinished copy of the same run counts for nothing.
        fs::write(desk.path("results/copy.jsonl"), text.lines().take(3).collect::<Vec<_>>().join("\n"))
            .unwrap();
        let ran = desk.run("report").exits(0);
        assert!(
            ran.out == whole && ran.err.contains(&warning) && ran.err.is_empty() == warning.is_empty(),
            "{warning}: {}",
            ran.err
        );
        assert!(desk.run("check").out.contains("in 1 run."));
    }
    fs::write(desk.path(&file), &text[20..]).unwrap();
    let ran = desk.run("report").exits(0);
    assert!(ran.err.contains(".jsonl:1: ") && ran.out.lines().next() == whole.lines().next(), "{ran:?}");
    assert!(Desk::new().run("report").exits(2).err.contains("faultline run"));
}

#[test]
fn names_and_messages_stay_text() {
    let desk = Desk::new();
    record(&desk, "m", 1, be_hostile);
    let report = |format: &str| desk.run(&format!("report {FRESH} --details --format {format}")).exits(0).out;
    let [table, markdown, junit, csv] = ["table", "markdown", "junit", "csv"].map(report);
    assert!(
        [&table, &markdown, &junit, &csv]
            .iter()
            .all(|text| text.contains("alert(1)") && !text.contains('\u{1b}') && !text.contains("\n# x"))
    );
    assert!(!junit.contains("<script") && !junit.contains("]]>"));
    assert!(["<script", "[a]", "@all", "cmd|"].iter().all(|markup| !markdown.contains(markup)));
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(
        rows[0][0].starts_with("'=cmd")
            && rows.iter().flatten().all(|field| !field.starts_with(['=', '+', '-', '@']))
    );
}

#[test]
fn a_step_is_found_with_its_run_and_cause_until_it_is_accepted() {
    let desk = Desk::new();
    let night = |day, speed, memory, torch: &str| {
        record(&desk, "m", day, |line| {
            scale(line, "its_per_sec", speed, day);
            scale(line, "peak_bytes", memory, day);
            line.pointer_mut("/packages/torch").into_iter().for_each(|version| *version = json!(torch));
        })
    };
    (1..=3).for_each(|day| _ = night(day, 1.0, 1.0, "2.0"));
    // The sample has one failure that nothing expects.
    assert!(desk.run("check").exits(1).out.contains("unexpected: attention-1024"));
    assert!(desk.run("check --accept all").exits(0).out.contains("too little history"));
    (4..=14).for_each(|day| _ = night(day, 1.0, 1.0, "2.0"));
    assert!(!desk.run("check").exits(0).out.contains("too little history"));
    (15..=17).for_each(|day| _ = night(day, 0.8, 1.1, "2.1"));
    let changes = objects(&desk.run("check --format json").exits(1).out);
    let changes: Vec<&Value> = changes.iter().filter(|change| change["accepted"] == false).collect();
    assert!(
        changes.iter().all(|change| change["run"] == "20200115T000000Z-m"
            && change["backend"] == "torch:cpu"
            && change["differences"] == json!(["torch went from 2.0 to 2.1"])),
        "{changes:?}"
    );
    assert!(
        changes[0]["change"] == "slower"
            && changes[changes.len() - 1]["change"] == "larger"
            && (changes[0]["ratio"].as_f64().unwrap() - 0.8).abs() < 0.02
    );
    desk.run(&format!("check --accept {}", changes[0]["id"].as_str().unwrap())).exits(1);
    desk.run("check --accept nonsense").exits(2);
    desk.run("check --accept all").exits(0);
    (18..=27).for_each(|day| _ = night(day, 0.8, 1.1, "2.1"));
    desk.run("check").exits(0);
    (28..=30).for_each(|day| _ = night(day, 0.6, 1.1, "2.1"));
    assert!(desk.run("check").exits(1).out.contains("20200128T000000Z-m"));
}

#[test]
fn a_backend_that_stops_starting_is_news_and_no_old_pass() {
    let desk = Desk::new();
    record(&desk, "m", 1, |_| {});
    record(&desk, "m", 2, |line| {
        if line["backend"] == "candle:cpu" {
            (line["kind"], line["device"], line["verdict"]) = (
                json!(if line["kind"] == "case" { "gone" } else { "verdict" }),
                Value::Null,
                json!("not-run"),
            );
            line.get_mut("claims")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .for_each(|claim| claim["verdict"] = json!("not-run"));
        }
    });
    assert!(desk.run("check").exits(1).out.contains("stopped: "));
    let cells = desk.run(&format!("report {FRESH} --backend candle:cpu --format json")).lines().cells;
    assert!(!cells.is_empty() && cells.iter().all(|cell| cell.verdict == faultline_record::Verdict::NotRun));
}

#[test]
fn a_run_of_one_claim_does_not_hide_the_whole_cell() {
    let desk = Desk::new();
    ["narrow-sums", "narrow-sums/one-row"]
        .into_iter()
        .for_each(|filter| _ = desk.run(&format!("run {filter} --backend candle:cpu --dtype bf16")).exits(0));
    let table = desk.run("report").out;
    let rows: Vec<Vec<&str>> = table
        .lines()
        .filter(|line| line.starts_with("narrow-sums"))
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows.iter().map(|row| (row[0], row[3])).collect::<Vec<_>>(),
        [("narrow-sums", "reproduced"), ("narrow-sums/one-row-matmul", "not-reproduced")]
    );
}

#[test]
fn a_real_fix_is_named_with_its_version() {
    let desk = Desk::new();
    for version in ["0.31.0", "0.32.0"] {
        desk.run(&format!("run get-backend/memory-function --backend torch --with accelerate=={version}"))
            .exits(0);
    }
    let told = desk.run("check").exits(1).out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        told.contains("fixed: get-backend/memory-function")
            && told.contains("accelerate went from 0.31.0 to 0.32.0"),
        "{told}"
    );
    let pairs =
        objects(&desk.run("compare accelerate==0.31.0 accelerate==0.32.0 --format json").exits(0).out);
    assert!(
        pairs.iter().any(|pair| pair["a"]["verdict"] == "reproduced"
            && pair["b"]["verdict"] == "not-reproduced"
            && pair["peak_ratio"].is_null()),
        "{pairs:?}"
    );
}

#[test]
fn runs_machines_and_backends_compare_with_an_interval() {
    let desk = Desk::new();
    let files: Vec<String> = (1..=6)
        .map(|day| {
            record(&desk, if day % 2 == 0 { "fast" } else { "slow" }, day, |line| {
                scale(line, "its_per_sec", f64::from(2 - day % 2), day)
            })
        })
        .collect();
    for (sides, basis) in [
        ("slow fast", "runs"),
        ("previous latest", "runs"),
        ("20200101 20200106T000000Z-fast", "runs"),
        (&format!("{} {}", files[0], files[1]), "samples"),
    ] {
        let pairs = objects(&desk.run(&format!("compare {sides} --format json")).exits(0).out);
        let ratio = &pairs
            .iter()
            .find(|pair| pair["claim"] == "permute-add" && pair["a"]["backend"] == "torch:cpu")
            .unwrap()["its_ratio"];
        assert!(
            ratio["basis"] == basis
                && (ratio["value"].as_f64().unwrap() - 2.0).abs() < 0.05
                && ratio["low"].as_f64() < ratio["high"].as_f64(),
            "{sides}: {ratio}"
        );
    }
    let pairs = objects(&desk.run("compare torch:cpu candle:cpu --format json").exits(0).out);
    let both: Vec<&Value> = pairs.iter().filter(|pair| pair["its_ratio"].is_object()).collect();
    assert!(
        both.len() >= 2
            && both
                .iter()
                .all(|pair| pair["a"]["machine"] == pair["b"]["machine"]
                    && pair["b"]["backend"] == "candle:cpu")
    );
    assert!(desk.run("compare slow fsat").exits(2).err.contains("fast"));
}
