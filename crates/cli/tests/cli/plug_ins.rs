//! A real device that is not the CPU: the plug-in torchvulkan, on lavapipe.

use std::rc::Rc;

use faultline_program::{Builder, DType, Fill, Mark, Op, Program};
use faultline_record::{Bytes, Counter, Outcome, Verdict};
use faultline_runner::{Options, Runner, Silent};
use faultline_scenario::{Case, Claim, Measure, Proof, Script};

use crate::support::{Desk, FAULTLINE, python, try_claim};

const PINS: [&str; 2] = ["torch==2.13.0", "torchvulkan==0.2.1"];

/// lavapipe works in the process's own threads, so its CPU time shows when the work was done, under any load.
const WAITS: &str = "
import time, faultline, torch
x = torch.ones(384, 384).to(faultline.device())
(x @ x).cpu()
start = time.process_time()
with faultline.lap():
    y = x @ x @ x
in_lap = time.process_time() - start
torch.vulkan.synchronize()
assert time.process_time() - start - in_lap < in_lap / 4, 'the lap ended before the work did'
";

/// Each would pass, and the CPU does its work.
const FALLING_BACK: [&str; 4] = [
    "x.bfloat16() + 1",
    // This warning does not name the CPU.
    "torch._standard_gamma_grad(x, x)",
    "warnings.simplefilter('ignore'); x.bfloat16() + 1",
    "with warnings.catch_warnings(record=True): x.bfloat16() + 1",
];

fn steps(write: impl FnOnce(&mut Builder)) -> Case {
    Case::new("work", Program::build(DType::F32, write))
}

fn script(work: &str) -> Case {
    let start = "import faultline, torch, warnings\nx = torch.ones(4).to(faultline.device())";
    Case::new("work", Script::new(&format!("{start}\n{work}\nassert x.sum().item() == 4\n")))
}

#[test]
fn a_plug_ins_device_is_copied_to_waited_for_counted_and_never_the_cpu() {
    let mut options = Options::new(FAULTLINE.into());
    options.pins = PINS.map(|pin| pin.parse().unwrap()).into();
    options.warm = true;
    let mut runner = Runner::open(options, Rc::new(Silent)).unwrap();
    let typo = runner.targets("torch:vulcan".parse().unwrap()).unwrap().unwrap_err().why;
    assert!(typo.contains("the nearest: torch:vulkan. It registers cpu, cuda"), "{typo}");

    let target = runner.targets("torch:vulkan".parse().unwrap()).unwrap().unwrap().remove(0);
    let device = &target.device;
    assert_eq!((device.host_memory, device.plug_in.as_deref()), (false, Some("torchvulkan")));
    // The CPU does its bf16.
    assert_eq!(device.dtypes, [DType::F32, DType::F16]);
    let mut run = |claim| try_claim(&mut runner, &target, claim);
    let claim = |trigger| Claim::new("claim", "", trigger);

    let add =
        steps(|p| _ = p.input("x", &[64, 64], Fill::normal(1.0)).op("y", Op::Add, &["x", "x"]).read("y"));
    for healthy in [add, Case::new("work", Script::new(WAITS)), script("assert x.device.type == 'vulkan'")] {
        let lines = run(claim(healthy));
        assert_eq!(lines.cells[0].verdict, Verdict::NotReproduced, "{lines:?}");
    }

    let dropped = steps(|p| {
        let names: Vec<String> = (0..4).map(|index| format!("x{index}")).collect();
        names.iter().for_each(|name| _ = p.input(name, &[32, 1 << 18], Fill::ONES));
        p.sample(Mark::Loaded).free(&names).sample(Mark::Freed).empty_cache();
    });
    let emptied = run(claim(steps(|_| {})).workarounds([dropped.proof(Proof::Released)])).cases.remove(1);
    let at = |counter, mark| {
        emptied.memory.as_ref().unwrap().points(counter).find(|point| point.0 == mark).unwrap().2
    };
    let (allocated, reserved) = (Counter::FrameworkAllocated, Counter::FrameworkReserved);
    assert_eq!((at(allocated, Mark::Loaded), at(allocated, Mark::Freed)), (Bytes::mib(128), Bytes(0)));
    assert!(at(reserved, Mark::Freed) >= Bytes::mib(128), "{emptied:?}");
    assert!(at(reserved, Mark::Emptied) < at(reserved, Mark::Freed), "{emptied:?}");
    assert_eq!(emptied.peak_source, Some(reserved));
    assert_eq!(emptied.workaround.unwrap().took_effect, Some(true));

    // It has no cap of its own. Only memory that it could not have given back is too much.
    let holding = |mib| steps(|p| _ = p.input("x", &[mib, 1 << 18], Fill::Empty).sample(Mark::Loaded));
    let lines =
        run(claim(holding(400)).measure(Measure::Budget).control(holding(100)).workarounds([holding(110)]));
    let outcomes: Vec<Outcome> = lines.cases.iter().map(|case| case.outcome).collect();
    assert_eq!(outcomes, [Outcome::Pass, Outcome::Oom, Outcome::Pass], "{lines:?}");
    assert!(lines.cases[1].peak_bytes > lines.cases[1].budget_bytes, "{lines:?}");

    for work in FALLING_BACK {
        let lines = run(claim(script(work)));
        let cell = &lines.cells[0];
        assert!(
            cell.verdict == Verdict::Inconclusive && cell.reason.contains("fell back"),
            "{work}: {cell:?}"
        );
        assert_ne!(lines.cases[0].outcome, Outcome::Pass);
    }
}

#[test]
fn the_long_matmul_is_wrong_on_lavapipe_and_its_export_shows_that_alone() {
    let desk = Desk::new();
    let ran = desk.run(&format!("export vulkan-long-matmul --with {} --with {}", PINS[0], PINS[1])).exits(0);
    let read = |name| std::fs::read_to_string(desk.path(name)).unwrap();
    let (program, report) = (read("vulkan-long-matmul-repro.py"), read("vulkan-long-matmul-report.md"));
    assert!(program.contains("import torchvulkan\n") && program.contains("torch.device(\"vulkan\")"));
    assert!(!report.contains("llvmpipe") || report.contains("this is **reproduced**"), "{}", ran.err);

    // Without its plug-in the file cannot tell, and does not go to the CPU.
    desk.write("bare.py", &program.replace("import torchvulkan\n", ""));
    let bare = duct::cmd!(python(), desk.path("bare.py")).stdout_capture().unchecked().run().unwrap();
    assert_eq!(bare.status.code(), Some(3));
}
