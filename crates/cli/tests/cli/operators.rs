//! Steps that call any of torch's operators, take derivatives, or are compiled.

use std::fs;

use faultline_program::{DType, HostTensor};
use faultline_record::{Outcome, Verdict};

use crate::exports::{alone, exported};
use crate::support::{Answer, Desk, Lines, Ran, python, python_folder};

const HEALTHY: &str = include_str!("../cases/healthy.toml");
const ON_CPU: &str = "--backend torch:cpu --format json --seed 7";

/// A file whose steps start on line 4.
fn file(dtype: &str, steps: &[&str]) -> String {
    format!("dtypes = '{dtype}'\n[trigger]\nsteps = [\n{},\n]\n", steps.join(",\n"))
}

fn run(desk: &Desk, text: &str, flags: &str) -> Ran {
    desk.write("case.toml", text);
    desk.run(&format!("run case.toml {flags}"))
}

#[test]
fn healthy_calls_of_every_kind_are_checked_and_right() {
    let cases = run(&Desk::new(), HEALTHY, &format!("{ON_CPU} --dtype f32")).exits(0).lines().cases;
    assert!(cases.len() >= 50);
    for case in cases {
        assert!(case.outcome == Outcome::Pass && case.reference.is_some(), "{}: {}", case.claim, case.detail);
    }
}

#[test]
fn calls_that_would_mislead_a_reference_raise_no_alarm() {
    let ran = run(&Desk::new(), include_str!("../cases/delicate.toml"), ON_CPU);
    let cases = ran.lines().cases;
    assert!(
        cases.len() == 31 && cases.iter().all(|case| case.outcome == Outcome::Pass || case.not_checked),
        "{ran:?}"
    );
}

/// A run that fails is left out, and the tolerance would then have no room for rounding.
#[test]
fn the_steps_of_a_tangent_that_passes_a_constant_can_be_rounded() {
    let script = "
import torch, torch.autograd.forward_ad as ad
from faultline_worker.check.modes import Rounding
x, one = torch.tensor([0.1], dtype=torch.float64), torch.ones(1, dtype=torch.float64)
with ad.dual_level(), Rounding(True, torch.float32, 0):
    # Up to torch 2.13, forward mode does this for a tangent of zeros.
    torch.ones(2, device='meta') * 2
    tangent = ad.unpack_dual(ad.make_dual(x, x) * one / (3 * one) + one).tangent
assert 0 < abs(tangent.item() - 0.1 / 3) < 1e-6, tangent
";
    let module = concat!(env!("CARGO_MANIFEST_DIR"), "/../worker-torch/python");
    duct::cmd!(python(), "-B", "-c", script).env("PYTHONPATH", module).run().unwrap();
}

fn with_planted_faults(desk: &Desk, args: &str) -> Lines {
    python();
    let mut command = desk.command(&format!("run {args} {ON_CPU} --dtype f32"));
    Ran::from(command.env("PYTHONPATH", python_folder("operators")).output().unwrap()).exits(1).lines()
}

#[test]
fn a_planted_fault_of_each_kind_is_caught_and_named() {
    let faults = [
        ("topk-ties", "from `torch.topk`"),
        ("sort-stable", "from `torch.sort`"),
        ("svd-full", "product of y"),
        ("qr-grad", "Q^H Q"),
        ("fft", "from `torch.fft.fft`"),
        ("nonzero", "from `torch.nonzero`"),
        ("dropout", "from `torch.nn.functional.dropout`"),
        ("argmax-ties", "input `x` was changed"),
        ("integer-remainder", "against NumPy"),
        ("second-derivative", "against finite differences"),
    ];
    let desk = Desk::new();
    let is_planted =
        |claim: &&str| faults.iter().any(|(name, _)| claim.contains(&format!("name = \"{name}\"")));
    let claims = HEALTHY.split("[[claim]]").filter(is_planted).map(|claim| format!("[[claim]]{claim}"));
    desk.write("planted.toml", &String::from_iter(claims));
    let lines = with_planted_faults(&desk, "planted.toml");
    for (claim, words) in faults {
        let case = lines.case(claim, "trigger");
        assert!(case.outcome == Outcome::Wrong && case.detail.contains(words), "{claim}: {}", case.detail);
    }
}

#[test]
fn what_has_no_reference_of_its_own_is_not_checked() {
    let desk = Desk::new();
    for (call, words) in [
        ("torch.rand_like", "it draws random numbers"),
        ("torch.empty_like", "whatever was in memory"),
        ("torch.special.airy_ai", "would be the kernel under test"),
    ] {
        let text =
            file("f64", &["{ input = 'x', shape = [8] }", &format!("{{ call = '{call}', args = 'x' }}")]);
        let cell = run(&desk, &text, ON_CPU).lines().cells.remove(0);
        assert!(Answer::of(&cell) == Answer::NotChecked && cell.reason.contains(words), "{cell:?}");
    }
}

#[test]
fn a_call_at_the_edge_of_its_reference_gets_no_false_verdict() {
    let cases = run(&Desk::new(), include_str!("../cases/edges.toml"), ON_CPU).exits(1).lines().cases;
    assert_eq!(cases.len(), 15);
    for case in cases {
        let answer = match case.outcome {
            Outcome::Pass => "right",
            Outcome::Wrong | Outcome::NonFinite => "wrong",
            _ => "unchecked",
        };
        assert!(case.claim.starts_with(answer), "{}: {}", case.claim, case.detail);
    }
}

