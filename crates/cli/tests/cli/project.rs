//! A project of the user's own, in a real git repository.

use std::io::{BufRead, BufReader, Read, Write};

use faultline_record::{Aspect, Gate, GateVerdict, Line, Standing, Turn};

use crate::support::{Desk, Ran};

const APP: &str = "import time\n\nSPARE = b''\n\ndef double(x):\n    time.sleep(0.01)\n    return 2 * x\n";
const CHECK: &str = "import app\nimport faultline\n\nfor _ in range(4):\n    with faultline.lap():\n        assert app.double(2) == 4, 'not doubled'\n";
const PACKAGE: &str = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n\
    [project]\nname = 'app'\nversion = '1'\ndescription = 'An app'\n\
    [tool.faultline]\ntitle = 'An app'\nscenarios = 'checks'\ninstall = ['.']\npreload = ['json']\nslower = 50\nlarger = 30\n";

fn git(desk: &Desk, words: &str) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
    duct::cmd("git", identity.into_iter().chain(words.split(' '))).dir(desk.0.path()).read().unwrap()
}

fn commit(desk: &Desk) -> String {
    git(desk, "add .");
    git(desk, "commit --quiet --allow-empty --message=change");
    git(desk, "rev-parse HEAD")
}

/// With its first commit.
fn project() -> (Desk, String) {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("checks")).unwrap();
    [("app.py", APP), ("checks/double.py", CHECK), ("pyproject.toml", PACKAGE)]
        .into_iter()
        .for_each(|(name, text)| desk.write(name, text));
    git(&desk, "init --quiet");
    let first = commit(&desk);
    (desk, first)
}

fn gate(ran: &Ran) -> Gate {
    match serde_json::from_str(&ran.out) {
        Ok(Line::Gate(gate)) => *gate,
        _ => panic!("{ran:?}"),
    }
}

fn changes(gate: &Gate) -> Vec<(&str, Aspect, Standing)> {
    gate.changes.iter().map(|own| (&*own.scenario, own.what, own.standing)).collect()
}

#[test]
fn a_plain_run_has_its_checks_its_code_and_its_revision() {
    let (desk, first) = project();
    let run = |command: &mut std::process::Command| {
        let ran = Ran::from(command.output().unwrap()).exits(0);
        assert_eq!(Vec::from_iter(ran.lines().cells.iter().map(|own| &*own.scenario)), ["double"]);
        if let Ok(Line::Run(run)) = serde_json::from_str(ran.out.lines().next().unwrap()) {
            *run
        } else {
            panic!("{ran:?}")
        }
    };
    for _ in 0..2 {
        let own = run(desk.command("run --format json").current_dir(desk.path("checks")));
        assert_eq!(
            (own.project.as_deref(), own.revision.as_ref(), own.dirty),
            (Some("An app"), Some(&first), false)
        );
    }
    assert_eq!(git(&desk, "status --porcelain"), "?? results/");
    assert!(desk.run("new more").exits(0).out.starts_with("checks/more."));

    let (other, _) = project();
    other.write("pyproject.toml", "");
    assert_eq!(run(&mut other.command("run checks/ --with . --format json")).project, None);
    assert!(other.run("run checks --with nowhere").exits(2).err.contains("no such folder"));
}

#[test]
fn a_gate_tells_what_changed_and_leaves_the_checkout_alone() {
    let (desk, first) = project();
    let grown =
        APP.replace("0.01", "0.1").replace("b''", "b'x' * (400 << 20)") + "def half(x):\n    return x / 2\n";
    desk.write("app.py", &grown);
    desk.write("checks/half.py", "import app\nassert app.half(2) == 1\n");
    git(&desk, "add app.py");
    let state = || {
        (
            git(&desk, "--no-optional-locks status --porcelain --ignored"),
            git(&desk, "for-each-ref"),
            std::fs::read(desk.path(".git/index")).unwrap(),
        )
    };
    let before = state();
    // The working tree is on the path, as it is for anyone who has tried `PYTHONPATH=.`.
    let with_path =
        |args: &str| Ran::from(desk.command(args).env("PYTHONPATH", desk.0.path()).output().unwrap());
    let found = gate(&with_path("gate --base HEAD --format json").exits(1));
    use {Aspect::*, Standing::*};
    assert_eq!(
        changes(&found),
        [("double", Speed, Regressed), ("double", Memory, Regressed), ("half", Verdict, New)]
    );
    assert!(
        (&found.base, &found.head, found.dirty) == (&first, &first, true)
            && found.changes[0].ratio < Some(0.5)
    );
    assert!(state() == before);

    desk.write("app.py", &APP.replace("2 * x", "3 * x"));
    let text = desk.run("gate --base HEAD double --format markdown").exits(1).out;
    assert!(text.starts_with("## faultline: 1 regression") && text.contains("not doubled"), "{text}");
    assert_eq!(
        gate(&desk.run("gate --base HEAD --head HEAD --format json").exits(0)).verdict,
        GateVerdict::Passed
    );

    // Without `install`, both revisions would import the working tree.
    desk.write("pyproject.toml", &PACKAGE.replace("install = ['.']", ""));
    assert!(with_path("gate --base HEAD double").exits(3).out.contains("finds your working tree"));
}

