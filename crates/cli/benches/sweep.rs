//! Checked cases a second: the sweep beside a parametrised pytest file with the same trials and comparisons.
//! `cargo xtask bench sweep [TRIALS]`

mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use faultline_export::Subject;
use faultline_record::Backend;
use faultline_scenario::{Case, Claim, Scenario};
use faultline_sweep::{BatchRunner, Generator, Ruling, Trial};

const BATCH: usize = 1500;

/// The seconds from the first program's inputs to the last ruling, and the trials that passed.
fn sweep(batches: &mut BatchRunner<'_>, trials: &[Trial]) -> (f64, Vec<Trial>) {
    let (start, mut chunks, mut right) = (Instant::now(), trials.chunks(BATCH), Vec::new());
    loop {
        let judged = batches
            .turn(|| chunks.next().unwrap_or_default().to_vec(), start + Duration::from_secs(3600))
            .unwrap();
        right.extend(
            judged
                .into_iter()
                .filter(|(_, ruling)| matches!(ruling, Some(Ruling::Right(_))))
                .map(|(trial, _)| trial),
        );
        if batches.is_idle() {
            return (start.elapsed().as_secs_f64(), right);
        }
    }
}

/// What `export` writes, with its list of checks as the parameters. Its tolerances come ready-made.
fn test_file(trials: &[Trial]) -> String {
    let claim = |(index, trial): (usize, &Trial)| {
        Claim::new(&format!("case{index}"), "", Case::new("", trial.program().unwrap()))
    };
    let scenario = Scenario::new("sweep", "", "", |_| Vec::new());
    let subject =
        Subject::new(&scenario, trials.iter().enumerate().map(claim).collect(), Backend::TorchCpu, None, 1);
    let script = subject.standalone().unwrap().source;
    let (functions, rest) = script.split_once("print(\"torch\"").unwrap();
    let cases: String = rest
        .lines()
        .filter_map(|line| line.trim().strip_prefix("check"))
        .flat_map(|case| [case, "\n"])
        .collect();
    format!(
        "{functions}import pytest\ntorch.set_num_threads(1)\ntorch.set_grad_enabled(False)\n\
        @pytest.mark.parametrize('verdict, work, reference, limits', [\n{cases}])\n\
        def test_op(verdict, work, reference, limits):\n    assert check(verdict, work, reference, limits)\n"
    )
}

fn main() {
    let ((mut runner, target), python) = (support::runner(Backend::TorchCpu), support::torch());
    // torch's tril and triu write out of bounds for some `out=`, which would end pytest.
    let ops: Vec<_> =
        faultline_sweep::ops().into_iter().filter(|op| !["tril", "triu"].contains(&op.name())).collect();
    let generator = Generator::new(1, &ops, &[]);
    let drawn = (0..)
        .filter_map(|index| generator.trial(index))
        .filter(|trial| trial.threads() == Some(1) && trial.is_fair(&target.device));
    let drawn: Vec<Trial> = drawn.take(support::argument().unwrap_or(12_000)).collect();
    let trials = sweep(&mut BatchRunner::new(&mut runner, &target), &drawn).1;
    let (folder, pytest) =
        (tempfile::tempdir().unwrap(), support::envs().overlay(&python, &["pytest".into()]).unwrap());
    std::fs::write(folder.path().join("test_ops.py"), test_file(&trials)).unwrap();
    let run = |args: &[&str]| {
        let mut command = Command::new(&python.executable);
        command.args(args).current_dir(folder.path()).env_remove("PYTHONDONTWRITEBYTECODE");
        support::measure(command.envs(pytest.iter().map(|overlay| ("PYTHONPATH", overlay.folder())))).0
    };
    // The first run compiles the file, and neither side pays for importing torch.
    let arguments = ["-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider"];
    run(&[&arguments[..], &["--collect-only"]].concat());
    let theirs = run(&arguments) - run(&["-c", "import pytest, torch"]);
    let (ours, count) = (sweep(&mut BatchRunner::new(&mut runner, &target), &trials).0, trials.len() as f64);
    println!(
        "{count} cases: the sweep checks {:.0} a second and pytest {:.0}, a ratio of {:.1}",
        count / ours,
        count / theirs,
        theirs / ours
    );
}
