//! ONNX Runtime, OpenVINO, IREE and MLX, as they really are.

use faultline_envs::Envs;
use faultline_record::{Bench, Blame, Diagnosis, Line, Outcome, Precision, Verdict};

use crate::support::{Desk, Ran, python_folder};

const ALL: &str = "onnxruntime:cpu,openvino:cpu,iree:cpu,mlx:cpu";

fn last_line(ran: &Ran) -> Line {
    serde_json::from_str(ran.out.lines().last().unwrap_or_default()).unwrap_or_else(|_| panic!("{ran:?}"))
}

fn diagnosis(ran: &Ran) -> Diagnosis {
    if let Line::Diagnosis(own) = last_line(ran) { *own } else { panic!("{ran:?}") }
}

fn bench(ran: &Ran) -> Bench {
    if let Line::Bench(own) = last_line(ran) { *own } else { panic!("{ran:?}") }
}

/// Saves a graph in ONNX's text form as a file.
fn save(desk: &Desk, name: &str, graph: &str) {
    let backend = faultline_adapters::usual_for_onnx();
    let worker = faultline_adapters::of(backend.framework()).unwrap().python().unwrap();
    let python =
        worker.environment(backend, &Envs::new(faultline_envs::cache_folder(), |_| {}), &[]).unwrap();
    let code = "import onnx.parser, sys; onnx.save(onnx.parser.parse_model(sys.argv[1]), sys.argv[2])";
    let header = if graph.starts_with('<') { "" } else { "<ir_version: 8, opset_import: [\"\" : 18]> " };
    let text = format!("{header}{graph}");
    duct::cmd!(python.executable, "-c", code, text, desk.path(name)).run().unwrap();
}

#[test]
fn every_runtime_runs_steps_and_says_what_it_computed_in() {
    let desk = Desk::new();
    desk.write(
        "block.toml",
        r#"dtypes = ["f16"]
        trigger.steps = [
          { input = "x", shape = [1, 4, 9, 9] }, { input = "w", shape = [8, 4, 3, 3] },
          { op = "conv2d", args = ["x", "w"], out = "y" }, { op = "silu", args = ["y"], out = "z" }, { op = "amax", args = ["z"], dims = [2] },
        ]"#,
    );
    let cases = desk.run(&format!("run block.toml --backend {ALL} --format json")).exits(0).lines().cases;
    assert_eq!(cases.len(), 4);
    for case in &cases {
        assert!(
            case.outcome == Outcome::Pass && case.its_per_sec.is_some() && case.peak_bytes.is_some(),
            "{case:?}"
        );
        assert!(
            case.error.is_some_and(|error| error < 0.01) && case.timings[0].yardsticks.is_some(),
            "{case:?}"
        );
        assert_eq!(case.computed_in.is_some(), case.detail.contains("computed in f32"), "{case:?}");
    }
    if cfg!(target_arch = "x86_64") {
        let onnxruntime =
            cases.iter().find(|own| own.backend == faultline_adapters::usual_for_onnx()).unwrap();
        assert_eq!(
            (onnxruntime.computed_in, onnxruntime.provider.as_deref()),
            (Some(Precision::F32), Some("CPUExecutionProvider"))
        );
    }
}

#[test]
fn the_known_faults_fire_and_so_do_their_exports() {
    let desk = Desk::new();
    for (scenario, backend) in [
        ("mlx-half-softmax", "mlx:cpu"),
        ("mlx-half-cumsum", "mlx:cpu"),
        ("iree-vulkan-f16", "iree:vulkan"),
        ("onnxruntime-lp-norm", "onnxruntime:cpu"),
    ] {
        let pin = faultline_corpus::scenarios()
            .into_iter()
            .chain(faultline_corpus::swept())
            .find(|own| own.name == scenario);
        let pin = pin.unwrap().seen.unwrap().bad.remove(0);
        let ran = desk.run(&format!("export {scenario} --backend {backend} --with {pin}")).exits(0);
        assert!(ran.err.contains("is reproduced here") && !ran.err.contains("warning"), "{ran:?}");
        assert!(desk.path(&format!("{scenario}-repro.py")).exists());
    }
    let cells = desk
        .run("run mlx-half-cumsum --dtype f16 --backend mlx:cpu --with mlx==0.32.5 --format json")
        .exits(0)
        .lines();
    assert_eq!(cells.cells[0].verdict, Verdict::Reproduced);
    assert_eq!(cells.case("bug", "compute-in-f32").workaround.unwrap().cured, Some(true));
}

#[test]
fn a_plain_run_installs_none_of_them() {
    assert!(!faultline_runner::candidates().into_iter().any(faultline_adapters::runs_only_when_named));
    let ran = Desk::new().run("doctor --backend wgpu:dx12,mlx:gpu");
    assert!(!ran.err.contains("installing") && ran.out.contains("mlx:gpu"), "{ran:?}");
}

