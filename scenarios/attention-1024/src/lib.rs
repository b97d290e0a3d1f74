#![doc = include_str!("../README.md")]

use faultline_pipelines::Processor;
use faultline_scenario::program::{DType, Fill, Op, Program};
use faultline_scenario::{Backend, Case, Claim, Expectation, Outcome, Profile, Scenario, Setting, Stack};

const HALF: &[DType] = &[DType::F16, DType::Bf16];
const REPEATS: u32 = 14;

pub fn scenario() -> Scenario {
    let arc = || Stack::on(&[Backend::TorchXpu]).device(r"\bArc\b.*\bA\d{2,3}M?\b");
    let ipex = "intel-extension-for-pytorch";
    let narrow_sums =
        "candle's softmax adds up half-precision values in half precision, at any size; see narrow-sums";
    let torchvulkan =
        Stack::on(&["torch:vulkan".parse().expect("a well-formed name")]).with("torchvulkan", "==0.2.1");
    let mlx = Stack::on(&["mlx:cpu".parse().expect("a well-formed name")]).with("mlx", "==0.32.5");
    let rounded_logarithm =
        "torchvulkan's softmax is the exp of a log_softmax that is rounded to f16, at any size";
    Scenario::new(
        "attention-1024",
        "Half-precision attention gives bands of wrong rows, or NaN, at 1024x1024 and not at 1080x1080",
        "https://github.com/intel/intel-extension-for-pytorch/issues/519",
        |setting| [claims(setting), pipelines(setting)].concat(),
    )
    .reported_on("Intel Arc A770 and A750, IPEX 2.1.10", arc())
    .expect(
        Expectation::may_fail(arc().with(ipex, "<2.1.20"), "reported on Arc A-series before IPEX 2.1.20")
            .dtypes(HALF),
    )
    .expect(Expectation::passes(arc().with(ipex, ">=2.1.20"), "its reporter saw it fixed in IPEX 2.1.20"))
    .expect(
        Expectation::fails(Stack::on(&[Backend::CandleCpu]).with("candle", "==0.11.1"), narrow_sums)
            .claims(&["bmm", "sliced"])
            .cases(&["1024x1024", "1080x1080"])
            .dtypes(HALF)
            .symptom(Outcome::Wrong),
    )
    .expect(
        Expectation::fails(mlx, "MLX's softmax on the CPU sums in half precision; see mlx-half-softmax")
            .claims(&["bmm", "sliced"])
            .cases(&["1024x1024", "1080x1080"])
            .dtypes(HALF)
            .symptom(Outcome::Wrong),
    )
    .expect(
        Expectation::may_fail(torchvulkan, rounded_logarithm)
            .claims(&["bmm", "sliced"])
            .cases(&["1024x1024", "1080x1080"])
            .dtypes(&[DType::F16])
            .symptom(Outcome::Wrong),
    )
}

/// One of SDXL's attention layers.
#[derive(Clone, Copy)]
struct Layer {
    suffix: &'static str,
    batch: usize,
    heads: usize,
    dim: usize,
    /// At 1024x1024 and 2048x512, then at 1080x1080.
    tokens: [usize; 2],
}

const LAYERS: [Layer; 3] = [
    Layer { suffix: "", batch: 2, heads: 10, dim: 64, tokens: [4096, 4624] },
    Layer { suffix: "-second-level", batch: 2, heads: 20, dim: 64, tokens: [1024, 1156] },
    Layer { suffix: "-vae", batch: 1, heads: 1, dim: 512, tokens: [16384, 18225] },
];

fn claims(setting: Setting) -> Vec<Claim> {
    let (bmm, sliced) = (Op::BmmAttention { slice: None }, |heads| Op::BmmAttention { slice: Some(heads) });
    if !setting.full_size {
        // The token count is what the report is about, so everything else is cut.
        let cut = |heads, dim| Layer { batch: 1, heads, dim, ..LAYERS[0] };
        return vec![
            claim(setting, "sdpa", &Op::Sdpa, cut(1, 64)),
            claim(setting, "bmm", &bmm, cut(1, 16)),
            claim(setting, "sliced", &sliced(1), cut(2, 8)),
        ];
    }
    let forms = |layer: Layer| {
        let slices = (layer.heads > 1).then(|| ("sliced", sliced(layer.heads / 2)));
        [("sdpa", Op::Sdpa), ("bmm", bmm.clone())]
            .into_iter()
            .chain(slices)
            .map(move |(name, op)| claim(setting, name, &op, layer))
    };
    LAYERS.into_iter().flat_map(forms).collect()
}

fn claim(setting: Setting, name: &str, op: &Op, layer: Layer) -> Claim {
    let case = |name, dtype, tokens| Case::new(name, attend(setting, dtype, op, layer, tokens));
    let meaning = "attention is corrupt at the token count of 1024x1024, and healthy in its controls";
    Claim::new(&format!("{name}{}", layer.suffix), meaning, case("1024x1024", setting.dtype, layer.tokens[0]))
        .symptoms([Outcome::Wrong, Outcome::NonFinite])
        .control(case("1080x1080", setting.dtype, layer.tokens[1]))
        .control(case("f32", DType::F32, layer.tokens[0]))
}

fn attend(
    setting: Setting,
    dtype: DType,
    op: &Op,
    Layer { batch, heads, dim, .. }: Layer,
    tokens: usize,
) -> Program {
    let shape = |tokens| {
        if *op == Op::Sdpa { vec![batch, heads, tokens, dim] } else { vec![batch * heads, tokens, dim] }
    };
    let (least, seconds) = match setting.profile {
        Profile::Full => (REPEATS, 0.0),
        Profile::Quick => (1, if setting.full_size { 5.0 } else { 0.6 }),
    };
    Program::build(dtype, |p| {
        // A small warm-up, so that a single slow pass can be timed too.
        p.input("small", &shape(64), Fill::ONES)
            .lap("attention", |p| _ = p.op("warm", op.clone(), &["small"; 3]))
            .free(&["small", "warm"]);
        for name in ["q", "k", "v"] {
            p.input(name, &shape(tokens), Fill::normal(1.0));
        }
        p.repeat_within(least, REPEATS, seconds, |p| {
            p.lap("attention", |p| _ = p.op("out", op.clone(), &["q", "k", "v"])).read("out").free(&["out"]);
        });
    })
}

fn pipelines(setting: Setting) -> Vec<Claim> {
    let claim = |processor: Processor, suffix: &str, size: (u32, u32)| {
        let case = |size: (u32, u32)| {
            Case::new(&format!("{}x{}", size.0, size.1), faultline_pipelines::sdxl(setting, processor, size))
        };
        let meaning = "SDXL's picture is corrupt at this size, and healthy at 1080x1080";
        Claim::new(&format!("pipeline-{}{suffix}", processor.name()), meaning, case(size))
            .symptoms([Outcome::Wrong, Outcome::NonFinite])
            .control(case((1080, 1080)))
    };
    let both = |processor| [claim(processor, "", (1024, 1024)), claim(processor, "-wide", (2048, 512))];
    let all = Processor::ALL.into_iter().flat_map(both).filter(|_| faultline_pipelines::are_in(setting));
    all.take(if setting.profile == Profile::Full { usize::MAX } else { 1 }).collect()
}
