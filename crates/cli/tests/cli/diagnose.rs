//! `diagnose` on programs that know nothing of it.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use faultline_envs::{Envs, Python, Wheels};
use faultline_record::{Blame, Diagnosis, Line, Phase};

use crate::support::{Desk, Ran, python, python_folder};

/// A fault with no case to shrink, which is quick.
const OVERFLOW: &str = "import torch\nprint(torch.full((4,), 300.0).half().square())\n";

fn program(name: &str) -> PathBuf {
    python_folder("diagnosed").join(name)
}

fn command(desk: &Desk, start: impl AsRef<OsStr>) -> Command {
    let mut command = desk.command("diagnose --format json --budget 600 --");
    command.arg(start);
    command
}

fn diagnosis(out: &str) -> Diagnosis {
    match Line::parse(out.lines().last().unwrap_or_default().as_bytes()) {
        Ok(Some(Line::Diagnosis(diagnosis))) => *diagnosis,
        _ => panic!("no diagnosis in {out}"),
    }
}

#[track_caller]
fn ends(command: &mut Command, status: i32) -> Diagnosis {
    diagnosis(&Ran::from(command.output().unwrap()).exits(status).out)
}

#[track_caller]
fn of_text(desk: &Desk, python: &Path, text: &str, status: i32) -> Diagnosis {
    desk.write("app.py", text);
    ends(command(desk, python).arg("app.py"), status)
}

fn envs() -> Envs {
    Envs::new(faultline_envs::cache_folder(), |_| {})
}

fn torch(release: &str) -> Python {
    envs().torch(Wheels::Cpu, &[format!("torch=={release}").parse().unwrap()]).unwrap()
}

#[test]
fn a_program_behaves_as_it_does_alone() {
    let desk = Desk::new();
    desk.write("typed", "some words");
    let run = |command: &mut Command| {
        let input = std::fs::File::open(desk.path("typed")).unwrap();
        Ran::from(command.arg(program("unchanged.py")).arg("--flag").stdin(input).output().unwrap())
            .exits(7)
            .out
    };
    let (alone, traced) = (run(&mut Command::new(python())), run(&mut command(&desk, python())));
    assert!(
        alone.contains("fused True") && alone.contains("compiled 2 1") && traced.starts_with(&alone),
        "{traced}"
    );
    let found = diagnosis(&traced);
    assert!(found.verdict == Blame::Clean && found.checked > 30, "{found:?}");
    assert!(found.notes[0].contains("Rounded.backward") && found.notes[0].contains("surrogate"), "{found:?}");
    assert!(!desk.path("diagnosis").exists());
}

#[test]
fn right_kernels_whose_terms_cancel_or_that_keep_notes_raise_no_alarm() {
    let found = ends(command(&Desk::new(), python()).arg(program("delicate.py")), 0);
    assert!(found.verdict == Blame::Clean && found.checked > 100, "{found:?}");
}

#[test]
fn a_server_shows_its_fault_at_once_and_its_case_after_ctrl_c() {
    let desk = Desk::new();
    let mut command = command(&desk, python());
    command.arg(program("server.py")).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let mut said = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("Backend fault") && line.contains("server.py:13")));
    duct::cmd!("sh", "-c", format!("kill -s INT -- -{}", server.id())).run().unwrap();
    said.for_each(drop);
    let ran = Ran::from(server.wait_with_output().unwrap()).exits(1);
    let fault = diagnosis(&ran.out).faults.remove(0);
    assert!(
        ran.out.starts_with("stopped") && fault.workaround.as_ref().unwrap().contains("f32"),
        "{fault:?}"
    );
    assert!(fault.notes.iter().any(|note| note.contains("pytorch/pull/165534")), "{fault:?}");
    desk.run(&format!("run {} --backend torch:cpu", fault.file.unwrap())).exits(1);
    let script = std::fs::read_to_string(desk.path("diagnosis/adaptive-avg-pool3d-repro.py")).unwrap();
    assert_eq!(crate::exports::alone(&script).0, 1);
}

