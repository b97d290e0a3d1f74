//! What can go wrong around a run. No finished case is lost, no process is left, and the message names the cause.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use faultline_program::mix;
use faultline_record::{Outcome, Verdict};

use crate::support::{Desk, FAULTLINE, Lines, Ran, eventually, python};

const WORK: &str = "run half-precision-ops/l --backend torch:cpu,candle:cpu --dtype bf16 --format json";
const ON_CANDLE: &str = "run half-precision-ops --backend candle:cpu --format json";

/// Marks every process that the command starts, however far down.
fn marked(desk: &Desk, args: &str) -> Command {
    let mut command = desk.command(args);
    command.env("BAD_NIGHT", desk.0.path());
    command
}

fn processes(desk: &Desk) -> Vec<u32> {
    let mark = [b"BAD_NIGHT=", desk.0.path().as_os_str().as_encoded_bytes()].concat();
    let is_marked = |pid: &u32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(|own| own == mark))
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(is_marked)
        .collect()
}

#[track_caller]
fn assert_nothing_is_left(desk: &Desk) {
    eventually("every process ends", || processes(desk).is_empty());
}

#[test]
fn the_runner_is_killed_at_random_moments() {
    python();
    for round in 0..6 {
        let desk = Desk::new();
        let mut run = marked(&desk, WORK).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut printed = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
        // The first round ends it as it starts its backends.
        let mut told: Vec<String> =
            printed.by_ref().take(if round == 0 { 0 } else { 1 + mix(1, round) as usize % 24 }).collect();
        std::thread::sleep(Duration::from_millis(mix(2, round) % if round == 0 { 1500 } else { 120 }));
        run.kill().and_then(|()| run.wait()).unwrap();
        told.extend(printed);
        assert_nothing_is_left(&desk);
        if !told.is_empty() {
            assert!(desk.recorded()[0].starts_with(&told.join("\n")));
            assert!(!desk.run("check").err.contains("warning"));
        }
    }
}

#[test]
fn workers_are_killed_at_random_moments() {
    let (calm, desk) = (Desk::new().run(WORK).exits(0).lines(), Desk::new());
    let mut run = marked(&desk, WORK).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut printed = String::new();
    for (index, line) in BufReader::new(run.stdout.take().unwrap()).lines().enumerate() {
        printed += &(line.unwrap() + "\n");
        if index % 7 == 1 {
            std::thread::sleep(Duration::from_millis(mix(3, index as u64) % 60));
            processes(&desk)
                .into_iter()
                .filter(|&pid| pid != run.id())
                .for_each(faultline_process::kill_process);
        }
    }
    let ran = Ran::from(run.wait_with_output().unwrap());
    let outcomes = |lines: Lines| {
        lines
            .cases
            .into_iter()
            .map(|case| (case.claim, case.case, case.backend, case.outcome))
            .collect::<Vec<_>>()
    };
    assert_eq!(outcomes(Lines::parse(&printed)), outcomes(calm), "{}", ran.err);
    assert!(ran.exits(0).err.contains("was killed"));
    assert_nothing_is_left(&desk);
}

/// Runs faultline with `disk` as a real file system with these options, where the kernel lets a user
/// mount one. Elsewhere `otherwise` has to do the same harm. The disk's files are then copied to `kept`.
fn on_a_disk(desk: &Desk, options: &str, otherwise: &str, args: &str) -> Ran {
    fs::create_dir(desk.path("disk")).unwrap();
    let shell = |start: &[&str], script: String| {
        let mut command = Command::new(start[0]);
        command
            .args(&start[1..])
            .arg(script)
            .arg(FAULTLINE)
            .current_dir(desk.0.path())
            .env("BAD_NIGHT", desk.0.path())
            .output()
    };
    let (own_mounts, mount) =
        (["unshare", "-rm", "sh", "-c"], format!("mount -t tmpfs -o {options} disk disk"));
    let can_mount = shell(&own_mounts, mount.clone()).is_ok_and(|output| output.status.success());
    let (start, harm) = if can_mount { (&own_mounts[..], &*mount) } else { (&own_mounts[2..], otherwise) };
    shell(start, format!("({harm}; {args}); status=$?; cp -r disk kept; exit $status")).unwrap().into()
}

