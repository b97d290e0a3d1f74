//! The tiled matmul and the fused attention beside the naive kernels, on the most capable adapter.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use faultline_program::{DType, Fill, Op, Program, Step};
use faultline_record::{Backend, Framework};
use faultline_worker::Engine;
use faultline_worker_wgpu::Gpu;

fn kernels(criterion: &mut Criterion) {
    let mut backends = Backend::ALL.iter().filter(|backend| backend.framework() == Framework::Wgpu);
    let mut gpu = backends.find_map(|&backend| Gpu::new(backend, None, |_, _| {}).ok()).expect("an adapter");
    eprintln!("on {}", gpu.describe().name);
    let works: [(_, _, &[usize], &[&str]); 2] = [
        ("matmul-512", Op::Matmul, &[512, 512], &["x"; 2]),
        ("attention-2x1024x64", Op::Sdpa, &[1, 2, 1024, 64], &["x"; 3]),
    ];
    for (name, op, shape, args) in works {
        let program =
            Program::build(DType::F32, |p| _ = p.input("x", shape, Fill::normal(1.0)).op("y", op, args));
        let Step::Call(call) = &program.steps[1] else { unreachable!() };
        let x = gpu.upload(DType::F32, shape, &program.streams(0)["x"].bytes).unwrap();
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat).sample_size(10).warm_up_time(Duration::from_secs(1));
        for (kernel, tiled) in [("naive", false), ("tiled", true)] {
            gpu.tuning.tiled = tiled;
            let mut run =
                || gpu.call(call, &vec![&x; args.len()], None).and_then(|_| gpu.synchronize()).unwrap();
            // Compiles the shaders.
            run();
            group.bench_function(kernel, |bencher| bencher.iter(&mut run));
        }
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
