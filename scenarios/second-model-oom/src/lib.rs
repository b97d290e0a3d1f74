#![doc = include_str!("../README.md")]

use faultline_scenario::program::{Builder, Fill, Input, Mark, Op, Program, Step};
use faultline_scenario::{
    Backend, Case, Claim, Expectation, Measure, Outcome, Proof, Scenario, Setting, Stack,
};

const MIB: usize = 1 << 20;

pub fn scenario() -> Scenario {
    let mps = || Stack::on(&[Backend::TorchMps]);
    let glibc = Stack::on(&[Backend::TorchCpu, Backend::CandleCpu]).host("x86_64-linux-gnu");
    Scenario::new(
        "second-model-oom",
        "A second model runs out of memory, or crawls, unless the cache is emptied after the first is dropped",
        "https://github.com/pytorch/pytorch/issues/105839",
        claims,
    )
    .reported_on("an 8 GB Apple M1, torch 2.0.1 and a 2.1 nightly", mps())
    .expect(Expectation::may_fail(mps().with("torch", "<2.2"), "reported on torch 2.0.1 and a 2.1 nightly; it depends on the Mac's memory"))
    .expect(Expectation::fails(glibc, "glibc keeps freed memory that lies between live blocks").claims(&["out-of-memory"]))
}

/// Each model as its count of weights and the MiB of one, whatever the dtype.
#[derive(Clone, Copy)]
struct Sizes {
    first: (usize, usize),
    second: (usize, usize),
    /// The second model's attention at the large resolution.
    tokens: usize,
}

const SCALED: Sizes = Sizes { first: (64, 2), second: (3, 40), tokens: 512 };
/// Kandinsky 2.2 in f16: a prior of 6.6 GiB, and a decoder of 1.22 billion parameters.
const REPORTED: Sizes = Sizes { first: (422, 16), second: (58, 40), tokens: 4096 };

fn claims(setting: Setting) -> Vec<Claim> {
    let starved = "the dropped model's memory is still held, and the next model does not fit";
    let smaller = |sizes: Sizes| Sizes { tokens: sizes.tokens / 4, ..sizes };
    let sizes = if setting.full_size { REPORTED } else { SCALED };
    let mut claims = vec![
        claim(setting, "out-of-memory", starved, SCALED, Measure::Budget),
        claim(
            setting,
            "slow",
            "the dropped model's memory is still held, and the next model crawls",
            smaller(sizes),
            Measure::Pace,
        ),
    ];
    claims.extend(
        setting.full_size.then(|| claim(setting, "reported-size", starved, REPORTED, Measure::Capacity)),
    );
    claims
}

fn claim(setting: Setting, name: &str, meaning: &str, sizes: Sizes, measure: Measure) -> Claim {
    let case = |name, write: &dyn Fn(&mut Builder)| Case::new(name, Program::build(setting.dtype, write));
    let claim = Claim::new(name, meaning, case("cache-kept", &|p| second(first(p, sizes), sizes)))
        .measure(measure)
        .control(case("second-alone", &|p| second(p, sizes)))
        .workarounds([
            case("empty-the-cache", &|p| second(first(p, sizes).empty_cache(), sizes)).proof(Proof::Released)
        ]);
    match measure {
        Measure::Pace => claim.symptoms([Outcome::Slow]),
        // If the first model alone does not fit, the cache is not to blame.
        _ => claim.symptoms([Outcome::Oom]).control(case("first-alone", &|p| _ = first(p, sizes))),
    }
}

/// Runs a vector through each weight, and checks the last product.
fn infer(p: &mut Builder, stage: &str, weights: &[String], also: impl Fn(&mut Builder)) {
    p.input("x", &[1, 1024], Fill::normal(1.0)).sample(Mark::Loaded).repeat_within(2, 8, 0.15, |p| {
        p.lap(stage, |p| {
            weights.iter().for_each(|weight| _ = p.op("y", Op::Matmul, &["x", weight]));
            also(p);
        })
        .sample(Mark::Iteration);
    });
    p.read("y");
}

fn weight(p: &Builder, mib: usize) -> [usize; 2] {
    [1024, mib * MIB / 1024 / p.dtype().bytes()]
}

fn first(p: &mut Builder, Sizes { first: (count, mib), .. }: Sizes) -> &mut Builder {
    // A loader's read buffer. Freeing it makes glibc serve all smaller blocks from its heap.
    p.input("buffer", &weight(p, 24), Fill::ONES).free(&["buffer"]);
    let weights: Vec<String> = (0..count).map(|layer| format!("prior{layer}")).collect();
    for name in &weights {
        let loaded = Input::new(name, &weight(p, mib), p.dtype(), Fill::normal(0.03)).from_stream("prior");
        // The small tensors that outlive a model, as its embeddings do.
        p.step(Step::Input(loaded)).input(&format!("{name}_kept"), &[16384], Fill::ONES).step(Step::Sync);
    }
    infer(p, "first", &weights, |_| {});
    p.free(&weights).free(&["x", "y"]).sample(Mark::Freed)
}

fn second(p: &mut Builder, Sizes { second: (count, mib), tokens, .. }: Sizes) {
    let mut weights: Vec<String> = (0..count).map(|layer| format!("decoder{layer}")).collect();
    weights.iter().for_each(|name| _ = p.input(name, &weight(p, mib), Fill::Constant { value: 0.01 }));
    p.input("head", &[1024, 64], Fill::normal(0.03)).input("scores", &[6, tokens, tokens + 32], Fill::ONES);
    weights.push("head".into());
    infer(p, "second", &weights, |p| _ = p.op("attention", Op::Softmax, &["scores"]).free(&["attention"]));
}
