//! The site: what its pages say, and how they do in a browser.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use faultline_envs::{Envs, Wheels};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::forged::Forged;
use crate::stored::{HOSTILE, be_hostile, record, scale};
use crate::support::{Desk, Ran, python, python_folder};

const ASIDES: &str = include_str!("../../../record/tests/format-1-sweep-watch-pipeline.jsonl");
const NIGHTS: u32 = 20;

fn night(desk: &Desk, machine: &str, day: u32, change: impl Fn(&mut Value)) {
    let started = Timestamp::now() - SignedDuration::from_hours(24 * i64::from(NIGHTS - day) + 1);
    record(desk, machine, day, |line| {
        if line["kind"] == "run" {
            line["started"] = json!(started);
        }
        change(line);
    });
}

/// A run of these lines alone.
fn aside(desk: &Desk, machine: &str, id: &str, lines: &[Value]) {
    let run = json!({"kind": "run", "format": 1, "id": id, "started": Timestamp::now(), "machine": machine});
    let text = String::from_iter([&run].into_iter().chain(lines).map(|line| format!("{line}\n")));
    fs::create_dir_all(desk.path("results").join(machine)).unwrap();
    desk.write(&format!("results/{machine}/{id}.jsonl"), &text);
}

fn checkup(device: &str, f16: &str, why: &str) -> Value {
    json!({
        "kind": "checkup", "backend": "torch:xpu", "device": device, "driver": why, "packages": {"torch": "2.5.1"}, "seconds": 9,
        "dtypes": {"f32": {"grade": "ok"}, "f16": {"grade": f16, "reasons": [why]}},
    })
}

fn bench() -> Value {
    let cell = |backend: &str, dtype: &str, its: f64, fastest: bool| json!({"backend": backend, "dtype": dtype, "outcome": "pass", "its_per_sec": its, "interval": [its - 2.0, its + 2.0], "fastest": fastest});
    let wrong = json!({"backend": "wgpu:vulkan", "dtype": "f16", "outcome": "wrong", "detail": HOSTILE});
    let cells = [
        cell("candle:cpu", "f32", 10.0, false),
        cell("torch:cpu", "f32", 30.0, true),
        cell("torch:cpu", "f16", 20.0, false),
        cell("candle:cpu", "f16", 21.0, false),
        wrong,
    ];
    json!({"kind": "bench", "workload": "attention", "about": HOSTILE, "cells": cells})
}

/// Twenty nights of a machine that gets slower, one that falls silent and one whose every text is
/// hostile; with a sweep, a watched program, a bisect, a bench and shared checkups.
fn fleet() -> Desk {
    let desk = Desk::new();
    for day in 1..=NIGHTS {
        night(&desk, "busy", day, |line| scale(line, "its_per_sec", if day < 17 { 1.0 } else { 0.7 }, day));
    }
    (1..=5).for_each(|day| night(&desk, "quiet", day, |_| {}));
    night(&desk, "evil", 1, be_hostile);
    desk.write("results/asides.jsonl", ASIDES);
    let spans = [
        (json!(["0.26.1"]), false),
        (json!(["0.27.0", "0.29.0", "0.31.0"]), true),
        (json!(["0.32.0"]), false),
    ];
    let bisect = json!({
        "kind": "bisect", "scenario": "get-backend", "backend": "torch:cpu", "package": "accelerate",
        "transitions": [{"before": "0.31.0", "after": "0.32.0", "change": "fixed"}],
        "spans": spans.map(|(versions, fails)| json!({"versions": versions, "fails": fails})),
    });
    aside(&desk, "busy", "asides", &[bisect, bench()]);
    aside(&desk, "shared", "a", &[checkup("Arc A750", "broken", "softmax is wrong")]);
    aside(&desk, "shared", "b", &[checkup("Arc A750", "ok", "softmax is wrong")]);
    aside(&desk, "shared", "c", &[checkup(HOSTILE, "broken", HOSTILE)]);
    let said = desk.run("site --out site").exits(0).err;
    assert!(!said.contains(".jsonl"), "{said}");
    desk
}

/// What a reader sees of a page, on one line.
pub fn text(desk: &Desk, page: &str) -> String {
    let html = fs::read_to_string(desk.path("site").join(page)).unwrap_or_else(|_| panic!("no {page}"));
    let parts = html.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    let words = Vec::from_iter(parts.flat_map(str::split_whitespace)).join(" ");
    words.replace("&#x27;", "'").replace("&#x2f;", "/").replace(" .", ".").replace(" :", ":")
}