#[test]
fn a_wrong_node_or_fusion_is_named_and_saved_and_a_healthy_model_is_clean() {
    let desk = Desk::new();
    let graph = "g (float[N, 64] x) => (float[N, 64] y) { a = Tanh(x) b = Exp(a) c = Mul(b, x) d = Sub(c, a) e = Abs(d) y = Sqrt(e) }";
    save(&desk, "chain.onnx", graph);
    let healthy = diagnosis(&desk.run("diagnose chain.onnx --backend openvino:cpu --format json").exits(0));
    assert_eq!((healthy.verdict, healthy.checked), (Blame::Clean, 6));

    let planted = |args: &str| {
        Ran::from(desk.command(args).env("PYTHONPATH", python_folder("fused")).output().unwrap())
    };
    let fused = diagnosis(&planted("diagnose chain.onnx --format json").exits(1));
    assert!(fused.faults[0].op == "Mul + Sub" && fused.faults[0].workaround.is_some(), "{fused:?}");
    assert_eq!(
        diagnosis(&planted("diagnose diagnosis/chain-small.onnx --format json").exits(1)).faults[0].op,
        "Mul + Sub"
    );
    desk.run("diagnose diagnosis/chain-small.onnx").exits(0);

    let graph = "g (float[1, 4] x) => (float[1, 4] y) <float big = {1e25}> { a = Mul(x, big) b = LpNormalization(a) y = Neg(b) }";
    save(&desk, "norm.onnx", graph);
    let alone = diagnosis(&desk.run("diagnose norm.onnx --with onnxruntime==1.32.0 --format json").exits(1));
    assert_eq!(alone.faults[0].op, "LpNormalization");

    desk.write("pointer.onnx", "version https://git-lfs.github.com/spec/v1\n");
    assert!(desk.run("diagnose pointer.onnx").exits(2).err.contains("Git LFS"));
    assert!(desk.run("diagnose chain.onnx --backend mlx:cpu").exits(2).err.contains("does not read ONNX"));
}

#[test]
fn a_runtime_is_not_blamed_for_a_fault_of_the_reference() {
    let desk = Desk::new();
    let old = r#"<ir_version: 7, opset_import: ["" : 12]> g (float[2, 2, 4] x) => (float[2, 2, 4] y) <float[2] w = {1, 2}>
        { a = BatchNormalization(x, w, w, w, w) y = Softmax(a) }"#;
    save(&desk, "old.onnx", old);
    assert_eq!(diagnosis(&desk.run("diagnose old.onnx --format json").exits(0)).checked, 2);
    let pool = r#"g (float[1, 2, 7, 7] x) => (float[1, 2, H, W] y)
        { y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], auto_pad = "SAME_LOWER">(x) }"#;
    save(&desk, "pool.onnx", pool);
    for command in ["diagnose pool.onnx", "bench pool.onnx --backend onnxruntime:cpu --rounds 2"] {
        // It is 0 once ONNX has mended its pooling.
        let ran = desk.run(command);
        assert!(
            ran.status == 0 || (ran.status == 3 && (ran.out.clone() + &ran.err).contains("may")),
            "{ran:?}"
        );
    }
}

#[test]
fn a_bench_rates_what_is_right_and_nothing_else() {
    let desk = Desk::new();
    desk.write("sums.toml", r#"trigger.steps = [{ input = "x", shape = [4, 4096], fill = 1.0 }, { op = "cumsum", args = ["x"] }]"#);
    let args =
        "bench sums.toml --backend mlx:cpu,torch:cpu --with mlx==0.32.5 --dtype bf16 --rounds 2 --threads 1";
    let found = bench(&desk.run(&format!("{args} --format json")).exits(1));
    let [right, wrong] = &found.cells[..] else { panic!("{found:?}") };
    assert!(
        right.rounds.len() == 2
            && right.interval.is_some()
            && right.first_result_seconds.is_some()
            && !right.fastest,
        "{right:?}"
    );
    assert_eq!((wrong.outcome, wrong.its_per_sec), (Outcome::Wrong, None));
    assert!(desk.run("report").exits(0).out.contains("sums"));

    save(&desk, "m.onnx", "g (float[N, 64] x) => (float[N, 64] y) { a = Tanh(x) y = Softmax(a) }");
    let found = bench(
        &desk.run("bench m.onnx --backend onnxruntime:cpu,candle:cpu --rounds 2 --format json").exits(0),
    );
    let cells = Vec::from_iter(found.cells.iter().map(|own| (own.dtype, own.outcome, own.error.is_some())));
    assert_eq!(cells, [(Precision::F32, Outcome::Unsupported, false), (Precision::F32, Outcome::Pass, true)]);
    assert!(desk.run("bench atention").exits(2).err.contains("attention"));
}
