use crate::support::Desk;

#[test]
fn a_mistyped_name_exits_with_2_and_offers_the_nearest() {
    let desk = Desk::new();
    for (args, offer) in [
        ("run atention-1024", "attention-1024"),
        ("run attention-102", "attention-1024"),
        ("run attention-1024/spda", "sdpa"),
        ("run --backend torch:cup", "torch:cpu"),
        ("run --backend torch:cdua --with accelerate==0.31.0", "the nearest: torch:cuda"),
        ("run --backend torch:vulkan", "If a plug-in brings that device, name it with --with"),
        ("doctor --backend torch:npu --with torch==2.0.1", "torch:cpu"),
        ("run --backend jax:gpu", "there is no backend `jax:gpu`"),
        ("run --dtype bf61", "bf16"),
        ("run --with accelerate==0.31.7", "0.31.0, 0.32.0"),
        ("run --with accelerate=0.31.0", "PACKAGE==VERSION"),
        ("run --with torch==2.0.1 --with torch==2.1.0", "once for each"),
        ("run --python no/such/python", "no Python at"),
        ("run attention-1024/sdpa-vae --backend candle:cpu", "--profile full"),
        ("check --accept", "value is required"),
        ("run --shard 3/2", "K/N"),
        ("run get-backend --backend candle:cpu", "runs on torch:cpu"),
        // Bad usage comes before a missing backend.
        ("run --backend torch:directml --with accelerate==0.31.7", "0.31.0"),
    ] {
        let ran = desk.run(args).exits(2);
        assert!(ran.err.contains(offer) && ran.out.is_empty(), "{args}: {}", ran.err);
    }
    assert!(!desk.path("results").exists());
}

#[test]
fn a_missing_backend_exits_with_3_and_never_passes() {
    let absent = if cfg!(target_os = "macos") { "torch:directml" } else { "torch:mps" };
    let ran = Desk::new().run(&format!("run --backend {absent} --format json")).exits(3);
    let lines = ran.lines();
    assert!(
        ran.err.contains("it needs a") && lines.cases.is_empty() && lines.cells.len() >= 13,
        "{}",
        ran.err
    );
    assert!(
        lines
            .cells
            .iter()
            .all(|cell| cell.verdict == faultline_record::Verdict::NotRun
                && cell.reason.contains("it needs a"))
    );
}

#[test]
fn the_others_go_on_without_a_backend_that_cannot_start() {
    let desk = Desk::new();
    let mut without_torch =
        desk.command("run half-precision-ops/permute-add --dtype f32 --format json --python");
    let lines = crate::support::Ran::from(without_torch.arg(crate::support::FAULTLINE).output().unwrap())
        .exits(0)
        .lines();
    let verdict = |backend: &str| {
        lines.cells.iter().find(|cell| cell.backend.to_string() == backend).unwrap().verdict.to_string()
    };
    assert_eq!([verdict("torch:cpu"), verdict("candle:cpu")], ["not-run", "not-reproduced"]);
}

#[test]
fn list_and_doctor_name_everything() {
    let desk = Desk::new();
    let listed = desk.run("list").exits(0).out;
    assert!(
        ["second-model-oom", "attention-1024", "half-precision-ops", "memory-creep", "get-backend"]
            .iter()
            .all(|name| listed.contains(name))
    );
    let doctor = desk.run("doctor --backend candle --backend wgpu").exits(0).out;
    assert!(
        doctor.contains("candle:cpu      ready")
            && doctor.contains("not ready")
            && doctor.contains("counters: "),
        "{doctor}"
    );
    assert_eq!(
        doctor
            .lines()
            .filter(|line| line.ends_with("ready"))
            .map(|line| &line[..15])
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        6
    );
}

#[test]
fn the_linked_versions_are_those_that_results_name() {
    let manifest = include_str!("../../../../Cargo.toml");
    assert!(manifest.contains(&format!("candle-core = \"={}\"", faultline_worker_candle::VERSION)));
    assert!(manifest.contains(&format!("wgpu = {{ version = \"={}\"", faultline_worker_wgpu::VERSION)));
}

#[test]
fn completions_know_the_flags_and_no_color_is_honoured() {
    let desk = Desk::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(desk.run(&format!("completions {shell}")).exits(0).out.contains("budget"), "{shell}");
    }
    assert!(desk.run("completions bash").out.contains("f32 f16 bf16"));
    let coloured = |no_color| {
        let help = desk.command("run --help").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color).output();
        help.unwrap().stdout.contains(&0x1b)
    };
    assert_eq!([coloured(""), coloured("1")], [true, false]);
}

#[test]
#[cfg(unix)]
fn the_action_runs_faultline_and_reports_its_status() {
    let desk = Desk::new();
    // A release on a server that is a folder.
    let (server, archive) = (tempfile::tempdir().unwrap(), "faultline-v1.2.3-linux-x86_64.tar.gz");
    let release = server.path().join("o/r/releases/download/v1.2.3");
    std::fs::create_dir_all(release.join("top/bin")).unwrap();
    std::os::unix::fs::symlink(crate::support::FAULTLINE, release.join("top/bin/faultline")).unwrap();
    let pack =
        format!("tar -czf {archive} top && {{ sha256sum ./*.gz || shasum -a 256 ./*.gz; }} >SHA256SUMS");
    duct::cmd!("sh", "-c", pack).dir(&release).run().unwrap();
    let url = format!("file://{}", server.path().display());
    let runner = [
        ("GITHUB_SERVER_URL", &*url),
        ("ACTION_REPOSITORY", "o/r"),
        ("ACTION_REF", "v1.2.3"),
        ("RUNNER_OS", "Linux"),
        ("RUNNER_ARCH", "X64"),
        // A build would fail at once.
        ("RUSTC", "false"),
    ];
    let step = |name: &str, args: &str| {
        let step =
            duct::cmd!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/action"), name).dir(desk.0.path());
        let files = ["GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"].into_iter();
        let step =
            files.fold(step, |step, name| step.env(name, desk.path(name))).env("RUNNER_TEMP", desk.0.path());
        let step = runner.iter().fold(step, |step, (name, value)| step.env(name, value));
        step.env("ARGS", args).stdout_null().stderr_null().unchecked().run().unwrap().status.code()
    };
    let sums = std::fs::read(release.join("SHA256SUMS")).unwrap();
    std::fs::write(release.join("SHA256SUMS"), format!("{}  ./{archive}\n", "0".repeat(64))).unwrap();
    assert!(step("build", "") != Some(0) && !desk.path("faultline/bin").exists());
    std::fs::write(release.join("SHA256SUMS"), sums).unwrap();
    let good = "run narrow-sums/sum\n --backend candle:cpu --format markdown";
    assert_eq!([step("key", ""), step("run", good), step("run", "run zzzz")], [Some(0), Some(0), Some(2)]);
    let read = |name| std::fs::read_to_string(desk.path(name)).unwrap();
    assert!(
        read("GITHUB_OUTPUT").starts_with("key=") && read("GITHUB_OUTPUT").ends_with("status=0\nstatus=2\n")
    );
    assert!(read("GITHUB_STEP_SUMMARY").contains("| narrow-sums"));
}