#[track_caller]
fn assert_says(desk: &Desk, page: &str, parts: &[&str]) {
    let whole = text(desk, page);
    let mut rest = &*whole;
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no `{part}` in its place in {page}: {whole:.6000}"))
            .1;
    }
}

fn pages(desk: &Desk) -> BTreeMap<String, String> {
    let names =
        fs::read_dir(desk.path("site")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let read = |name: String| (name.clone(), fs::read_to_string(desk.path("site").join(name)).unwrap());
    names.filter(|name| name.ends_with(".html") || name.ends_with(".xml")).map(read).collect()
}

fn assert_sound(desk: &Desk) {
    let pages = pages(desk);
    for (name, page) in &pages {
        let own_scripts = usize::from(name.ends_with(".html"));
        assert_eq!(page.matches("<script").count(), own_scripts, "{name}");
        assert!(!page.contains('\u{1b}') && !page.contains("src=\"http"), "{name}");
        let links = ["href=\"", "src=\""].into_iter().flat_map(|attribute| page.split(attribute).skip(1));
        let links = links.map(|rest| rest.split('"').next().unwrap().replace("&#x2f;", "/"));
        for link in links.filter(|link| !link.starts_with("https:") && !link.starts_with("data:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let file = if file.is_empty() { name } else { file.split('?').next().unwrap() };
            assert!(desk.path("site").join(file).is_file(), "{link} in {name}");
            assert!(
                anchor.is_empty() || pages[file].contains(&format!("id=\"{anchor}\"")),
                "{link} in {name}"
            );
        }
    }
}

#[test]
fn the_pages_answer_each_reader_and_link_only_to_each_other() {
    let desk = fleet();
    assert_sound(&desk);
    let says = |page, parts: &[&str]| assert_says(&desk, page, parts);
    says(
        "index.html",
        &["What is new", "Slower", "Needs a look", "gone silent", "quiet Last ran 15 days ago Silent"],
    );
    says(
        "news.html",
        &["gone silent", "quiet last ran 15 days ago", "Slower", "(-30%)", "faultline check --accept "],
    );
    says("machine-quiet.html", &["Silent", "Not seen (stale)"]);
    // A pass on a CPU is no fix of a bug of Apple's GPUs.
    says(
        "scenario-half-precision-ops.html",
        &[
            "Never tried where it was reported: Apple silicon",
            "github.com/",
            "Not seen",
            "does not mean that it is fixed",
            "Which releases have it",
            "Said to have it Not measured",
            ".contiguous()",
            "Cost to the tested work",
            "faultline run half-precision-ops --backend torch:mps",
            "standalone Python script",
            "The evidence",
            "has not come back",
            "Speed (it/s)",
            "-30%",
            "A lasting change",
        ],
    );
    assert!(!text(&desk, "scenario-half-precision-ops.html").contains("Fixed"));
    says(
        "scenario-get-backend.html",
        &[
            "Fixed by accelerate 0.32.0.",
            "'int' object is not callable",
            "0.26.1 Not seen",
            "Has the bug Measured on 0.27.0, 0.29.0, 0.31.0",
            "Fixed Measured on 0.32.0",
        ],
    );
    says("scenario-masked-attention-nan.html", &["Fixed by torch 2.4.1", "--with torch==2.3.1"]);
    says(
        "scenario-second-model-oom.html",
        &[
            "torch.mps.empty_cache()",
            "It cures the failure on AMD EPYC",
            "Time (seconds)",
            "Memory (MiB)",
            "The test's limit",
        ],
    );
    let device = pages(&desk).into_keys().find(|name| name.starts_with("device-arc-a750")).unwrap();
    says(
        &device,
        &[
            "Trust f32. Avoid f16. Not checked: bf16.",
            "self-reported, 2 files",
            "softmax is wrong",
            "1 other file",
            "such a device",
            "Never tried Half-precision attention",
            "other models",
            "B70",
        ],
    );
    says(
        "comparisons.html",
        &[
            "torch:cpu is the fastest, at 3.00 times",
            "95% interval 28.0 to 32.0",
            "No clear winner",
            "wgpu:vulkan Wrong values",
        ],
    );
    assert_eq!(text(&desk, "comparisons.html").matches("Fastest").count(), 1);
    says("backends.html", &["times the speed of the slowest"]);
    // The sample's two bands, each with right rows on either side.
    let page = &pages(&desk)["scenario-attention-1024.html"];
    let shades = page.split("<rect class=\"").skip(1).take(5).map(|rest| rest.starts_with("right"));
    assert_eq!(Vec::from_iter(shades), [true, false, true, false, true]);
    // The address that the last release gave this result.
    assert!(
        page.contains("id=\"cell-1f17c3ec\"")
            && desk.path("site/badges/scenario-attention-1024.svg").is_file()
    );

    // Without a run there are no values to hold this one to, so a script could only pass.
    says(
        "scenario-mm-into-its-factor.html",
        &["no standalone script", "faultline export mm-into-its-factor"],
    );
    // A script from the site fails on the release that has the bug, and passes on the newest.
    let old = Envs::new(faultline_envs::cache_folder(), |_| {})
        .torch(Wheels::Cpu, &["torch==2.0.1".parse().unwrap()]);
    for (python, status) in [(old.unwrap().executable, 1), (python(), 0)] {
        let script = desk.path("site/scripts/f16-mean-overflows-repro.py");
        Ran::from(Command::new(python).arg(script).output().unwrap()).exits(status);
    }
}

#[test]
fn a_pass_is_a_fix_only_on_a_later_release_of_the_same_kind_of_device() {
    let run = |hour, machine: &str, did, release: &str| {
        let run = Forged::at(hour)
            .with("machine", machine)
            .case("a", "trigger", did)
            .with("packages", json!({"candle": release}));
        run.case("b", "trigger", "pass")
            .end()
            .with("kinship", if machine == "m" { "original" } else { "analogue" })
    };
    let mut elsewhere = run(2, "n", "pass", "0.10");
    elsewhere.0[1..].iter_mut().for_each(|line| line["backend"] = "candle:cuda".into());
    for (later, answer) in [
        (run(2, "m", "pass", "0.10"), "Fixed by candle 0.10."),
        (
            run(2, "m", "pass", "0.9"),
            "Confirmed earlier with candle 0.9. The latest result is \u{201c}Not seen\u{201d}",
        ),
        (run(2, "m", "pass", "0.8"), "Confirmed earlier with candle 0.9."),
        (elsewhere, "Confirmed in f32 on cpu (candle:cpu)."),
    ] {
        let desk = Desk::new();
        [run(1, "m", "wrong", "0.9"), later].iter().for_each(|run| run.save(&desk));
        desk.run("site --out site").exits(0);
        assert_says(&desk, "scenario-s.html", &[answer]);
        assert_eq!(text(&desk, "scenario-s.html").contains("Fixed"), answer.starts_with("Fixed"), "{answer}");
    }
}

#[test]
fn a_projects_site_has_its_title_and_speaks_of_checks() {
    let desk = Desk::new();
    let run = |hour| {
        Forged::at(hour)
            .with("project", "Acme <Studio>")
            .with("revision", "0123456789abcdef")
            .with("dirty", true)
    };
    run(1).triggers("pass", "pass").save(&desk);
    desk.run("site --out site --stale-after 1000000").exits(0);
    assert_says(&desk, "badges/scenario-s.svg", &["passes in 1 of 1"]);
    run(2).triggers("wrong", "pass").save(&desk);
    desk.run("site --out site --stale-after 1000000").exits(0);
    assert_sound(&desk);
    assert_says(
        &desk,
        "index.html",
        &[
            "Acme &lt;Studio&gt;",
            "Broke",
            "From \u{201c}Passes\u{201d} to \u{201c}Fails\u{201d}",
            "Checks",
            "Fails on cpu",
        ],
    );
    assert_says(&desk, "scenario-s.html", &["Fails on cpu", "revision 0123456789ab, with changes"]);
    for page in pages(&desk).keys() {
        let text = text(&desk, page).to_lowercase();
        assert!(
            ["bug", "reproduc", "not seen", "never tried"].iter().all(|word| !text.contains(word)),
            "{page}: {text}"
        );
    }
}

#[test]
#[ignore = "needs Chromium and npm; .ci/run includes it"]
fn the_site_works_in_a_browser() {
    let (desk, folder) = (fleet(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("browser"));
    fs::create_dir_all(&folder).unwrap();
    for file in
        fs::read_dir(python_folder("../browser")).unwrap().flatten().filter(|file| file.path().is_file())
    {
        fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    let browser =
        ["google-chrome", "chromium"].into_iter().find_map(|name| which::which(name).ok()).expect("Chromium");
    for command in [
        duct::cmd!("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"),
        duct::cmd!("node", "site.test.mjs"),
    ] {
        let command = command.dir(&folder).env("SITE", desk.path("site")).env("BROWSER", &browser);
        let ran = command.stderr_to_stdout().stdout_capture().unchecked().run().expect("Node.js, with npm");
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
    }
}
