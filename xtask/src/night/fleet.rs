//! The kinds of runner, and what each runs.

use std::process::Command;

use super::{OUTGOING, tell_github, variable};
use crate::Outcome;

struct Kind {
    name: &'static str,
    labels: &'static [&'static str],
    /// For the newest stack. Without one of these, the runner is broken.
    backends: &'static str,
    /// The stack of the reports, as flags. It may no longer install.
    reported: &'static str,
}

const KINDS: [Kind; 5] = [
    Kind {
        name: "mac",
        labels: &["self-hosted", "faultline-mac"],
        backends: "torch:mps,candle:metal,wgpu:metal",
        reported: "--backend torch:mps --with torch==2.0.1 --with accelerate==0.31.0",
    },
    // IPEX comes from Intel's own index, so the runner's owner brings that environment.
    Kind {
        name: "arc",
        labels: &["self-hosted", "faultline-arc"],
        backends: "torch:xpu,wgpu",
        reported: "--backend torch:xpu --python",
    },
    Kind {
        name: "amd-rocm",
        labels: &["self-hosted", "faultline-amd-rocm"],
        backends: "torch:rocm,wgpu:vulkan",
        reported: "--backend torch:rocm --with torch==2.0.1",
    },
    Kind {
        name: "amd-directml",
        labels: &["self-hosted", "faultline-amd-directml"],
        backends: "torch:directml,wgpu:dx12",
        reported: "--backend torch:directml --with torch-directml==0.2.0.dev230426",
    },
    Kind {
        name: "cpu",
        labels: &["self-hosted", "faultline-cpu"],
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
        let labels = kind(name)?.labels;
        jobs.extend((1..=count).map(|index| {
            format!(r#"{{"kind":"{name}","shard":"{index}/{count}","index":{index},"labels":{labels:?}}}"#)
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
    _ = std::fs::remove_dir_all(OUTGOING);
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
    if reported.last() == Some(&"")
        || !matches!(run(&format!("{}-reported", kind.name), &reported), Some(0 | 1))
    {
        eprintln!("the stack of the reports did not run here");
    }
    // News is for the gate to judge, once everything is published.
    if matches!(newest, Some(0 | 1)) {
        Ok(())
    } else {
        Err(format!("the newest stack did not run; try `cargo xtask doctor --backend {}`", kind.backends))
    }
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
