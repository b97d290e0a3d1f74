#![doc = include_str!("../README.md")]

use faultline_pipelines::Before;
use faultline_scenario::program::{Builder, Fill, Input, Mark, Op, Program, Step, View};
use faultline_scenario::{
    Backend, Case, Claim, Expectation, Measure, Outcome, Proof, Scenario, Setting, Stack,
};

const MIB: usize = 1 << 20;
const ROWS: usize = 1024;

const EMPTYING: &str = "Empty the cache between the two models: `torch.mps.empty_cache()` on a Mac, and `malloc_trim(0)` on a CPU under Linux";

pub fn scenario() -> Scenario {
    let mps = || Stack::on(&[Backend::TorchMps]);
    let glibc = Stack::on(&[Backend::TorchCpu, Backend::CandleCpu]).host("x86_64-linux-gnu");
    let wgpu = Stack::on(&[Backend::WgpuVulkan, Backend::WgpuDx12]);
    let blocks = "wgpu keeps a whole block of memory while one small buffer in it lives, and cannot be made to give it back";
    let torchvulkan = Stack::on(&["torch:vulkan".parse().expect("a well-formed name")]);
    let same = "torchvulkan keeps a whole block of memory while one small tensor in it lives, even with its cache emptied";
    Scenario::new(
        "second-model-oom",
        "A second model runs out of memory, or crawls, unless the cache is emptied after the first is dropped",
        "https://github.com/pytorch/pytorch/issues/105839",
        claims,
    )
    .reported_on("an 8 GB Apple M1, torch 2.0.1 and a 2.1 nightly", mps())
    .expect(Expectation::may_fail(mps().with("torch", "<2.2"), "reported on torch 2.0.1 and a 2.1 nightly; it depends on the Mac's memory"))
    .expect(Expectation::fails(glibc, "glibc keeps freed memory that lies between live blocks").claims(&["out-of-memory"]))
    .expect(Expectation::may_fail(wgpu, blocks).claims(&["out-of-memory"]).cases(&["cache-kept", "empty-the-cache"]))
    .expect(Expectation::may_fail(torchvulkan, same).claims(&["out-of-memory"]).cases(&["cache-kept", "empty-the-cache"]))
}

/// Each model as its count of weights and the MiB of one, whatever the dtype.
#[derive(Clone, Copy)]
struct Sizes {
    first: (usize, usize),
    second: (usize, usize),
    /// How much of each weight is multiplied. A library's scratch space for the whole of one would
    /// dwarf a small model.
    used_rows: usize,
    /// The second model's attention at the large resolution.
    tokens: usize,
}

const SCALED: Sizes = Sizes { first: (64, 2), second: (3, 40), used_rows: 16, tokens: 256 };
/// Kandinsky 2.2 in f16: a prior of 6.6 GiB, and a decoder of 1.22 billion parameters.
const REPORTED: Sizes = Sizes { first: (422, 16), second: (58, 40), used_rows: ROWS, tokens: 4096 };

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
    claims.extend(faultline_pipelines::are_in(setting).then(|| pipeline(setting, starved)));
    claims
}

fn pipeline(setting: Setting, meaning: &str) -> Claim {
    let case = |name, before| Case::new(name, faultline_pipelines::kandinsky(setting, before));
    Claim::new("pipeline", meaning, case("cache-kept", Before::Prior))
        .measure(Measure::Capacity)
        .symptoms([Outcome::Oom])
        .control(case("decoder-alone", Before::Nothing))
        .workarounds([case("empty-the-cache", Before::PriorAndEmptying)
            .proof(Proof::Released)
            .advice(EMPTYING)])
}

fn claim(setting: Setting, name: &str, meaning: &str, sizes: Sizes, measure: Measure) -> Claim {
    let case = |name, write: &dyn Fn(&mut Builder)| Case::new(name, Program::build(setting.dtype, write));
    let mut claim = Claim::new(name, meaning, case("cache-kept", &|p| second(first(p, sizes), sizes)))
        .measure(measure)
        .control(case("second-alone", &|p| second(p, sizes)))
        .workarounds([case("empty-the-cache", &|p| second(first(p, sizes).empty_cache(), sizes))
            .proof(Proof::Released)
            .advice(EMPTYING)]);
    // The report is of a model that crawls.
    claim.slower = 200.0;
    match measure {
        Measure::Pace => claim.symptoms([Outcome::Slow]),
        // If the first model alone does not fit, the cache is not to blame.
        _ => claim.symptoms([Outcome::Oom]).control(case("first-alone", &|p| _ = first(p, sizes))),
    }
}

/// Runs a batch through each weight and then a head, whose result is checked.
fn infer(p: &mut Builder, stage: &str, weights: &[String], rows: usize, also: impl Fn(&mut Builder)) {
    p.input("x", &[8, rows], Fill::normal(1.0)).input("head", &[rows, 64], Fill::normal(0.03));
    p.sample(Mark::Loaded).repeat_within(2, 8, 0.1, |p| {
        p.lap(stage, |p| {
            for weight in weights {
                p.view("used", weight, View::narrow(0, 0, rows)).op("y", Op::Matmul, &["x", "used"]);
            }
            also(p.free(&["used"]).op("y", Op::Matmul, &["x", "head"]));
        })
        .sample(Mark::Iteration);
    });
    p.read("y");
}

fn weight(p: &Builder, mib: usize) -> [usize; 2] {
    [ROWS, mib * MIB / ROWS / p.dtype().bytes()]
}

fn first(p: &mut Builder, Sizes { first: (count, mib), used_rows, .. }: Sizes) -> &mut Builder {
    // A loader's read buffer. Freeing it makes glibc serve all smaller blocks from its heap.
    p.input("buffer", &weight(p, 24), Fill::ONES).free(&["buffer"]);
    let weights: Vec<String> = (0..count).map(|layer| format!("prior{layer}")).collect();
    // The small tensors that outlive a model, as its embeddings do. Together they have to be more
    // than the gaps that a process starts with can take, or they would not lie between the weights.
    let kept = [MIB / 8 / p.dtype().bytes()];
    for name in &weights {
        let loaded = Input::new(name, &weight(p, mib), p.dtype(), Fill::normal(0.03)).from_stream("prior");
        p.step(Step::Input(loaded)).input(&format!("{name}_kept"), &kept, Fill::ONES).step(Step::Sync);
    }
    infer(p, "first", &weights, used_rows, |_| {});
    p.free(&weights).free(&["x", "head", "y"]).sample(Mark::Freed)
}

fn second(p: &mut Builder, Sizes { second: (count, mib), used_rows, tokens, .. }: Sizes) {
    let weights: Vec<String> = (0..count).map(|layer| format!("decoder{layer}")).collect();
    weights.iter().for_each(|name| _ = p.input(name, &weight(p, mib), Fill::Constant { value: 0.01 }));
    p.input("scores", &[6, tokens, tokens + 32], Fill::ONES);
    infer(p, "second", &weights, used_rows, |p| {
        _ = p.op("attention", Op::Softmax, &["scores"]).free(&["attention"])
    });
}
