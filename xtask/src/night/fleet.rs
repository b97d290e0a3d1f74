//! The kinds of runner, and what each runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{OUTGOING, tell_github, variable};
use crate::Outcome;

struct Kind {
    name: &'static str,
    labels: &'static [&'static str],
    /// For its steps. A stock Windows refuses the scripts of PowerShell, which is the default there.
    shell: &'static str,
    /// For the newest stack. Without one of these, the runner is broken.
    backends: &'static str,
    /// The stack of the reports, as flags.
    reported: &'static str,
}

const KINDS: [Kind; 5] = [
    Kind {
        name: "mac",
        labels: &["self-hosted", "faultline-mac"],
        shell: "bash",
        backends: "torch:mps,candle:metal,wgpu:metal,mlx:gpu",
        reported: "--backend torch:mps --with torch==2.0.1 --with accelerate==0.31.0",
    },
    // IPEX comes from Intel's own index, so the runner's owner brings that environment.
    Kind {
        name: "arc",
        labels: &["self-hosted", "faultline-arc"],
        shell: "bash",
        backends: "torch:xpu,wgpu,openvino:gpu",
        reported: "--backend torch:xpu --python",
    },
    Kind {
        name: "amd-rocm",
        labels: &["self-hosted", "faultline-amd-rocm"],
        shell: "bash",
        backends: "torch:rocm,wgpu:vulkan,iree:vulkan,onnxruntime:webgpu",
        reported: "--backend torch:rocm --with torch==2.0.1",
    },
    Kind {
        name: "amd-directml",
        labels: &["self-hosted", "faultline-amd-directml"],
        shell: "cmd",
        backends: "torch:directml,wgpu:dx12,onnxruntime:directml,iree:vulkan",
        reported: "--backend torch:directml --with torch-directml==0.2.0.dev230426",
    },
    Kind {
        name: "cpu",
        labels: &["self-hosted", "faultline-cpu"],
        shell: "bash",
        backends: "torch:cpu,candle:cpu",
        reported: "--backend torch:cpu --with torch==2.0.1 --with accelerate==0.31.0",
    },
];

fn kind(name: &str) -> Outcome<&'static Kind> {
    KINDS.iter().find(|kind| kind.name == name).ok_or_else(|| {
        format!("there is no kind of runner `{name}`; the kinds: {}", KINDS.map(|kind| kind.name).join(", "))
    })
}

/// Turns `FAULTLINE_RUNNERS`, such as `mac arc=2`, into a job for each shard of each kind.
pub fn plan() -> Outcome {
    let mut jobs = Vec::new();
    for entry in variable("FAULTLINE_RUNNERS").replace(',', " ").split_whitespace() {
        let (name, count) = entry.split_once('=').unwrap_or((entry, "1"));
        let count = count
            .parse::<u32>()
            .ok()
            .filter(|count| (1..=32).contains(count))
            .ok_or(format!("`{entry}`: write KIND=SHARDS, with 1 to 32 shards"))?;
        let Kind { labels, shell, .. } = kind(name)?;
        jobs.extend((1..=count).map(|index| {
            format!(r#"{{"kind":"{name}","shard":"{index}/{count}","index":{index},"labels":{labels:?},"shell":"{shell}"}}"#)
        }));
    }
    if jobs.is_empty() {
        return Err("set the repository variable FAULTLINE_RUNNERS, as in `mac arc=2`".into());
    }
    tell_github("GITHUB_OUTPUT", &format!("jobs=[{}]\ncount={}", jobs.join(","), jobs.len()))
}

/// Runs the shard `SHARD` of the kind `KIND`, on the newest stack and then on the reports'.
pub fn run() -> Outcome {
    let (kind, faultline) = (kind(&variable("KIND"))?, crate::build::faultline()?);
    _ = fs::remove_dir_all(OUTGOING);
    // Each stack has a machine's name of its own, or every night would look like two changes.
    let run = |machine: &str, flags: &[&str]| {
        let mut command = Command::new(&faultline);
        command
            .args(["run", "--results", OUTGOING, "--machine", machine, "--shard", &variable("SHARD")])
            .args(flags);
        command
            .args(variable("FAULTLINE_NIGHT_FLAGS").split_whitespace())
            .status()
            .ok()
            .and_then(|status| status.code())
    };
    let newest = run(kind.name, &["--backend", kind.backends]);
    let (mut reported, own_python): (Vec<&str>, _) =
        (kind.reported.split(' ').collect(), variable("FAULTLINE_REPORTED_PYTHON"));
    if kind.reported.ends_with("--python") {
        reported.push(&own_python);
    }
    // News is for the gate to judge, once everything is published.
    let failure = |stack: &str, status, flags: &[&str]| {
        (!matches!(status, Some(0 | 1)))
            .then(|| format!("{stack} did not run; try `cargo xtask doctor {}`", flags.join(" ")))
    };
    let mut failures = Vec::from_iter(failure("the newest stack", newest, &["--backend", kind.backends]));
    if reported.last() == Some(&"") {
        eprintln!("the stack of the reports is left out, since FAULTLINE_REPORTED_PYTHON is not set");
    } else {
        let status = run(&format!("{}-reported", kind.name), &reported);
        failures.extend(failure("the stack of the reports", status, &reported));
    }
    failures.extend(failed_installs());
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
}

/// A run goes on without the work whose packages it cannot have, and says so in its results.
fn failed_installs() -> BTreeSet<String> {
    let inside =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut failures = BTreeSet::new();
    for text in inside(OUTGOING.into()).flat_map(inside).filter_map(|file| fs::read_to_string(file).ok()) {
        for line in text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let why = if line["outcome"] == "skipped" { &line["detail"] } else { &line["reason"] };
            failures.extend(why.as_str().filter(|why| why.starts_with("cannot install ")).map(String::from));
        }
    }
    failures
}

/// Sweeps the newest stack. Every shard has the night's own seed, so together they try its programs once.
pub fn sweep() -> Outcome {
    let (kind, faultline) = (kind(&variable("KIND"))?, crate::build::faultline()?);
    let or = |name: &str, otherwise: &str| {
        Some(variable(name)).filter(|value| !value.is_empty()).unwrap_or(otherwise.into())
    };
    let today = std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() / 86_400);
    let mut command = Command::new(faultline);
    command.args(["sweep", "--results", OUTGOING, "--machine", kind.name, "--backend", kind.backends]);
    command.args(["--shard", &variable("SHARD"), "--seed", &or("GITHUB_RUN_ID", &today.to_string())]);
    match command
        .args(["--budget", &or("FAULTLINE_SWEEP_SECONDS", "300")])
        .status()
        .ok()
        .and_then(|status| status.code())
    {
        // New findings are for the gate, as news is.
        Some(0 | 1) => Ok(()),
        _ => Err(format!("the sweep did not run; try `cargo xtask doctor --backend {}`", kind.backends)),
    }
}
