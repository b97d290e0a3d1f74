#![doc = include_str!("../README.md")]

use faultline_scenario::program::{Fill, Mark, Op, Program, Step, mix};
use faultline_scenario::{
    Backend, Case, Claim, Expectation, Measure, Outcome, Proof, Scenario, Setting, Stack,
};

pub fn scenario() -> Scenario {
    let directml = || Stack::on(&[Backend::TorchDirectMl]).device("AMD|Radeon");
    Scenario::new(
        "memory-creep",
        "Repeated generation fills the GPU's memory, which is never given back, and then slows down",
        "https://github.com/microsoft/DirectML/issues/412",
        claims,
    )
    .reported_on("Radeon RX 7900 XTX and 6700 XT on Windows, torch-directml 0.2.0.dev230426", directml())
    .expect(Expectation::may_fail(directml(), "reported on torch-directml 0.2.0, and no fix is known"))
}

fn claims(setting: Setting) -> Vec<Claim> {
    // A picture's sides: the smallest, the step, and the number of steps. There are enough shapes
    // to fill a cache of 1,024 kernels, as oneDNN's is, well before the first stop.
    let (smallest, step, steps) = if setting.full_size { (320, 16, 28) } else { (3, 1, 28) };
    let picture = |height, width| vec![2, 3, smallest + step * height, smallest + step * width];
    let fixed = vec![picture(steps / 2, steps / 2); 192];
    let mut changing: Vec<usize> = (0..steps * steps).collect();
    // Shuffled, so that late iterations are no larger than early ones.
    changing.sort_by_key(|&index| mix(0, index as u64));
    let changing: Vec<_> = changing.into_iter().map(|index| picture(index / steps, index % steps)).collect();

    let case = |name, shapes, emptying| Case::new(name, generate(setting, shapes, emptying));
    let claim = |name, trigger| {
        let meaning = "memory creeps up over repeated generation";
        Claim::new(name, meaning, trigger).measure(Measure::Growth).symptoms([Outcome::Creep, Outcome::Oom])
    };
    let uncached = case("no-primitive-cache", &changing, false)
        .env("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
        .env("LRU_CACHE_CAPACITY", "1")
        .advice("On the CPU, set `ONEDNN_PRIMITIVE_CACHE_CAPACITY=0` and `LRU_CACHE_CAPACITY=1`");
    let mut claims = vec![
        claim("changing-shapes", case("generate", &changing, false)).workarounds([
            case("empty-the-cache", &changing, true)
                .proof(Proof::Released)
                .advice("Empty the framework's cache every few generations"),
            uncached.proof(Proof::LessGrowth).only(Stack::on(&[Backend::TorchCpu])),
        ]),
        claim("fixed-shape", case("generate", &fixed, false)),
    ];
    if faultline_pipelines::are_in(setting) {
        claims.push(claim("pipeline", Case::new("generate", faultline_pipelines::repeated(setting))));
    }
    claims
}

/// A small image network, once for each shape. It stops twice to free its tensors and empty the cache.
fn generate(setting: Setting, shapes: &[Vec<usize>], emptying: bool) -> Program {
    let channels = if setting.full_size { 32 } else { 4 };
    let conv = Op::Conv2d { padding: 1, stride: 1 };
    Program::build(setting.dtype, |p| {
        for (name, inputs, outputs) in [("w1", 3, channels), ("w2", channels, channels), ("w3", channels, 3)]
        {
            p.input(name, &[outputs, inputs, 3, 3], Fill::normal((9.0 * inputs as f64).powf(-0.5)));
        }
        let (early, late) = shapes.split_at(shapes.len() * 2 / 3);
        for (round, shapes) in [early, late].into_iter().enumerate() {
            for shapes in shapes.chunks(8) {
                p.each("x", shapes, Fill::normal(1.0), |p| {
                    p.lap("generate", |p| {
                        p.op("a", conv.clone(), &["x", "w1"]).op("a", Op::Silu, &["a"]).op(
                            "a",
                            conv.clone(),
                            &["a", "w2"],
                        );
                        p.op("picture", conv.clone(), &["a", "w3"]).free(&["a"]);
                    });
                });
                p.sample(Mark::Iteration);
                if emptying {
                    p.step(Step::Sync).empty_cache();
                }
            }
            if round == 1 {
                p.read("picture");
            }
            p.free(&["x", "picture"]).sample(Mark::Freed).empty_cache();
        }
    })
}
