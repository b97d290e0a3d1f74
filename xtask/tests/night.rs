//! A night, rehearsed with the commands that the workflow has.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

const WORKFLOW: &str = include_str!("../../.github/workflows/nightly.yml");
const XTASK: &str = env!("CARGO_BIN_EXE_xtask");

/// The `run:` lines of a job, as xtask's arguments.
fn commands(job: &str) -> Vec<&'static str> {
    let lines = WORKFLOW
        .lines()
        .skip_while(|line| *line != format!("  {job}:"))
        .skip(1)
        .take_while(|line| line.is_empty() || line.starts_with("   "));
    lines
        .filter_map(|line| line.trim().trim_start_matches("- ").strip_prefix("run: "))
        .map(|line| line.strip_prefix("cargo xtask ").expect("no logic in YAML"))
        .collect()
}

fn xtask(folder: &Path, args: &str, variables: &[(&str, &str)]) -> String {
    let command = duct::cmd(XTASK, args.split(' '))
        .dir(folder)
        .env("FAULTLINE_PROGRAM", Path::new(XTASK).with_file_name("faultline"));
    let command = command.env("FAULTLINE_NIGHT_FLAGS", "half-precision-ops/baddbmm-out half-precision-ops/permute-add narrow-sums/sum get-backend/batch-size");
    let command = command
        .env("FAULTLINE_SWEEP_SECONDS", "6")
        .env_remove("GITHUB_OUTPUT")
        .env_remove("GITHUB_STEP_SUMMARY");
    variables
        .iter()
        .fold(command, |command, (name, value)| command.env(name, value))
        .read()
        .unwrap_or_else(|error| panic!("{args}: {error}"))
}

fn files(results: &Path) -> Vec<PathBuf> {
    fs::read_dir(results)
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|machine| fs::read_dir(machine.path()).into_iter().flatten())
        .map(|file| file.unwrap().path())
        .filter(|file| file.is_file())
        .collect()
}

/// Every case and cell, without its measurements. None may be there twice.
fn answers(results: &Path) -> BTreeSet<String> {
    let mut answers = BTreeSet::new();
    for file in files(results) {
        for line in fs::read_to_string(&file)
            .unwrap()
            .lines()
            .skip(1)
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|line| line["scenario"].is_string())
        {
            let fields = [
                "kind",
                "scenario",
                "backend",
                "dtype",
                "claim",
                "case",
                "program_hash",
                "outcome",
                "verdict",
            ]
            .map(|field| line[field].to_string());
            assert!(answers.insert(format!("{:?} {fields:?}", file.parent().unwrap().file_name())));
        }
    }
    answers
}

#[test]
fn two_shards_make_the_whole_run_and_are_published() {
    let root = tempfile::tempdir().unwrap();
    let folder = |name: &str| {
        fs::create_dir_all(root.path().join(name)).unwrap();
        root.path().join(name)
    };
    let git = |folder: &Path, args: &str| {
        duct::cmd(
            "git",
            ["-c", "user.name=test", "-c", "user.email=test@example.org"].into_iter().chain(args.split(' ')),
        )
        .dir(folder)
        .read()
        .unwrap()
    };
    let (origin, publisher) = (folder("origin"), folder("publisher"));
    git(&origin, "init --quiet --bare");
    git(&publisher, "clone --quiet ../origin .");
    git(&publisher, "commit --quiet --allow-empty --message start");
    git(&publisher, "push --quiet --set-upstream origin HEAD");

    let planned = xtask(root.path(), commands("plan")[0], &[("FAULTLINE_RUNNERS", "cpu=2")]);
    let jobs: Vec<Value> =
        serde_json::from_str(planned.lines().next().unwrap().strip_prefix("jobs=").unwrap()).unwrap();
    assert_eq!(jobs.len(), 2);
    for job in &jobs {
        let runner = folder(&format!("runner-{}", job["index"]));
        xtask(
            &runner,
            commands("run")[0],
            &[("KIND", job["kind"].as_str().unwrap()), ("SHARD", job["shard"].as_str().unwrap())],
        );
        assert!(!answers(&runner.join("target/night")).is_empty());
        let variables = [("KIND", "cpu"), ("SHARD", job["shard"].as_str().unwrap()), ("GITHUB_RUN_ID", "5")];
        xtask(&runner, commands("run")[1], &variables);
        // What the artifact actions do.
        duct::cmd!("cp", "-r", runner.join("target"), &publisher).run().unwrap();
    }
    let whole = folder("whole");
    xtask(&whole, commands("run")[0], &[("KIND", "cpu"), ("SHARD", "1/1")]);

    let mut printed = String::new();
    for command in commands("publish") {
        if command == "check" {
            // The gate is for whatever the sweep has found.
            xtask(&publisher, "check --accept all", &[]);
        }
        printed += &xtask(&publisher, command, &[]);
    }
    assert_eq!(answers(&publisher.join("results")), answers(&whole.join("target/night")));
    assert!(
        printed
            .contains("| half-precision-ops (2 of 12 claims) | cpu-reported torch:cpu | f32 | reproduced |")
            && printed.contains("0 alerts in 6 runs"),
        "{printed}"
    );
    assert_eq!(git(&origin, "show --name-only --format= HEAD").matches(".jsonl").count(), 6);
    assert!(fs::read_to_string(publisher.join("site/sweeps.html")).unwrap().contains("seed 5"));
    assert!(fs::read_to_string(publisher.join("site/index.html")).unwrap().contains("cpu-reported"));
}

#[test]
fn a_job_fails_if_any_of_its_stack_did_not_install() {
    let root = tempfile::tempdir().unwrap();
    let skipped = r#"{"kind":"case","outcome":"skipped","detail":"cannot install diffusers: no route"}"#;
    let record = format!("mkdir -p target/night/m; echo '{skipped}' > target/night/m/run.jsonl");
    for (script, complaint) in [
        ("exit 1", None),
        (r#"case "$*" in *-reported*) exit 3;; esac"#, Some("the stack of the reports did not run")),
        (r#"case "$*" in *-reported*) ;; *) exit 3;; esac"#, Some("the newest stack did not run")),
        (&*record, Some("cannot install diffusers")),
    ] {
        // The shell stands in for faultline, and takes its first argument for the script to run.
        fs::write(root.path().join("run"), script).unwrap();
        let job =
            duct::cmd(XTASK, commands("run")[0].split(' ')).dir(root.path()).env("FAULTLINE_PROGRAM", "sh");
        let ended =
            job.env("KIND", "amd-directml").env("SHARD", "1/1").stderr_capture().unchecked().run().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert_eq!(ended.status.success(), complaint.is_none(), "{said}");
        assert!(said.contains(complaint.unwrap_or_default()), "{said}");
    }
}

#[test]
fn a_windows_runner_is_not_given_powershell() {
    let planned = xtask(".".as_ref(), commands("plan")[0], &[("FAULTLINE_RUNNERS", "amd-directml mac")]);
    let jobs: Value =
        serde_json::from_str(planned.lines().next().unwrap().strip_prefix("jobs=").unwrap()).unwrap();
    assert_eq!([&jobs[0]["shell"], &jobs[1]["shell"]], ["cmd", "bash"]);
    assert!(WORKFLOW.contains("shell: ${{ matrix.shell }}"));
}