#[test]
fn a_planted_kernel_is_named_with_its_phase_and_line() {
    let desk = Desk::new();
    let text = "import torch\nnet = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU())\n\
        for _ in range(40):\n    y = net(torch.randn(4, 8))\n    y.sum().backward()\n\
        torch.rand(5000, 1000).tanh()\n";
    desk.write("app.py", text);
    for (plant, phase, line, words) in [
        ("gelu_backward 39 scaled", Phase::Backward, "app.py:4", "4 of 4 rows"),
        ("tanh 1 one", Phase::Forward, "app.py:6", ":5000]"),
    ] {
        let mut command = command(&desk, python());
        command.arg(python_folder("plant.py")).args(plant.split(' ')).arg("app.py");
        let [fault] = &ends(&mut command, 1).faults[..] else { panic!("{plant}") };
        assert!(
            plant.starts_with(fault.op.split('.').nth(1).unwrap()) && fault.detail.contains(words),
            "{fault:?}"
        );
        assert_eq!((fault.phase, fault.source.as_deref(), &fault.file), (phase, Some(line), &None));
    }
}

#[test]
fn an_overflow_is_a_fault_only_if_it_reaches_a_result() {
    let (desk, source) = (Desk::new(), std::fs::read_to_string(program("overflows.py")).unwrap());
    let marked = source.lines().zip(1..).filter(|(line, _)| line.ends_with("# here")).map(|(_, at)| at);
    let run = |name, status| ends(command(&desk, python()).arg(program("overflows.py")).arg(name), status);
    for (name, line) in
        ["printed", "printed_as_a_number", "in_a_parameter", "from_a_mask", "in_a_black_picture"]
            .into_iter()
            .zip(marked)
    {
        let found = run(name, 1);
        assert_eq!(found.verdict, Blame::ProgramFault);
        assert_eq!(found.faults[0].source, Some(format!("overflows.py:{line}")));
    }
    assert_eq!(run("repaired", 0).verdict, Blame::Clean);
}

#[test]
fn a_wrong_backward_and_wrong_compiled_code_are_told_from_wrong_kernels() {
    let desk = Desk::new();
    let text = "import torch\nclass Square(torch.autograd.Function):\n    \
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * x)\n    \
        backward = staticmethod(lambda ctx, g: g * ctx.saved_tensors[0])\n\
        Square.apply(torch.randn(8, requires_grad=True)).sum().backward()\n\
        torch.compile(lambda x: x.exp() + 1, backend=lambda graph, _: lambda x: (x.exp(),))(torch.randn(8))\n\
        torch.compile(torch.func.grad(lambda x: (x * x).sum()), backend='eager')(torch.ones(3))\n";
    let found = of_text(&desk, &python(), text, 1);
    let named = Vec::from_iter(
        found.faults.iter().map(|own| (own.verdict, own.phase, own.source.as_deref().unwrap())),
    );
    assert_eq!(
        named,
        [
            (Blame::ProgramFault, Phase::Backward, "app.py:4"),
            (Blame::BackendFault, Phase::Compiled, "app.py:6")
        ]
    );
}

#[test]
fn a_crash_and_a_lack_of_memory_name_the_op_in_flight() {
    let desk = Desk::new();
    let crash = "import ctypes, torch\nkernels = torch.library.Library('aten', 'IMPL')\n\
        kernels.impl('tanh', lambda x: ctypes.string_at(0), 'CPU')\ntorch.ones(4).tanh()\n";
    let memory = "import torch\nx = torch.ones(4).exp()\ntorch.empty(1 << 50)\n";
    for (text, verdict, line, words) in [
        (crash, Blame::BackendFault, "app.py:4", "crashed"),
        (memory, Blame::Inconclusive, "app.py:3", "out of memory"),
    ] {
        let fault = of_text(&desk, &python(), text, 1).faults.remove(0);
        assert!(
            fault.verdict == verdict && fault.source.as_deref() == Some(line) && fault.detail.contains(words),
            "{fault:?}"
        );
    }
}

