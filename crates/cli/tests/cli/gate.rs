//! What ends an alert and what does not, and which runs count as runs of one thing.

use std::fs;

use serde_json::{Value, json};

use crate::forged::{BROKEN, FUTURE, Forged, NOT_CHECKED, objects, open_changes};
use crate::stored::SAMPLE;
use crate::support::{Desk, Ran};

/// The open changes, each as its kind and its claim, and the exit status.
fn told(desk: &Desk) -> (String, i32) {
    let (changes, status) = open_changes(desk);
    let words = |change: &Value| format!("{} {}", change["change"], change["claim"]).replace('"', "");
    (changes.iter().map(words).collect::<Vec<_>>().join(", "), status)
}

fn history(runs: &[Forged]) -> Desk {
    let desk = Desk::new();
    runs.iter().for_each(|run| run.save(&desk));
    desk
}

/// The mean of many ones is wrong in candle's bf16, and that of a few is right.
pub fn case_file(size: u32) -> String {
    format!(
        "backends = ['candle:cpu']\ndtypes = ['bf16']\ntrigger.steps = [{{ input = 'a', shape = [{size}], fill = 1.0 }}, \
        {{ op = 'mean', args = ['a'], dims = [0] }}, {{ read = 'out' }}]\n"
    )
}

#[test]
fn only_the_same_claim_passing_ends_a_failure() {
    let later = || Forged::at(2);
    for (next, left) in [
        (later().triggers("", "pass"), "unexpected a"),
        (later().with("profile", "full").triggers("pass", "pass"), "unexpected a"),
        (later().file("bbbbbbbb").triggers("pass", "pass"), "unexpected a"),
        (later().case("a", "trigger", "pass"), "unexpected a"),
        (Forged::at(FUTURE).triggers("pass", "pass"), "unexpected a"),
        (later().triggers("skipped", "pass"), "unexpected a, stopped a"),
        (later().triggers(NOT_CHECKED, "pass"), "unexpected a, stopped a"),
        (later().triggers(BROKEN, "pass"), "unexpected a, stopped a"),
        (later().case("a", "trigger", "pass").with("models", vec!["other"]).end(), "unexpected a, fixed a"),
        (later().triggers("pass", ""), "fixed a"),
        // It has been written down as known.
        (later().case("a", "trigger", "wrong").with("news", false).end(), ""),
    ] {
        let desk = history(&[Forged::at(1).triggers("wrong", "pass"), next.clone()]);
        assert_eq!(told(&desk), (left.into(), i32::from(!left.is_empty())), "{next:?}");
    }
}

#[test]
fn accepting_a_failure_covers_it_while_it_lasts_and_no_other() {
    let error = |hour, text: &str| Forged::at(hour).case("a", "trigger", "error").with("detail", text);
    for (first, next, left) in [
        (error(1, "KeyError at 0x1f"), error(2, "KeyError at 0x2e"), ""),
        (error(1, "KeyError"), error(2, "TypeError"), "unexpected a"),
        (error(1, "KeyError"), Forged::at(2).case("a", "trigger", "crash"), "unexpected a"),
        (error(1, "KeyError"), error(2, "KeyError").case("b", "trigger", "wrong"), "unexpected b"),
        (error(1, "KeyError"), error(2, "KeyError").case("a", "workaround", "wrong"), "unexpected a"),
        (error(FUTURE, "KeyError"), error(2, "KeyError"), "unexpected a"),
    ] {
        let desk = history(&[first.end()]);
        desk.run("check --accept all").exits(0);
        next.clone().end().save(&desk);
        assert_eq!(told(&desk), (left.into(), i32::from(!left.is_empty())), "{next:?}");
    }
}

#[test]
fn an_accepted_failure_alerts_again_when_it_comes_back() {
    let cure = |hour, did| Forged::at(hour).case("a", "trigger", "pass").case("a", "workaround", did);
    for between in [cure(2, "pass"), cure(2, "pass").end(), cure(2, "wrong").with("news", false).end()] {
        let desk = history(&[cure(1, "crash").end()]);
        desk.run("check --accept all").exits(0);
        [between, cure(3, "crash").end()].iter().for_each(|run| run.save(&desk));
        assert_eq!(told(&desk), ("unexpected a".into(), 1));
    }
}

