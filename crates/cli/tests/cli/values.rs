//! The one judge, as scripts and case files reach it.

use std::collections::BTreeSet;

use faultline_record::{Outcome, Verdict};

use crate::support::Answer::{self, *};
use crate::support::Desk;

const START: &str = "import faultline, numpy, torch\nimport torch.nn.functional as F\n\
    x = torch.linspace(1, 2, 64, dtype=torch.float64).sqrt()\nz = torch.complex(x, x)\n";

/// The arguments of `faultline.compare`, after the name.
pub const COMPARISONS: [(&str, Answer); 24] = [
    ("torch.tensor([2**24 + 1]), torch.tensor([2**24])", Fails),
    ("torch.tensor([2**60 + 1]), numpy.array([2**60])", Fails),
    ("torch.tensor([3], dtype=torch.uint8), torch.tensor([3])", Passes),
    ("x > 1.2, x > 1.3", Fails),
    ("x.float().double(), x", Fails),
    ("x * (1 + 2**-52), x", Passes),
    ("z.conj(), z", Fails),
    ("z.to(torch.cfloat), z", Passes),
    ("z.to(torch.cfloat).to(torch.cdouble), z", Fails),
    ("x.float(), x.numpy()", Passes),
    ("x.numpy().astype('f2'), x", Passes),
    ("x.to(torch.float8_e4m3fn), x", Passes),
    ("x.to(torch.float8_e5m2), x", Passes),
    ("(2 * x).to(torch.float8_e4m3fn), x", Fails),
    ("x.float()[:1], x", Fails),
    ("1000 * x.float(), x, x.float() * torch.nan", NotChecked),
    ("1.5 * x.float(), x, 1.5 * x.float()", NotChecked),
    ("x.float(), x * torch.nan", Fails),
    ("x.half() * torch.inf, x * 1e6", Passes),
    ("x.half() * torch.inf, x", Fails),
    ("x.float() * torch.nan, x * torch.nan", NotChecked),
    ("torch.eye(64) + 3e-8, numpy.eye(64)", Passes),
    ("F.gelu(torch.linspace(-8, 1, 4096)), F.gelu(torch.linspace(-8, 1, 4096).double())", Passes),
    ("torch.eye(64) + 1e-5, numpy.eye(64)", Fails),
];