#[test]
fn it_gets_into_children_and_closed_pythons_or_says_why_not() {
    let desk = Desk::new();
    desk.write(
        "app.py",
        &format!("import sys\nassert sys.argv[1:] == ['-I'] and __name__ == '__main__'\n{OVERFLOW}"),
    );
    desk.write("sitecustomize.py", "import os\nos.environ['MINE'] = 'ran'\n");
    desk.write("parent.py", "import os, subprocess, sys\nassert os.environ['MINE']\nsubprocess.run([sys.executable, 'app.py', '-I'])\n");
    let shell = |line: &str| {
        let mut command = command(&desk, "sh");
        command.args(["-c", &format!("'{}' {line}", python().display())]).env("PYTHONPATH", desk.0.path());
        command
    };
    assert_eq!(ends(&mut shell("parent.py"), 1).verdict, Blame::ProgramFault);
    for flags in [&["-I", "app.py"][..], &["-E", "-m", "app"]] {
        assert_eq!(ends(command(&desk, python()).args(flags).arg("-I"), 1).verdict, Blame::ProgramFault);
    }
    for (line, words) in [("-I app.py -I", "with -I, -E"), ("-c pass", "never imported torch")] {
        let found = ends(&mut shell(line), 3);
        assert!(found.verdict == Blame::Inconclusive && found.notes[0].contains(words), "{found:?}");
    }
    assert_eq!(
        of_text(&desk, &python(), "import torch\ntorch.rand(4)\n", 3).unchecked.values().sum::<u64>(),
        1
    );
}

#[test]
fn it_works_on_the_oldest_torch() {
    let (desk, old) = (Desk::new(), torch("2.0.1").executable);
    let training =
        "torch.nn.TransformerEncoderLayer(8, 2, 8)(torch.randn(3, 2, 8)).square().sum().backward()\n";
    let found = of_text(&desk, &old, &format!("{OVERFLOW}{training}"), 1);
    assert!(
        found.verdict == Blame::ProgramFault && found.faults.len() == 1 && found.checked > 50,
        "{found:?}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_real_devices_fault_is_shrunk_on_that_device() {
    let (desk, python) = (Desk::new(), torch("2.13.0"));
    let plug_in = envs().overlay(&python, &["torchvulkan==0.2.1".into()]).unwrap().unwrap();
    let text = "import torch, torchvulkan\nx = torch.ones(2, 70000).to('vulkan')\nprint((x @ x.T.contiguous()).cpu())\n";
    desk.write("app.py", text);
    let mut command = command(&desk, &python.executable);
    let fault = ends(command.arg("app.py").env("PYTHONPATH", plug_in.folder()), 1).faults.remove(0);
    assert!(
        fault.backend.unwrap().to_string() == "torch:vulkan"
            && fault.file.is_some()
            && fault.workaround.is_some(),
        "{fault:?}"
    );
}

#[test]
fn a_diagnosis_is_recorded_and_shown() {
    let desk = Desk::new();
    desk.write("app.py", OVERFLOW);
    let ran = Ran::from(
        desk.command("diagnose --results results --").arg(python()).arg("app.py").output().unwrap(),
    )
    .exits(1);
    assert!(ran.err.contains("Program fault: aten.pow") && !ran.out.contains("fault"), "{}", ran.err);
    assert!(desk.recorded()[0].contains(r#""verdict":"program-fault""#));
    assert!(desk.run("report").exits(0).out.contains("aten.pow"));
}

#[test]
#[cfg(target_os = "linux")]
fn watch_says_from_inside_where_the_growth_is() {
    for (kept, words) in [("tensors", "are made at piles.py:11 ("), ("bytes", "The growth is not in tensors")]
    {
        let desk = Desk::new();
        let mut command = desk.command("watch --inside --");
        let said = Ran::from(command.arg(python()).arg(program("piles.py")).arg(kept).output().unwrap())
            .exits(0)
            .err;
        assert!(
            said.contains(": leak")
                && crate::support::words(&said.replace('\n', " ")).join(" ").contains(words),
            "{said}"
        );
    }
}