const SMALL_FILES: &str = "trap '' XFSZ; ulimit -f 64";

#[test]
fn the_results_disk_fills_up() {
    let desk = Desk::new();
    let claim = |index| {
        format!(
            "[[claim]]\nname = \"c{index}\"\ntrigger.steps = [{{ input = \"x\", shape = {index} }}, {{ op = \"neg\", args = \"x\" }}]\n"
        )
    };
    fs::write(desk.path("small.toml"), (1..90).map(claim).collect::<String>()).unwrap();
    let ran = on_a_disk(
        &desk,
        "size=32k",
        SMALL_FILES,
        "\"$0\" run small.toml --backend candle:cpu --results disk --machine m --format json",
    )
    .exits(2);
    assert!(
        ran.err.contains("cannot write results to disk/m/") && ran.err.contains("Make room"),
        "{}",
        ran.err
    );
    let file = fs::read_dir(desk.path("kept/m")).unwrap().next().unwrap().unwrap().path();
    assert!(fs::read_to_string(file).unwrap() == ran.out && ran.lines().cases.len() > 5);
    assert_nothing_is_left(&desk);
}

#[test]
fn the_scratch_disk_fills_up() {
    let desk = Desk::new();
    let args = "FAULTLINE_CACHE=$PWD/disk \"$0\" run attention-1024/sdpa --backend candle:cpu --format json";
    let ran = on_a_disk(&desk, "size=512k", SMALL_FILES, args).exits(3);
    assert!(ran.err.contains("Make room") && ran.err.contains("FAULTLINE_CACHE"), "{}", ran.err);
    assert!(ran.lines().cases.iter().all(|case| !case.outcome.failed()));
    assert_nothing_is_left(&desk);
}

#[test]
fn a_read_only_results_folder_is_refused_before_any_work() {
    for command in ["run --results disk", "sweep --results disk", "watch --results disk -- touch started"] {
        let desk = Desk::new();
        // Root may write whatever the mode says, but not under /sys.
        let ran =
            on_a_disk(&desk, "ro", "rmdir disk; ln -s /sys disk", &format!("\"$0\" {command}")).exits(2);
        assert!(
            ran.err.contains("cannot write results to disk") && ran.err.contains("--results"),
            "{}",
            ran.err
        );
        assert!(!ran.err.contains("[1/") && !desk.path("started").exists());
    }
}

#[test]
fn two_runs_share_a_results_folder_and_a_cache() {
    let desk = Desk::new();
    let runs =
        [(); 2].map(|()| marked(&desk, WORK).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut printed = runs.map(|run| Ran::from(run.wait_with_output().unwrap()).exits(0).out);
    let mut recorded = desk.recorded();
    printed.sort();
    recorded.sort();
    assert!(
        recorded == printed && Lines::parse(&printed[0]).cases.len() == Lines::parse(&printed[1]).cases.len()
    );
    assert_nothing_is_left(&desk);
}

/// With a cache of its own, and a proxy at a port where nothing listens.
fn offline(desk: &Desk, args: &str) -> Ran {
    let proxy =
        format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let mut command = marked(desk, args);
    for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
        command.envs(
            [name.into(), name.to_uppercase()]
                .map(|name: String| (name.clone(), if name.len() == 8 { "" } else { &proxy })),
        );
    }
    command.env("FAULTLINE_CACHE", desk.path("cache")).output().unwrap().into()
}