#[test]
fn a_run_in_the_future_hides_nothing_then_or_once_its_time_has_come() {
    let pass = |hour| Forged::at(hour).triggers("pass", "");
    let desk = history(&[pass(1), pass(FUTURE), Forged::at(2).triggers("wrong", "")]);
    let report = desk.run("report --stale-after 1000000");
    assert!(report.out.contains("reproduced !") && report.err.contains("in the future"), "{report:?}");
    assert_eq!(told(&desk), ("broke a".into(), 1));

    fs::write(desk.path("bug.toml"), case_file(8)).unwrap();
    let run = objects(&desk.run("run bug.toml --machine m --format json").exits(0)).remove(0);
    assert!(run["ordered"].as_str().unwrap().starts_with("2134-"), "{run}");
    let ordered = Forged::at(2).with("ordered", "2020-01-01T09:00:00.001Z").triggers("wrong", "");
    assert_eq!(told(&history(&[pass(9), ordered])), ("broke a".into(), 1));
}

#[test]
fn a_new_judge_is_no_change_in_the_stack() {
    let known = |run: Forged| run.case("a", "trigger", "wrong").with("news", false).end();
    let (old, new) = (|| Forged::at(1).old(), || Forged::at(2));
    for (before, after, left, status) in [
        (known(old()), new().triggers("pass", ""), "judged-differently a", 0),
        (old().triggers("pass", ""), new().triggers(NOT_CHECKED, ""), "judged-differently a", 0),
        (old().triggers("pass", ""), new().triggers("wrong", ""), "judged-differently a", 1),
        (known(old()), new().with("fingerprint", json!({"os": "newer"})).triggers("pass", ""), "fixed a", 1),
    ] {
        let desk = history(&[before, after]);
        assert_eq!(told(&desk), (left.into(), status));
        assert_eq!(desk.run("check").out.contains("judged differently: s/a"), left != "fixed a");
    }
}

#[test]
fn the_ids_and_acceptances_of_the_first_release_still_hold() {
    let desk = Desk::new();
    fs::create_dir(desk.path("results")).unwrap();
    fs::write(desk.path("results/sample.jsonl"), SAMPLE).unwrap();
    assert_eq!(open_changes(&desk).0[0]["id"], "b34a4e8186");
    let line = "b34a4e8186 2026-12-25T14:50:11.888Z unexpected: attention-1024 on sample torch:cpu, bf16\n";
    fs::write(desk.path("results/accepted.txt"), line).unwrap();
    desk.run("check").exits(0);

    // It had one id for all the news of a cell.
    let cell = &faultline_program::digest(b"m\0s\0candle:cpu\0cpu\0f32\0")[..10];
    let desk =
        history(&[Forged::at(1).old().triggers("wrong", "wrong"), Forged::at(2).triggers("wrong", "wrong")]);
    assert_eq!(told(&desk), ("unexpected a, unexpected b".into(), 1));
    desk.run(&format!("check --accept {cell}")).exits(0);
    let desk =
        history(&[Forged::at(1).old().triggers("wrong", ""), Forged::at(2).old().triggers("wrong", "wrong")]);
    fs::write(desk.path("results/accepted.txt"), format!("{cell} 2020-01-01T01:00:00Z unexpected: s"))
        .unwrap();
    assert_eq!(told(&desk), ("unexpected b".into(), 1));
}

#[test]
fn an_old_history_goes_on_with_the_file_that_has_its_work() {
    let other =
        Forged::at(2).file("bbbbbbbb").case("a", "trigger", "pass").with("program_hash", "other").end();
    let desk =
        history(&[Forged::at(1).old().triggers("wrong", ""), other, Forged::at(3).triggers("wrong", "")]);
    let (changes, _) = open_changes(&desk);
    assert!(
        changes.len() == 1 && changes[0]["run"] == "run-1" && changes[0]["source"] == "file aaaaaa",
        "{changes:?}"
    );
}

