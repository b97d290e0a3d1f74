use std::fs;

use faultline_casefile::{discover, load, parse};
use faultline_program::{DType, Step};
use faultline_record::{Backend, Role};
use faultline_scenario::{Scenario, Work};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const FILE: &str = r#"summary = "café"
dtypes = ["f16"]
symptom = "wrong"
vars = { n = 8 }

[trigger]
steps = [
  { input = "x", shape = [2, "$n"], fill = "uniform" },
  { op = "layer_norm", args = ["x"], eps = 1e-6 },
]

[[control]]
vars = { n = 9 }

[[expect]]
outcome = "fail"
backend = "torch:cpu"
with = "torch<2.1"
"#;

fn essence(scenario: &Scenario) -> (String, Vec<DType>, Vec<String>) {
    let hashes =
        scenario.all_claims().iter().flat_map(|claim| claim.cases().map(|(_, case)| case.hash())).collect();
    (scenario.summary.clone(), scenario.dtypes.clone(), hashes)
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let shouted = ["dtypes", "trigger", "steps", "uniform", "wrong", "torch:cpu", "shape"]
        .iter()
        .fold(FILE.replace("layer_norm", "Layer-Norm"), |text, word| {
            text.replace(word, &word.to_uppercase())
        });
    let mut forms: Vec<Vec<u8>> = ["fp16", "float16", "half", "F16", "torch.float16"]
        .map(|name| FILE.replace("f16", name).into())
        .into();
    forms.extend(
        [
            format!("\u{feff}{FILE}"),
            FILE.replace('\n', "\r\n"),
            FILE.replace('\n', "\r"),
            FILE.trim_end().into(),
            shouted,
        ]
        .map(String::into_bytes),
    );
    forms.push(format!("\u{feff}{FILE}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    forms.push(FILE.chars().map(|c| c as u8).collect());
    for (index, form) in forms.iter().enumerate() {
        let path = folder.path().join("My Bug.TOML");
        fs::write(&path, form).unwrap();
        let scenario = load(&path).unwrap_or_else(|error| panic!("form {index}: {error}"));
        assert_eq!(
            (&*scenario.name, essence(&scenario)),
            ("my-bug", essence(&parse("a.toml", FILE).unwrap())),
            "form {index}"
        );
    }
}

#[test]
fn the_last_op_is_timed_and_its_result_read() {
    let claim = parse("a.toml", FILE).unwrap().all_claims().remove(0);
    let Work::Program(program) = &claim.trigger.work else { panic!("steps") };
    assert!(
        matches!(&program.steps[..], [Step::Input(_), Step::Bench { .. }, Step::Read { name }] if name == "out")
    );
    assert_eq!(claim.cases().map(|(role, _)| role).collect::<Vec<_>>(), [Role::Control, Role::Trigger]);
}

#[test]
fn an_error_has_its_line_its_cause_and_the_nearest_name() {
    let nest = |depth, times| {
        (0..depth).fold("{ sync = true }".to_owned(), |inner, _| {
            format!("{{ repeat = {times}, steps = [{inner}] }}")
        }) + ",\n]\n\n[[control"
    };
    for (from, to, line, words) in [
        ("layer_norm", "layer_nrom", 9, "no op `layer_nrom`; the nearest: layer_norm"),
        (" eps", " esp", 9, "the nearest: eps"),
        ("1e-6", "\"small\"", 9, "`eps` cannot be that"),
        ("[\"x\"]", "[\"xx\"]", 9, "no tensor `xx`; the nearest: x"),
        ("[\"x\"]", "[\"x\", \"x\"]", 9, "cannot take the shapes"),
        ("{ input", "{ inptu", 8, "the nearest: input"),
        ("uniform", "unifrom", 8, "the nearest: uniform"),
        ("$n", "$m", 8, "no variable `m`"),
        ("[2, ", "[-2, ", 8, "a whole number"),
        ("[2, ", "[4_000_000_000, ", 8, "limit of 2^32"),
        ("f16", "f61", 2, "the nearest: f16"),
        ("\"wrong\"", "wrong", 3, "not valid TOML"),
        ("uniform", "empty", 7, "has no right value"),
        ("torch<2.1", "troch<2.1", 18, "the nearest: torch"),
        ("torch<2.1", "2.1", 18, "a package and its range"),
        ("vars = { n = 9 }", "symptom = \"wrong\"", 13, "move it above"),
        ("symptom", "sympton", 3, "the nearest: symptom"),
        ("n = 9", "m = 9", 13, "no variable `m`"),
        ("torch:cpu", "torch:cup", 17, "torch:cpu"),
        ("<2.1", "<two", 18, "not a range of versions"),
        ("]\n\n[[control", &nest(5, 1), 10, "nested past the limit of 4"),
        ("]\n\n[[control", &nest(2, 101), 10, "limit of 10000 repeats"),
        ("]\n\n[[control", &("{ sync = true },".repeat(1000) + "]\n\n[[control"), 10, "limit of 1000 steps"),
        ("vars = { n = 8 }", &format!("vars = {}", "[".repeat(100_000)), 4, "not valid TOML"),
    ] {
        let error = parse("a.toml", &FILE.replacen(from, to, 1)).unwrap_err();
        assert!(error.line == Some(line) && error.why.contains(words), "{words}: {error}");
    }
}

#[test]
fn a_script_has_its_settings_in_a_header() {
    let plain = parse("a.py", "import os, accelerate.utils\nimport left_pad\n").unwrap();
    assert_eq!(
        (&plain.packages[..], plain.runs_on.backends(), plain.dtypes.len()),
        (&["accelerate".to_owned()][..], &[Backend::TorchCpu][..], 0)
    );
    let header = "#!/usr/bin/env python\n# /// faultline\n# signature = \"TypeError\"\n# dtypes = [\"half\"]\n# ///\nfaultline.device()\n";
    let described = parse("a.py", header).unwrap();
    assert!(
        described.dtypes == [DType::F16]
            && described.runs_on.has_backend(Backend::TorchMps)
            && !described.all_claims()[0].symptoms.is_empty()
    );
    assert_eq!(parse("a.py", &header.replace("/// f", "///f")).unwrap_err().line, Some(2));
    assert!(
        parse("a.py", "def test_it():\n    assert False\n")
            .unwrap_err()
            .why
            .contains("nothing calls `test_it`")
    );
    assert_eq!(parse("a.py", &header.replace("dtypes", "dtype")).unwrap_err().line, Some(4));
    assert_eq!(parse("a.py", &header.replace("# ///\n", "")).unwrap_err().line, Some(2));
}

#[test]
fn a_folder_gives_each_scenario_once() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("a.toml", "trigger.script = \"part.py\""),
        ("part.py", "x"),
        ("more/b.py", "x"),
        ("_shared.py", "x"),
        ("crate/Cargo.toml", ""),
        ("crate/c.py", "x"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    assert_eq!(
        discover(folder.path()).into_iter().map(|(_, scenario)| scenario.unwrap().name).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn the_manual_lists_every_op_and_its_examples_load() {
    let manual = include_str!("../../../docs/case-files.md").replace("\r\n", "\n");
    assert_eq!(
        faultline_program::Op::all()
            .iter()
            .map(|op| op.name())
            .find(|name| !manual.contains(&format!("`{name}`"))),
        None
    );
    for (language, file) in [("toml", "a.toml"), ("python", "a.py")] {
        let example = manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
        parse(file, example).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_edit_of_a_file_panics(at in 0..FILE.len(), cut in 0..6_usize, piece in r#"[0-9]{0,12}|["\[\]{}=,$.\n-]{0,3}|nan|inf"#) {
        let mut bytes = FILE.as_bytes().to_vec();
        bytes.splice(at..FILE.len().min(at + cut), piece.bytes());
        let text = String::from_utf8_lossy(&bytes);
        if let Err(error) = parse("a.toml", &text) {
            prop_assert!(error.line.is_some_and(|line| line <= text.lines().count() + 1), "{error}");
        }
    }
}

#[test]
fn the_hash_of_a_call_covers_all_that_it_computes_and_not_its_line() {
    let hash = |before: &str, number: &str| {
        let steps =
            format!("[{{ input = 'x', shape = [2] }}, {{ call = 'torch.add', args = ['x', {number}] }}]");
        let scenario =
            faultline_casefile::parse("add.toml", &format!("[trigger]\n{before}steps = {steps}")).unwrap();
        scenario.all_claims()[0].trigger.hash()
    };
    let numbers = ["1", "1.0", "nan", "inf", "-inf"].map(|number| hash("", number));
    let compiled = ["true", "'aot_eager'"].map(|compiler| hash(&format!("compile = {compiler}\n"), "1"));
    assert_eq!(std::collections::HashSet::<_>::from_iter(numbers.iter().chain(&compiled)).len(), 7);
    assert_eq!(hash("compile = false\n\n", "1"), numbers[0]);
}