#[test]
fn without_a_network_a_warm_cache_serves_however_old() {
    let (desk, warm) = (Desk::new(), (python(), faultline_envs::cache_folder()).1);
    fs::create_dir_all(desk.path("cache/answers")).unwrap();
    for part in ["envs", "tools"].into_iter().filter(|part| warm.join(part).exists()) {
        std::os::unix::fs::symlink(warm.join(part), desk.path("cache").join(part)).unwrap();
    }
    for answer in fs::read_dir(warm.join("answers")).unwrap().flatten() {
        let copy = desk.path("cache/answers").join(answer.file_name());
        let aged = |_| fs::File::options().append(true).open(&copy)?.set_modified(SystemTime::UNIX_EPOCH);
        _ = fs::copy(answer.path(), &copy).and_then(aged);
    }
    let lines =
        offline(&desk, "run half-precision-ops/permute-add --backend torch:cpu --dtype f32 --format json")
            .exits(0)
            .lines();
    assert_eq!(lines.cells[0].verdict, Verdict::NotReproduced);
}

#[test]
fn without_a_network_a_cold_cache_says_so_and_the_rest_runs() {
    let desk = Desk::new();
    let ran = offline(
        &desk,
        "run half-precision-ops/permute-add --backend torch:cpu,candle:cpu --dtype f32 --format json",
    )
    .exits(3);
    assert!(
        ran.err.contains("torch:cpu cannot run")
            && ran.err.contains("network")
            && ran.err.contains("--python"),
        "{}",
        ran.err
    );
    assert_eq!(
        ran.lines().cells.iter().map(|cell| cell.verdict).collect::<Vec<_>>(),
        [Verdict::NotRun, Verdict::NotReproduced]
    );
    assert_nothing_is_left(&desk);
}

#[test]
fn a_worker_prints_garbage_and_gigabytes() {
    let desk = Desk::new();
    // Every open descriptor gets it, the protocol's own too.
    let script = "import contextlib, os\n\
        for junk in [os.urandom(1 << 20), b'{\"event\":\"lap\"}\\n{\"event\":\\n'] + [b'x' * (1 << 20)] * 700:\n    \
        for fd in range(1, 8):\n        with contextlib.suppress(OSError):\n            os.write(fd, junk)\n\
        with open(os.path.dirname(__file__) + '/peak', 'w') as file:\n    file.write(open(f'/proc/{os.getppid()}/status').read())\n\
        raise ValueError('the real cause')\n";
    fs::write(desk.path("noisy.py"), script).unwrap();
    let ran = Ran::from(marked(&desk, "run noisy.py --format json").output().unwrap()).exits(1);
    let case = &ran.lines().cases[0];
    assert_eq!((case.outcome, &*case.detail), (Outcome::Error, "ValueError: the real cause"));
    let status = fs::read_to_string(desk.path("peak")).unwrap();
    let peak: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(
        status.contains("faultline") && peak < 200 << 10 && ran.out.len() + ran.err.len() < 20_000,
        "{peak} KiB"
    );
    assert_nothing_is_left(&desk);
}

#[test]
fn every_path_may_have_spaces_and_accents() {
    let (desk, odd) = (Desk::new(), |name: &str| format!("mön dossier à 模型/{name}"));
    fs::create_dir(desk.path(&odd(""))).unwrap();
    fs::write(
        desk.path(&odd("çа va.py")),
        "import faultline, torch\ntorch.ones(2, device=faultline.device())\n",
    )
    .unwrap();
    fs::copy(FAULTLINE, desk.path(&odd("fault line"))).unwrap();
    let run = |args: &[&str]| {
        // Through a shell, which waits out another thread's fork that still has the new copy open.
        let mut command = Command::new("sh");
        command
            .args(["-c", "until \"$0\" --version >/dev/null; do sleep 0.1; done; \"$0\" \"$@\""])
            .arg(desk.path(&odd("fault line")));
        command
            .args(args)
            .args(["--results", &odd("résultats")])
            .env("FAULTLINE_CACHE", desk.path(&odd("caché")));
        Ran::from(command.current_dir(desk.0.path()).output().unwrap()).exits(0)
    };
    run(&["run", &odd("çа va.py"), "--backend", "torch:cpu", "--python", &python().to_string_lossy()]);
    run(&crate::support::words(ON_CANDLE));
    run(&["site", "--out", &odd("sité")]);
    assert!(run(&["report"]).out.contains("çа-va"));
}
