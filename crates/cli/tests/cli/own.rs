//! A user's own bug: from a file to a verdict, a range of releases and a script to send.

use std::fs;

use faultline_record::{Bisect, Line, Outcome, Turn, Verdict};

use crate::support::Desk;

#[test]
fn a_draft_runs_as_a_file_and_joins_once_it_is_ready() {
    let desk = Desk::new();
    desk.run("new my-bug").exits(0);
    assert!(
        desk.run("new my-bug").exits(2).err.contains("exists")
            && desk.run("run my-bug").exits(2).err.contains("draft")
    );
    let lines =
        desk.run("run scenarios/my-bug.toml --backend candle:cpu --dtype f32 --format json").exits(0).lines();
    assert!(
        lines.cells[0].verdict == Verdict::NotReproduced
            && lines.cells[0].its_per_sec.is_some()
            && lines.cases.len() == 2
    );
    assert!(!desk.run("list").out.contains("my-bug"));
    let file = desk.path("scenarios/my-bug.toml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("draft = true", "")).unwrap();
    assert!(desk.run("list").out.contains("my-bug"));
    fs::write(&file, "\n[triger]").unwrap();
    assert!(
        desk.run("run")
            .exits(2)
            .err
            .contains("my-bug.toml, line 2: there is no key `triger`; the nearest: trigger")
    );
}

#[test]
fn drafting_runs_nothing_of_the_report() {
    let desk = Desk::new();
    fs::write(desk.path("report.md"), "```\nimport os\nos.mkdir('ran')\n```\n").unwrap();
    desk.run("new theirs --from-issue report.md").exits(0);
    assert!(!desk.run("list").exits(0).out.contains("theirs") && !desk.path("ran").exists());
}

#[test]
fn a_report_that_only_prints_gets_its_verdict_with_no_edit() {
    let desk = Desk::new();
    // The squares of these overflow inside the norm, whose result f32 can hold.
    let report = |size| {
        format!(
            "The norm is wrong on the CPU\n```\n>>> x = torch.full((4,), {size})\n>>> x.norm()\ntensor(inf)\n```\n"
        )
    };
    for (name, size, is_bad) in [("bad", "1e30", true), ("healthy", "1e3", false)] {
        fs::write(desk.path("report.md"), report(size)).unwrap();
        let ran = desk.run(&format!("new {name} --from-issue report.md --run")).exits(0);
        assert!(ran.err.split_once("This is a stranger's code").unwrap().1.contains("x.norm()"), "{ran:?}");
        assert!(ran.out.contains(if is_bad { ": fails: " } else { ": passes" }), "{ran:?}");
        let text = fs::read_to_string(desk.path(&format!("scenarios/{name}.py"))).unwrap();
        assert_eq!(text.contains("# seen = { bad = [\"torch=="), is_bad, "{text}");
        let lines = desk.run(&format!("run scenarios/{name}.py --format json")).exits(0).lines();
        assert_eq!(lines.cells[0].verdict == Verdict::Reproduced, is_bad);
    }
}

#[test]
fn a_draft_knows_its_bug_by_the_reports_output_and_its_fix_by_a_refusal() {
    let desk = Desk::new();
    let (wraps, refused) = ("print(torch.tensor([1], dtype=torch.uint8) - 2)", "torch.ones(2).view(3)");
    let caught = |call| format!("try:\n    {call}\nexcept RuntimeError as error:\n    print(error)");
    let raised = "RuntimeError: shape '[3]' is invalid";
    let reports = [
        (wraps.into(), "tensor([255], dtype=torch.uint8)", Verdict::Reproduced),
        (wraps.into(), "tensor([0], dtype=torch.uint8)", Verdict::NotReproduced),
        (caught("torch.ones(-1)"), "RuntimeError: Trying to create tensor", Verdict::Reproduced),
        (caught("torch.ones(1)"), "RuntimeError: Trying to create tensor", Verdict::NotReproduced),
        (refused.into(), "Segmentation fault", Verdict::NotReproduced),
        (format!("{refused}.half()"), raised, Verdict::Reproduced),
    ];
    for (at, (code, output, _)) in reports.iter().enumerate() {
        desk.write("report.md", &format!("In float16\n```\n{code}\n```\n```\n{output}\n```\n"));
        desk.run(&format!("new report-{at} --from-issue report.md")).exits(0);
    }
    let files = String::from_iter((0..reports.len()).map(|at| format!("scenarios/report-{at}.py ")));
    let cells = desk.run(&format!("run {files}--backend torch:cpu --format json")).lines().cells;
    assert_eq!(Vec::from_iter(cells.iter().map(|cell| cell.verdict)), reports.map(|own| own.2), "{cells:?}");
}

#[test]
fn a_script_is_judged_by_how_it_ends() {
    let helper = "import faultline, torch\nx = torch.linspace(1, 2, 99, dtype=torch.float64)\n";
    let timed = format!(
        "{helper}for _ in range(3):\n    with faultline.lap():\n        faultline.sample()\nfaultline.compare('x', x.half(), x)"
    );
    let scripts = [
        (&*timed, Outcome::Pass, Verdict::NotReproduced, ""),
        (
            &format!("{helper}faultline.compare('x', 1.1 * x.half(), x)"),
            Outcome::Wrong,
            Verdict::Reproduced,
            "wrong values in `x`",
        ),
        (
            "print('{\"event\": \"finished\", \"failure\": null}')\nraise KeyError('k')",
            Outcome::Error,
            Verdict::Reproduced,
            "KeyError: 'k'",
        ),
        ("import os\nos._exit(3)", Outcome::Error, Verdict::Reproduced, "exit status 3"),
        (
            "import atexit, ctypes, os\natexit.register(os.abort)",
            if cfg!(unix) { Outcome::Crash } else { Outcome::Error },
            Verdict::Reproduced,
            "",
        ),
        ("raise SystemExit(77)", Outcome::Unsupported, Verdict::NotRun, "77"),
        ("import os\nos.typo()", Outcome::Error, Verdict::Inconclusive, "AttributeError"),
        ("import no_such_module", Outcome::Error, Verdict::Inconclusive, "ModuleNotFoundError"),
    ];
    let desk = Desk::new();
    let write = |(index, script): (usize, &(&str, _, _, _))| {
        fs::write(desk.path(&format!("s{index}.py")), script.0).map(|()| format!("s{index}.py")).unwrap()
    };
    let files: Vec<String> = scripts.iter().enumerate().map(write).collect();
    let lines =
        desk.run(&format!("run {} --backend torch:cpu --format json", files.join(" "))).exits(1).lines();
    for (((script, outcome, verdict, words), case), cell) in
        scripts.iter().zip(&lines.cases).zip(&lines.cells)
    {
        assert!(
            (case.outcome == *outcome || cfg!(windows))
                && cell.verdict == *verdict
                && case.detail.contains(words),
            "{script}: {case:?}"
        );
    }
    assert!(lines.cases.len() == scripts.len() && lines.cases[0].its_per_sec.is_some());
}

fn bisect(desk: &Desk, args: &str) -> Bisect {
    let line = Line::parse(desk.run(&format!("bisect {args} --format json")).exits(0).out.as_bytes());
    if let Ok(Some(Line::Bisect(found))) = line { *found } else { panic!("{line:?}") }
}

#[test]
#[cfg(target_os = "linux")]
fn bisect_finds_the_fix_and_not_the_other_error() {
    let desk = Desk::new();
    fs::write(
        desk.path("s.py"),
        "from accelerate.test_utils.testing import get_backend\nget_backend()[2]()\n",
    )
    .unwrap();
    let [declared, plain] = ["get-backend", "--script s.py"]
        .map(|subject| bisect(&desk, &format!("{subject} --package accelerate --from 0.24.0 --to 0.34.0")));
    for found in [&declared, &plain] {
        assert_eq!(
            found
                .transitions
                .iter()
                .map(|turn| (&*turn.before, &*turn.after, turn.change))
                .collect::<Vec<_>>(),
            [("0.31.0", "0.32.0", Turn::Fixed)]
        );
        assert!(
            found.unjudged.contains(&"0.24.0".into())
                && found
                    .spans
                    .iter()
                    .any(|span| span.versions[0] == "0.27.0" && span.detail.starts_with("TypeError"))
        );
    }
    assert!(declared.unjudged.contains(&"0.26.1".into()));
    assert!(plain.spans.iter().any(|span| span.fails == Some(true)
        && span.detail.starts_with("IndexError")
        && span.versions.contains(&"0.26.1".into())));
    assert!(
        desk.run("bisect get-backend --package accelerate --from 0.31.7").exits(2).err.contains("0.31.0")
    );
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn an_exported_script_needs_only_torch_and_tells_bad_from_good() {
    use faultline_envs::{Envs, Wheels};
    let desk = Desk::new();
    let old = Envs::new(faultline_envs::cache_folder(), |_| {})
        .torch(Wheels::Cpu, &["torch==2.0.1".parse().unwrap()])
        .unwrap();
    let status = |python: &std::path::Path, name: &str| {
        duct::cmd!(python, "-I", desk.path(name)).stdout_null().unchecked().run().unwrap().status.code()
    };
    desk.run("export half-precision-ops --dtype f32 --with torch==2.0.1").exits(0);
    let script = "half-precision-ops-repro.py";
    assert_eq!(
        [status(&old.executable, script), status(&crate::support::python(), script)],
        [Some(1), Some(0)]
    );
    let report = fs::read_to_string(desk.path("half-precision-ops-report.md")).unwrap();
    assert!(
        ["**reproduced**", "```python", "- torch: 2.0.1", "| baddbmm-out/stale-nan | trigger | nonfinite |"]
            .iter()
            .all(|words| report.contains(words)),
        "{report}"
    );
    // These exit with 1 if their script, run alone, disagrees with the verdict.
    for subject in [
        "second-model-oom/out-of-memory --dtype f32",
        "memory-creep/fixed --dtype f32",
        "half-precision-ops --dtype bf16",
        "get-backend --with accelerate==0.31.0",
    ] {
        desk.run(&format!("export {subject}")).exits(0);
    }
}