fn answers(scripts: impl IntoIterator<Item = (String, Answer, &'static str)>) {
    let whole = Vec::from_iter(
        scripts.into_iter().map(|(code, answer, words)| (START.to_owned() + &code, answer, words)),
    );
    Desk::new()
        .answers(&[], &Vec::from_iter(whole.iter().map(|(code, answer, words)| (&**code, *answer, *words))));
}

#[test]
fn compare_is_true_in_every_dtype() {
    let more = [
        ("faultline.compare('r' * 17000, x.float() * 9, x)", Fails, "rrr"),
        ("faultline.compare('y', x, x)", NotChecked, "itself"),
        ("faultline.compare('y', x.float()[:0], x[:0])", NotChecked, "no values"),
        ("faultline.compare('y', x.float() + 1e-5, x)", Fails, "no `honest` run"),
        ("faultline.compare(x.float(), x)", BrokenSetup, "`faultline` module"),
        ("faultline.compare('y', x.float(), x)", Passes, "64 values"),
    ];
    let compared = COMPARISONS.map(|(args, answer)| (format!("faultline.compare('y', {args})"), answer, ""));
    answers(compared.into_iter().chain(more.map(|(code, answer, words)| (code.into(), answer, words))));
}

#[test]
fn an_exported_script_judges_as_faultline_does() {
    let desk = Desk::new();
    desk.write("bug.py", &format!("{START}faultline.compare('y', 9 * x.float(), x)\n"));
    desk.run("export bug.py").exits(0);
    let calls = COMPARISONS.map(|(args, _)| format!("print(judged({args}))\n")).concat();
    let exported = std::fs::read_to_string(desk.path("bug-repro.py")).unwrap();
    desk.write("all.py", &exported.replace("faultline.compare('y', 9 * x.float(), x)", &calls));
    let printed = duct::cmd!(crate::support::python(), desk.path("all.py")).read().unwrap();
    let word = |answer| match answer {
        Passes => "right",
        Fails => "wrong",
        _ => "not checked",
    };
    assert_eq!(Vec::from_iter(printed.lines()), COMPARISONS.map(|(_, answer)| word(answer)));
}

#[test]
fn a_trace_says_what_it_could_not_check() {
    let attend = "q = torch.randn(1, 1, 4, 8)\nreal = F.scaled_dot_product_attention\n";
    let traced = |before: &str, work: &str| format!("{before}with faultline.trace({{}}):\n    {work}");
    let drops_nan =
        format!("{attend}F.scaled_dot_product_attention = lambda *args: real(*args).nan_to_num()\n");
    let kernel = |op: &str, wrong: &str| {
        format!("kernels = torch.library.Library('aten', 'IMPL')\nkernels.impl('{op}', {wrong}, 'CPU')\n")
    };
    let in_every_dtype = &kernel("tanh", "torch.sigmoid");
    let late = "calls = iter(range(99))\nwrong = lambda x: x.sinh() / x.cosh() + (next(calls) > 30)\n";
    let pool = format!("{in_every_dtype}from concurrent.futures import ThreadPoolExecutor\n");
    answers([
        (traced("", "pass"), NotChecked, "checked no op"),
        (traced("", "F.dropout2d(torch.ones(4, 8, 4, 4), 0.3)"), NotChecked, "random"),
        (traced("", "F.dropout2d(torch.ones(4, 8, 4, 4), 0.3).exp()"), Passes, "random"),
        (
            traced(&drops_nan, "F.scaled_dot_product_attention(q * torch.nan, q, q)"),
            Fails,
            "scaled_dot_product_attention",
        ),
        (traced(attend, "F.scaled_dot_product_attention(q, q, q, torch.zeros(4, 4).bool())"), Passes, ""),
        (traced("", "F.layer_norm(torch.full((8, 1000), 0.1), [1000])"), Passes, ""),
        (traced("", "torch.ones(8).exp().resize_(4000)"), Passes, ""),
        (traced("", "torch.randn(64, 64).half() % 0.1"), Passes, ""),
        (traced("", "(torch.randn(512, 512) * torch.randn(512)).tanh()"), Passes, "2 ops"),
        (traced(in_every_dtype, "torch.randn(512, 512).tanh()"), Fails, "tanh"),
        (
            traced(
                &format!("{late}{}", kernel("tanh", "wrong")),
                "for _ in range(70): torch.randn(128, 128).tanh()",
            ),
            Fails,
            "tanh",
        ),
        (traced(&pool, "ThreadPoolExecutor().submit(torch.tanh, x).result()"), Fails, "tanh"),
        (
            traced(
                &kernel("tanh_backward", "lambda slope, y: slope * (1 - y)"),
                "x.requires_grad_().tanh().sum().backward()",
            ),
            Fails,
            "tanh_backward",
        ),
        (
            traced(&kernel("remainder.Tensor", "torch.fmod"), "torch.arange(-4, 4) % torch.tensor(3)"),
            Fails,
            "remainder",
        ),
        (
            traced(
                "wrong = torch.compile(lambda x: x.exp() + 1, backend=lambda *_: lambda x: (x.exp(),))\nwrong(x)\n",
                "wrong(x)",
            ),
            Fails,
            "compiled code",
        ),
    ]);
}

#[test]
fn a_result_near_the_limit_has_one_verdict_whatever_the_seed() {
    let desk = Desk::new();
    let input = "{ input = 'x', shape = [2, 4096], fill = 'uniform', low = 0.5, high = 1.5 }";
    desk.write("near.toml", &format!("[trigger]\nsteps = [{input}, {{ op = 'sum', args = ['x'] }}]\n"));
    let run = |seed| {
        desk.run(&format!("run near.toml --backend candle:cpu --dtype f16 --seed {seed} --format json"))
    };
    let cells = Vec::from_iter((100..160).map(|seed| run(seed).lines().cells.remove(0)));
    assert_eq!(BTreeSet::from_iter(cells.iter().map(|cell| cell.verdict)), [Verdict::Reproduced].into());
    assert!(cells.iter().any(|cell| cell.claims[0].marginal) && !desk.run("check").out.contains("broke"));
}

#[test]
fn steps_and_scripts_compute_in_the_dtype_that_they_name() {
    let desk = Desk::new();
    desk.write(
        "wide.toml",
        "dtypes = 'f64'\n[trigger]\nsteps = [{ input = 'x', shape = [2] }, { op = 'exp', args = ['x'] }]\n",
    );
    let cells = desk.run("run wide.toml --backend torch:cpu,candle:cpu --format json").exits(0).lines().cells;
    let seen = Vec::from_iter(cells.iter().map(|cell| format!("{} {}", cell.dtype, cell.verdict)));
    assert_eq!(seen, ["f64 not-reproduced", "f64 not-run"]);
    desk.write("wide.py", "# /// faultline\n# dtypes = ['f64', 'i64']\n# ///\nimport faultline\nraise SystemExit(str(faultline.dtype()))");
    let cases = desk.run("run wide.py --backend torch:cpu --format json").exits(1).lines().cases;
    let seen = Vec::from_iter(cases.iter().map(|case| format!("{} {}", case.dtype, case.detail)));
    assert_eq!(seen, ["f64 SystemExit: torch.float64", "i64 SystemExit: torch.int64"]);
}

#[test]
fn pace_holds_a_case_to_the_stated_limit() {
    let desk = Desk::new();
    // The clock is the script's own, so that a busy machine changes nothing.
    let paced = |millis: u32| {
        format!(
            "code = '''\nimport faultline, time\nnow = [0]\ntime.perf_counter_ns = lambda: now[0]\n\
             for _ in range(5):\n    with faultline.lap():\n        now[0] += {millis} * 10**6\n'''"
        )
    };
    for (limit, outcome) in [("", Outcome::Slow), ("slower = 60", Outcome::Pass)] {
        desk.write(
            "pace.toml",
            &format!("measure = 'pace'\n{limit}\n[trigger]\n{}\n[[control]]\n{}\n", paced(52), paced(33)),
        );
        let trigger = desk.run("run pace.toml --backend torch:cpu --format json").lines().cases.remove(1);
        assert!(trigger.outcome == outcome && trigger.detail.contains("1.58 times"), "{}", trigger.detail);
    }
}
