//! `watch` on real programs.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use faultline_record::{Line, Shape, Watch};

use crate::support::{Desk, FAULTLINE, Ran, python, python_folder};

fn verdict(out: &str) -> Watch {
    let Ok(Some(Line::Watch(watch))) = Line::parse(out.lines().last().unwrap().as_bytes()) else {
        panic!("{out}")
    };
    *watch
}

fn shell(desk: &Desk, flags: &str, script: &str) -> Command {
    let mut command = desk.command(&format!("watch {flags} -- sh -c"));
    command.arg(script);
    command
}

#[test]
#[cfg(target_os = "linux")]
fn real_torch_programs_are_told_apart_and_join_the_history() {
    let desk = Desk::new();
    for (kind, shape) in [("flat", Shape::Flat), ("bounded", Shape::Bounded), ("leak", Shape::Leak)] {
        let mut command =
            desk.command(&format!("watch --fail-on-leak --format json --results results --name {kind} --"));
        command.arg(python()).arg(python_folder("watched").join("program.py")).args([kind, "6"]);
        let ran = Ran::from(command.output().unwrap()).exits((shape == Shape::Leak).into());
        let (watch, own) =
            (verdict(&ran.out), ran.out.lines().next().unwrap().parse::<f64>().unwrap() * 1024.0);
        assert_eq!(watch.shape, shape, "{watch:?}");
        assert!(
            (watch.peak_bytes.unwrap().as_f64() / own - 1.0).abs() < 0.02,
            "{own} {:?}",
            watch.peak_bytes
        );
    }
    assert!(desk.run("report").exits(0).out.contains("bounded cache"));
    desk.run("site --out site").exits(0);
    assert_eq!(std::fs::read_to_string(desk.path("site/watched.html")).unwrap().matches("<svg").count(), 3);
}

#[test]
fn a_limit_fails_a_program_that_ends_well_and_what_cannot_be_told_is_no_pass() {
    let desk = Desk::new();
    let status = |flags, script| Ran::from(shell(&desk, flags, script).output().unwrap()).status;
    assert_eq!(status("--max-peak 1GiB", "sleep 0.3"), 0);
    assert_eq!(status("--max-peak 100KiB", "sleep 0.3"), 1);
    assert_eq!(status("--max-peak 100KiB", "sleep 0.3; exit 7"), 7);
    assert_eq!(status("--fail-on-leak", "true"), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn the_end_of_an_import_is_no_cache() {
    let desk = Desk::new();
    let shape = |program| {
        let mut command = desk.command("watch --format json --");
        command.arg(python()).args(["-c", program]);
        verdict(&Ran::from(command.output().unwrap()).exits(0).out).shape
    };
    assert_eq!(shape("import os, time, torch; time.sleep(6); os._exit(0)"), Shape::Flat);
    assert!(matches!(shape("import torch"), Shape::Unknown | Shape::Flat));
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_with_forked_workers_is_judged_as_soon_as_any() {
    let desk = Desk::new();
    for (kind, shape) in [("flat", Shape::Flat), ("leak", Shape::Leak)] {
        let mut command = desk.command("watch --format json --");
        command.arg(python()).arg(python_folder("watched").join("workers.py")).arg(kind);
        let watch = verdict(&Ran::from(command.output().unwrap()).exits(0).out);
        assert_eq!(watch.shape, shape, "{watch:?}");
        assert!(watch.peak_bytes < Some(faultline_record::Bytes::mib(600)), "{watch:?}");
    }
}

#[test]
fn streams_and_the_exit_status_pass_through() {
    let desk = Desk::new();
    let script = r"cat; printf '\377\r 2/4 [00:08<00:08,  4.00s/it]\nCUDA out of memory' >&2; exit 7";
    std::fs::write(desk.path("input"), b"a\0\xfeb").unwrap();
    let input = || std::fs::File::open(desk.path("input")).unwrap();
    let output = shell(&desk, "", script).stdin(input()).output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], output.stderr[0]),
        (Some(7), &b"a\0\xfeb"[..], 0xff)
    );
    let told = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        ["0.250 it/s", "faultline run second-model-oom", "torch.cuda.empty_cache()"]
            .iter()
            .all(|words| told.contains(words)),
        "{told}"
    );
    let json = shell(&desk, "--format json", script).stdin(input()).output().unwrap().stdout;
    assert_eq!(verdict(&String::from_utf8_lossy(&json)).shape, Shape::Unknown);
    assert!(
        desk.run("watch --results results -- no-such-program").exits(127).err.contains("no-such-program")
    );
    assert!(desk.recorded().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_detached_child_is_counted() {
    let (desk, hog) =
        (Desk::new(), "import time; kept = b'x' * (200 << 20); time.sleep(3); open('done', 'w')");
    let script = format!("('{}' -c \"{hog}\" &); until [ -e done ]; do sleep 0.1; done", python().display());
    let watch = verdict(&Ran::from(shell(&desk, "--format json", &script).output().unwrap()).exits(0).out);
    assert!(watch.peak_bytes > Some(faultline_record::Bytes::mib(200)), "{watch:?}");
}

#[test]
fn signals_go_in_and_come_out() {
    let desk = Desk::new();
    assert_eq!(shell(&desk, "", "kill -SEGV $$").output().unwrap().status.signal(), Some(11));
    for (signal, status) in [("-TERM", 15), ("-USR1", 16)] {
        let script = "trap 'exit 15' TERM; trap 'exit 16' USR1; echo ready; while :; do sleep 0.05; done";
        let mut watching =
            shell(&desk, "", script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(watching.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        duct::cmd!("kill", signal, watching.id().to_string()).run().unwrap();
        assert_eq!(watching.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn a_terminal_stays_a_terminal() {
    let seen = duct::cmd!(python(), python_folder("watched").join("terminal.py"), FAULTLINE).read().unwrap();
    assert_eq!(seen, "True True True 91\nresized 55\ninterrupts 1\necho False\nstatus 3");
}

#[test]
fn a_running_process_can_be_followed() {
    let leak = "import time\nkept = []\nprint(flush=True)\nwhile len(kept) < 600:\n    kept.append(b'x' * 1000000)\n    time.sleep(0.05)";
    let mut program = Command::new(python()).args(["-c", leak]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(program.stdout.take().unwrap()).lines().next();
    let (desk, attach) = (Desk::new(), format!("watch --pid {} --seconds 4 --format json", program.id()));
    let watch = verdict(&desk.run(&attach).exits(0).out);
    assert!(program.try_wait().unwrap().is_none() && watch.shape == Shape::Leak, "{watch:?}");
    program.kill().and_then(|()| program.wait()).unwrap();
    assert!(desk.run(&attach).exits(2).err.contains("no process"));
}