#[test]
fn a_file_keeps_its_own_history_wherever_it_is_run_from() {
    let desk = Desk::new();
    for (folder, size) in [("project/a", 4096), ("project/b", 8)] {
        fs::create_dir_all(desk.path(folder)).unwrap();
        fs::write(desk.path(folder).join("bug.toml"), case_file(size)).unwrap();
    }
    let within = |folder: &str, args: &str| {
        Ran::from(desk.command(args).current_dir(desk.path(folder)).output().unwrap())
    };
    let recorded = within("project", "run a/bug.toml --format json").exits(1).out;
    assert!(!recorded.contains("bug.toml") && !recorded.contains("project"));
    within("project", "run b/bug.toml").exits(0);
    let (check, report) = (within("project", "check").exits(1).out, within("project", "report").out);
    assert!(check.contains("unexpected: bug/bug (file ") && !check.contains("fixed"), "{check}");
    assert!(report.starts_with("2 cells: 1 reproduced, 1 not-reproduced"), "{report}");

    fs::rename(desk.path("project"), desk.path("moved")).unwrap();
    fs::write(desk.path("moved/a/bug.toml"), case_file(16)).unwrap();
    within("moved/a", "run bug.toml --results ../results").exits(0);
    let check = within("moved", "check").exits(1).out;
    assert!(check.contains("fixed: bug/bug (file ") && !check.contains("unexpected"), "{check}");
}

#[test]
fn a_scripts_helpers_are_part_of_what_a_run_records() {
    let desk = Desk::new();
    fs::create_dir(desk.path("kit")).unwrap();
    let write = |name: &str, text: &str| fs::write(desk.path(name), text).unwrap();
    let source = || {
        let scenario = faultline_casefile::load(&desk.path("bug.py")).unwrap();
        let run = faultline_runner::Request::new(vec![scenario.into()], desk.path("results")).describe();
        run.sources.unwrap().remove("bug").unwrap()
    };
    [("bug.py", "import helper"), ("helper.py", "from kit.ops import f"), ("kit/ops.py", "f = 1")]
        .into_iter()
        .for_each(|(name, text)| write(name, text));
    let first = source();
    write("unused.py", "g = 1");
    assert_eq!(source(), first);
    write("kit/ops.py", "f = 2");
    assert!(source().file == first.file && source().helpers != first.helpers);
}

#[test]
fn an_interval_comes_from_runs_of_one_code_on_one_stack() {
    let timed = |run: Forged, hash: &str, rate: f64| {
        run.case("a", "trigger", "pass").with("its_per_sec", rate).with("program_hash", hash).end()
    };
    let device = json!([{"backend": "candle:cpu", "name": "cpu", "driver": "older"}]);
    for (field, value, hash) in [
        ("seed", json!(1), "edited"),
        ("sources", json!({"s": {"file": "aaaaaaaa", "helpers": "edited"}}), "work"),
        ("sources", json!({"s": {"file": "bbbbbbbb"}}), "work"),
        ("profile", json!("full"), "work"),
        ("version", json!("0.0.1"), "work"),
        ("judge", json!(1), "work"),
        ("fingerprint", json!({"env": {"OMP_NUM_THREADS": "1"}}), "work"),
        ("fingerprint", json!({"devices": device}), "work"),
    ] {
        let other = (1..4).map(|hour| timed(Forged::at(hour).with(field, value.clone()), hash, 10.0));
        let own = (4..7).map(|hour| timed(Forged::at(hour), "work", 96.0 + hour as f64));
        let desk = history(&other.chain(own).collect::<Vec<_>>());
        for (sides, runs) in [("previous latest", 1), ("m m", 3)] {
            let pairs = objects(&desk.run(&format!("compare {sides} --format json")).exits(0));
            let pair = pairs.iter().find(|pair| pair["b"]["run"] == "run-6").unwrap();
            let high = pair["its_ratio"]["high"].as_f64().unwrap();
            assert!(pair["b"]["runs"] == runs && high < 1.1, "{field} {value}: {pair}");
        }
    }
}
