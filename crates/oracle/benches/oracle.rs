//! The oracle's parts at a usual size and at ten times that. Their throughput should not fall.
//! `cargo xtask bench oracle`

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use faultline_oracle::expect;
use faultline_program::{DType, Fill, Op, Program};

fn parts(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("layer_norm");
    group.sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    for rows in [400, 4000] {
        let program = Program::build(DType::F16, |p| {
            let op = Op::LayerNorm { eps: 1e-5, weight: false, bias: false };
            p.input("x", &[rows, 1000], Fill::normal(1.0)).op("y", op, &["x"]).read("y");
        });
        let streams = program.streams(1);
        let expected = expect(&program, &streams).remove(0);
        let honest = expected.honest();
        group.throughput(Throughput::Elements(rows as u64 * 1000));
        group.bench_function(BenchmarkId::new("inputs", rows), |bencher| bencher.iter(|| program.streams(1)));
        group.bench_function(BenchmarkId::new("reference", rows), |bencher| {
            bencher.iter(|| expect(&program, &streams))
        });
        group.bench_function(BenchmarkId::new("compare", rows), |bencher| {
            bencher.iter(|| expected.compare(&honest))
        });
    }
}

criterion_group!(benches, parts);
criterion_main!(benches);
