//! Seeded damage to each kind of text that faultline parses. Nothing may panic or hang.
//! `PROPTEST_CASES=100000 cargo xtask test fuzz` goes further.

use faultline_report::changes::{Accepted, Findings};
use faultline_report::formats::{asides, csv, json, junit, markdown, table};
use faultline_report::history::History;
use faultline_report::site::Site;
use proptest::prelude::*;
use proptest::sample::{Index, select};

const TOKENS: [&str; 24] = [
    "",
    "0",
    "-1",
    "18446744073709551615",
    "4294967296",
    "1e308",
    "1e-320",
    "null",
    "nan",
    "inf",
    "[]",
    "{}",
    "[0]",
    "true",
    "\"\"",
    "\"",
    "\n",
    "\r",
    "\0",
    "é",
    "\u{feff}",
    "```",
    "$x",
    "[[0, 1], [2]]",
];

/// One of `samples` with a few of its words replaced, doubled or cut.
fn damaged(samples: Vec<String>) -> impl Strategy<Value = String> {
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), select(&TOKENS[..]), 0..8_u8), 1..5);
    (select(samples), edits).prop_map(|(text, edits)| {
        let is_word = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let characters: Vec<char> = text.chars().collect();
        let mut pieces: Vec<String> =
            characters.chunk_by(|a, b| is_word(*a) && is_word(*b)).map(String::from_iter).collect();
        for (at, other, token, how) in edits {
            let numbers: Vec<usize> =
                (0..pieces.len()).filter(|&at| pieces[at].parse::<f64>().is_ok()).collect();
            let place =
                if how < 4 && !numbers.is_empty() { *at.get(&numbers) } else { at.index(pieces.len()) };
            match how {
                6 => pieces[place] = other.get(&pieces).clone(),
                7 => pieces.truncate(place + 1),
                _ => pieces[place] = token.into(),
            }
        }
        pieces.concat()
    })
}

fn files(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => files(path.to_str().unwrap()),
        false => Vec::from_iter(std::fs::read_to_string(path)),
    };
    let mut texts: Vec<String> = entries.flat_map(|entry| read(entry.unwrap().path())).collect();
    texts.sort();
    texts
}

fn results() -> Vec<String> {
    let mut samples = files("../record/tests");
    samples.retain(|text| text.starts_with("{\"kind\""));
    // Short ones too, in which the damage meets every kind of line.
    let pairs = samples.iter().flat_map(|text| {
        text.lines().skip(1).map(|line| format!("{}\n{line}\n", text.lines().next().unwrap()))
    });
    [pairs.collect(), samples.clone(), samples].concat()
}

const EVENTS: [&str; 4] = [
    r#"{"event":"lap","label":"op","warm_up":false,"calls":4,"wall_ns":2000,"cpu_ns":10}"#,
    r#"{"event":"sample","mark":"iteration","gauge":{"now":{"live_tensors":8},"peak":{"framework_reserved":9}}}"#,
    r#"{"event":"finished","failure":{"kind":"oom","message":"full"}}"#,
    "0 f16 1 2\nabcd1 f32\nabcdnull\n{\"kind\":\"error\",\"message\":\"no\"}\n",
];

const ISSUE: &str = "conv2d gives NaN on MPS #12\n\n### Describe the bug\nIn float16:\n```python\nimport torch\nx = torch.ones(2, device=\"mps\")\n```\n\
    Traceback (most recent call last):\n  File \"a.py\", line 2\nRuntimeError: MPS backend out of memory\n\nPyTorch version: 2.0.1\ndiffusers==0.31.0\n";

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_case_file_loads_as_valid_programs_or_is_refused(text in damaged([files("../../scenarios/corpus/cases"), files("../../scenarios/corpus/swept")].concat())) {
        let name = if text.contains("import ") { "case.py" } else { "case.toml" };
        match faultline_casefile::parse(name, &text) {
            Ok(scenario) => {
                for claim in scenario.all_claims() {
                    if let faultline_scenario::Work::Program(program) = &claim.trigger.work {
                        prop_assert!(program.lower().is_ok());
                        if program.is_portable() && faultline_oracle::bytes_needed(program) < 1 << 20 {
                            faultline_oracle::expect(program, &program.streams(0));
                        }
                    }
                }
            }
            Err(error) => prop_assert!(error.to_string().starts_with(name)),
        }
    }

    #[test]
    fn damaged_results_still_give_every_report(text in damaged(results())) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("run.jsonl"), text).unwrap();
        let mut history = History::load(folder.path());
        let (matrix, findings) = (history.latest(jiff::Timestamp::MIN), Findings::of(&history, &Accepted::default()));
        let _ = [table::render(&matrix, true), markdown::render(&matrix), csv::render(&matrix), junit::render(&matrix), asides::render(&history, false)];
        prop_assert!(json::render(&matrix).lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
        prop_assert!(Site::new(&history, &matrix, &findings).files().contains_key("index.html"));
    }

    #[test]
    fn a_workers_words_are_events_or_nothing(text in damaged(EVENTS.map(String::from).into())) {
        if let Ok(faultline_protocol::Event::Lap(lap)) = serde_json::from_str(&text) {
            let timings = faultline_judge::timings(&[lap.clone(), lap]);
            prop_assert!(timings[0].its_per_sec.is_none_or(f64::is_finite));
        }
        for (_, tensor) in faultline_protocol::answers::parse(text.as_bytes()).into_iter().flatten().flatten() {
            prop_assert_eq!(tensor.values().count(), tensor.shape.iter().product::<usize>());
        }
    }

    #[test]
    fn any_issue_text_gives_a_draft_that_loads(text in damaged(vec![ISSUE.into()])) {
        let draft = faultline_draft::draft(&faultline_draft::Issue::from_saved(&text));
        let loaded = faultline_casefile::parse(&format!("draft.{}", draft.extension), &draft.text);
        prop_assert!(loaded.is_ok(), "{:?}", loaded.err());
    }
}
