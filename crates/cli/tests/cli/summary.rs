//! A run's answer on one screen, and the three answers in every format.

use std::fs;

use faultline_record::{Backend, Outcome, Role, Verdict};
use faultline_report::Matrix;
use faultline_report::formats::summary;
use faultline_report::history::History;
use serde_json::json;

use crate::forged::{BROKEN, Forged, NOT_CHECKED};
use crate::gate::case_file;
use crate::support::Desk;

const FIRST: [&str; 5] =
    ["second-model-oom", "attention-1024", "half-precision-ops", "memory-creep", "get-backend"];

fn committed() -> Matrix {
    History::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../../results").as_ref()).latest(jiff::Timestamp::MIN)
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its place:\n{text}")).1;
    }
}

#[test]
fn a_whole_run_fits_a_screen_however_many_backends_and_news_it_has() {
    let real = committed();
    // One run is of one machine, however many have results in the repository.
    let on_any_cpu = || real.rows.iter().filter(|row| row.cell.backend == Backend::TorchCpu);
    let machine = &on_any_cpu().max_by_key(|row| row.run.started).unwrap().run.machine;
    let on_cpu = || on_any_cpu().filter(|row| row.run.machine == *machine);
    for (count, with_news) in [(1, false), (6, false), (6, true), (12, true)] {
        let mut rows = Vec::new();
        for (&backend, row) in
            Backend::ALL[..count].iter().flat_map(|backend| on_cpu().map(move |row| (backend, row)))
        {
            let mut row = row.clone();
            (row.cell.backend, row.cell.news) = (backend, with_news);
            for case in row.cases.iter_mut().filter(|case| with_news && case.role == Role::Trigger) {
                (case.news, case.outcome, case.detail) = (true, Outcome::Error, "a long message ".repeat(90));
            }
            for claim in row.cell.claims.iter_mut().filter(|claim| claim.verdict == Verdict::NotRun) {
                claim.reason = format!("{backend} lacks {}", row.cell.scenario);
            }
            rows.push(row);
        }
        let text = summary::render(&Matrix::new(rows), &FIRST, "the command");
        assert!(text.lines().count() <= summary::MOST_LINES, "{text}");
        let news = if with_news { "\nNews\n" } else { "Nothing unexpected" };
        let figures = FIRST.map(|name| format!("\n{name} "));
        let rest = ["Known bugs that reproduce: ", "Not checked: ", "the command"];
        assert_in_order(&text, &[&[news][..], &figures.each_ref().map(String::as_str), &rest].concat());
        let timed = |backend: &Backend| {
            text.lines()
                .filter(|line| line.starts_with(&format!("  {backend} ")) && line.contains("MiB"))
                .count()
        };
        assert!(count > 6 || Backend::ALL[..count].iter().all(|backend| timed(backend) == 5), "{text}");
    }
}

#[test]
fn a_long_answer_is_short_unless_its_details_are_asked_for() {
    let desk = Desk::new();
    let files: Vec<String> = (0..24).map(|index| format!("bug{index}.toml")).collect();
    files.iter().for_each(|file| fs::write(desk.path(file), case_file(4096)).unwrap());
    let ran = desk.run(&format!("run {}", files.join(" "))).exits(1);
    assert!(
        ran.out.lines().count() + ran.err.lines().count() <= 80 && ran.out.contains("\nNews\n"),
        "{ran:?}"
    );
    let details = desk.run(ran.out.rsplit_once(": faultline ").unwrap().1).exits(0).out;
    assert!(details.matches("NEWS: ").count() == 24 && details.contains("\nCases\n"), "{details}");
}

#[test]
fn what_was_not_checked_marginal_or_covered_is_seen_in_every_format() {
    let desk = Desk::new();
    let coverage = json!({"values": 90, "unchecked_values": {"the reference overflows": 10}});
    let runs = [
        Forged::at(1).case("a", "trigger", NOT_CHECKED).with("detail", "no finite baseline"),
        Forged::at(2).case("a", "trigger", "pass").with("marginal", true).with("coverage", coverage),
        Forged::at(3).case("a", "trigger", BROKEN).with("detail", "no module named kit"),
    ];
    for (index, run) in runs.into_iter().enumerate() {
        let mut run = run.case("b", "trigger", "pass").end();
        run.0[1..].iter_mut().for_each(|line| line["scenario"] = format!("s{index}").into());
        run.save(&desk);
    }
    let run = |args: &str| desk.run(&format!("{args} --stale-after 1000000")).exits(0).out;
    run("site --out site");
    let site = ["s0", "s1"].map(|name| crate::site::text(&desk, &format!("scenario-{name}.html"))).concat();
    let covered = "right in 90 values; not checked: 10 values (the reference overflows)";
    assert_in_order(&site, &["Not checked a: no finite baseline", "Not seen, near the limit", covered]);
    for text in [run("report"), run("report --details"), run("report --format md")] {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_in_order(
            &text,
            &["a is not checked: no finite baseline", "a is not-reproduced (marginal)", covered],
        );
    }
    assert_in_order(&run("compare m m"), &["not checked", "(marginal)"]);
    assert_in_order(&run("report s0 --format junit"), &["<skipped message=\"not checked"]);
    let short =
        summary::render(&History::load(&desk.path("results")).latest(jiff::Timestamp::MIN), &FIRST, "");
    let reasons = ["no module named kit", "no finite baseline", "the reference overflows"];
    assert_in_order(
        &short,
        &[&["1 not checked", "passed?", "right in 90 values", "Marginal"][..], &reasons].concat(),
    );
}