#[test]
fn odd_gradients_are_no_faults() {
    let claim = |name: &str, values: &str, call: &str| {
        format!(
            "[[claim]]\nname = '{name}'\ntrigger.steps = [{{ input = 'x', values = {values} }}, \
             {{ call = {call}, out = 'y' }}, {{ grad = 'y', of = 'x' }}]\n"
        )
    };
    let claims = [
        claim("at-a-pole", "[-1.0, 0.5, 2.0]", "'torch.log1p', args = 'x'"),
        claim("masked", "[-1.0, 0.5, 2.0]", "'torch.add', args = ['x', -inf]"),
        claim("zeros-without-memory", "[-1.0, 0.5, 2.0]", "'torch.sgn', args = 'x'"),
        claim("at-a-kink", "[0.0, 0.5, -2.0]", "'torch.abs', args = 'x'"),
    ];
    let cases =
        run(&Desk::new(), &format!("dtypes = 'f32'\n{}", claims.concat()), ON_CPU).exits(0).lines().cases;
    assert_eq!(Vec::from_iter(cases.iter().map(|case| case.outcome)), [Outcome::Pass; 4], "{cases:?}");
}

#[test]
fn a_bad_call_is_refused_with_its_line_and_the_nearest_name() {
    let desk = Desk::new();
    for (call, words) in [
        ("'torch.nn.functional.softplsu', args = 'x'", "did you mean `torch.nn.functional.softplus`"),
        ("'torch.functional.nn.relu', args = 'x'", "is no operator; did you mean"),
        ("'torch.op.aten.add.Tensor', args = ['x', 'x']", "did you mean `torch.ops.aten.add.Tensor`"),
        ("'F.softplus', args = 'x', kwargs = { betta = 2 }", "did you mean `beta`"),
        ("'torch.add', args = ['x', 'xx']", "there is no tensor `xx`"),
        ("'torch.save', args = ['x', 'stolen']", "touches files"),
        ("'torch.load', args = 'stolen'", "touches files"),
        ("'torch.ops.aten.from_file.default', args = 'stolen'", "touches files"),
        ("'torch.set_num_threads', args = 1", "is no operator"),
        ("'Tensor.apply_', args = ['x', 'print']", "is no operator"),
        ("'os.system', args = 'touch stolen'", "is no operator"),
    ] {
        let text = file("f32", &["{ input = 'x', shape = [8] }", &format!("{{ call = {call} }}")]);
        let said = run(&desk, &text, ON_CPU).exits(2).err;
        assert!(said.contains("case.toml, line 5: ") && said.contains(words), "{said}");
    }
    assert!(!desk.path("stolen").exists());
}

#[test]
fn a_framework_that_lacks_a_call_does_not_run_it() {
    let text = file("f32", &["{ input = 'x', shape = [8] }", "{ call = 'torch.digamma', args = 'x' }"]);
    let cell = run(&Desk::new(), &text, "--backend candle:cpu --format json").lines().cells.remove(0);
    assert!(cell.verdict == Verdict::NotRun && cell.reason.contains("`torch.digamma`"), "{cell:?}");
}

#[test]
fn an_input_comes_from_a_file_which_its_hash_covers_and_its_export_takes_along() {
    let desk = Desk::new();
    let steps = [
        "{ input = 'x', file = 'x.safetensors' }",
        "{ call = 'torch.mm', args = ['x', 'x'], kwargs = { out = 'x' } }",
    ];
    let hashes = [1.0, 2.0].map(|first| {
        let tensor =
            HostTensor::from_f64(DType::F32, vec![40, 40], (0..1600).map(|at| first + f64::from(at % 7)));
        faultline_protocol::tensors::save(&desk.path("x.safetensors"), [(&"x".into(), &tensor)]).unwrap();
        let case = run(&desk, &file("f32", &steps), ON_CPU).exits(1).lines().cases.remove(0);
        assert_eq!(case.outcome, Outcome::Wrong);
        case.program_hash
    });
    assert_ne!(hashes[0], hashes[1]);
    desk.run("export case.toml --backend torch:cpu --out out").exits(0);
    fs::remove_file(desk.path("x.safetensors")).unwrap();
    let ran = duct::cmd!(python(), "-I", desk.path("out/case-repro.py")).stdout_null().unchecked().run();
    assert_eq!(ran.unwrap().status.code(), Some(1));
    let outside = file("f32", &["{ input = 'x', file = '../x.safetensors' }", steps[1]]);
    assert!(run(&desk, &outside, ON_CPU).exits(2).err.contains("beside the case file"));
}

#[test]
fn the_corpus_finds_each_kind_of_call_and_exports_it() {
    let desk = Desk::new();
    for (name, cure) in [
        ("logcumsumexp-jvp", None),
        ("mm-into-its-factor", Some(("out=x", "out=spare"))),
        ("compiled-remainder-nan", Some(("@compiled", ""))),
    ] {
        desk.run(&format!("export {name} --out out")).exits(0);
        assert!(exported(&desk, &format!("{name}-report.md")).contains("this is **reproduced**"), "{name}");
        if let Some((fault, mended)) = cure {
            let (status, printed) =
                alone(&exported(&desk, &format!("{name}-repro.py")).replace(fault, mended));
            assert!(status == 0 && printed.contains("not reproduced"), "{name}: {printed}");
        }
    }
}

#[test]
fn a_refusal_passes_only_where_the_claim_says_so() {
    let desk = Desk::new();
    let overlapping = [
        "{ input = 'x', shape = [8] }",
        "{ view = 'x', out = 'wide', expand = [3, 8] }",
        "{ call = 'Tensor.add_', args = ['wide', 1] }",
    ];
    let text = file("f32", &overlapping);
    let answer = |text: &str| Answer::of(&run(&desk, text, ON_CPU).lines().cells[0]);
    assert_eq!(
        [answer(&text), answer(&format!("refusal = 'pass'\n{text}"))],
        [Answer::BrokenSetup, Answer::Passes]
    );
}