#[test]
fn a_change_to_the_checks_hides_nothing() {
    let (desk, _) = project();
    desk.write("checks/spare.py", "import app\nassert not app.SPARE\n");
    commit(&desk);
    assert!(desk.run("run spare").exits(0).out.starts_with("1 cell: 1 passed."));
    std::fs::remove_file(desk.path("checks/spare.py")).unwrap();
    desk.write("app.py", &APP.replace("double", "twice").replace("2 * x", "3 * x"));
    desk.write("checks/double.py", &CHECK.replace("app.double", "app.twice"));
    desk.write("pyproject.toml", &PACKAGE.replace("slower = 50", "slower = 95"));
    let found = gate(&desk.run("gate --base HEAD --format json").exits(3));
    assert_eq!(changes(&found), [("double", Aspect::Verdict, Standing::Undecided)]);
    assert_eq!(
        found.notes,
        [
            "The check `spare` was removed, so it did not run.",
            "The limit `slower` was raised from 50% to 95%."
        ]
    );
    // A check that does not load is not taken for a built-in scenario of a like name.
    desk.write("checks/pool.toml", "[triger]");
    desk.run("run pool").exits(2);
}

#[test]
fn a_shallow_clone_is_told_how_to_fetch_the_base() {
    let ((origin, _), clone) = (project(), Desk::new());
    commit(&origin);
    let address = format!("file://{}", origin.0.path().display());
    duct::cmd!("git", "clone", "--quiet", "--depth=1", address, clone.0.path()).run().unwrap();
    assert!(clone.run("gate --base HEAD~1").exits(2).err.contains("git fetch --unshallow"));
    assert!(clone.run("gate --base origin/other").exits(2).err.contains("git fetch --depth=1 origin other"));
    assert!(origin.run("gate --base nowhere").exits(2).err.contains("no commit `nowhere`"));
}

#[test]
fn bisect_names_the_commit_and_skips_one_that_does_not_install() {
    let (desk, first) = project();
    let commits = Vec::from_iter((1..=4).map(|number| {
        desk.write(
            "pyproject.toml",
            &PACKAGE
                .replace("flit_core.buildapi", if number == 2 { "nothing" } else { "flit_core.buildapi" }),
        );
        desk.write("app.py", &APP.replace("2 * x", if number == 4 { "3 * x" } else { "2 * x" }));
        commit(&desk)
    }));
    let ran = desk.run(&format!("bisect double --commits {first}.. --format json")).exits(0);
    let Ok(Line::Bisect(found)) = serde_json::from_str(&ran.out) else { panic!("{ran:?}") };
    let [only] = &found.transitions[..] else { panic!("{found:?}") };
    assert_eq!((&only.before, &only.after, only.change), (&commits[2], &commits[3], Turn::Broke));
    assert_eq!(found.unjudged, [commits[1].clone()]);
    assert!(
        desk.run(&format!("bisect double --commits HEAD..{first}"))
            .exits(2)
            .err
            .contains("does not come before")
    );
}

#[test]
fn the_action_keeps_one_comment_and_bears_a_refusal() {
    let (desk, server) = (Desk::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}", server.local_addr().unwrap());
    let serving = std::thread::spawn(move || {
        let (mut comments, mut asked) = (Vec::new(), Vec::new());
        for (at, stream) in server.incoming().take(6).enumerate() {
            let mut reader = BufReader::new(stream.unwrap());
            let head =
                Vec::from_iter((&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
            let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            reader.read_exact(&mut body).unwrap();
            if let Ok(serde_json::Value::Object(sent)) = serde_json::from_slice(&body) {
                comments = vec![serde_json::json!({"id": 9, "user": {"type": "Bot"}, "body": sent["body"]})];
            }
            let (status, text) = (if at == 5 { 403 } else { 200 }, serde_json::json!(comments).to_string());
            write!(reader.get_mut(), "HTTP/1.0 {status} X\r\n\r\n{text}").unwrap();
            asked.push(head[0].split([' ', '?']).take(2).collect::<Vec<_>>().join(" "));
        }
        asked
    });
    desk.write("faultline.out", "## faultline: No regression\n");
    let comment = || {
        let step = duct::cmd!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/action"), "comment");
        let variables = [
            ("GITHUB_API_URL", &*address),
            ("GITHUB_REPOSITORY", "o/r"),
            ("PULL_REQUEST", "5"),
            ("TOKEN", "t"),
            ("no_proxy", "*"),
        ];
        let step = variables.iter().fold(step, |step, (name, value)| step.env(name, value));
        step.env("RUNNER_TEMP", desk.0.path())
            .env("ARGS", "gate --base HEAD^ --format markdown")
            .stderr_to_stdout()
            .read()
            .unwrap()
    };
    assert_eq!([comment(), comment()], ["", ""]);
    assert!(comment().contains("no comment was written"));
    let (list, update) = ("GET /repos/o/r/issues/5/comments", "PATCH /repos/o/r/issues/comments/9");
    assert_eq!(
        serving.join().unwrap(),
        [list, "POST /repos/o/r/issues/5/comments", list, update, list, update]
    );
}
