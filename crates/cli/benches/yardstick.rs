//! How well `check` finds a real slowdown on this machine as it is now, with the yardstick and without.
//! `cargo xtask bench yardstick [RUNS] [threads=N]`
//!
//! Each run times every piece of work in two sizes, of which the larger takes 20/17 as long: 15% fewer it/s. A series is
//! some neighbouring runs of the smaller, and in a slowed one the last three are of the larger.

mod support;

use faultline_program::{DType, Fill, Op, Program};
use faultline_record::Backend;
use faultline_report::changes::{Metric, step};
use faultline_scenario::{Case, Claim};

const BEFORE: usize = 12;
const AFTER: usize = 3;

/// The it/s, the iterations for each yardstick, and the machine's load.
type Point = (f64, f64, Option<f64>);

fn work() -> Vec<(Op, Vec<Vec<usize>>)> {
    vec![
        (Op::Matmul, vec![vec![96, 96]; 2]),
        (Op::Matmul, vec![vec![256, 256]; 2]),
        (Op::Conv2d { padding: 1, stride: 1 }, vec![vec![1, 16, 32, 32], vec![16, 16, 3, 3]]),
        (Op::Sdpa, vec![vec![1, 1, 256, 64]; 3]),
        (Op::Softmax, vec![vec![16, 1024]]),
        (Op::Gelu, vec![vec![64, 1024]]),
    ]
}

fn claim((op, shapes): &(Op, Vec<Vec<usize>>), times: u32) -> Claim {
    let names = &["a", "b", "c"][..shapes.len()];
    let program = Program::build(DType::F32, |p| {
        names.iter().zip(shapes).for_each(|(name, shape)| _ = p.input(name, shape, Fill::normal(1.0)));
        p.bench("work", 0.15, |p| _ = p.repeat(times, |p| _ = p.op("out", op.clone(), names)));
    });
    Claim::new("work", "", Case::new("timed", program))
}

/// Whether `check` alerts of a slowdown after any of the last runs, from `from` on.
fn alerts(series: &[Point], from: usize, with_yardstick: bool, excuses_load: bool) -> bool {
    let cores = faultline_meter::fingerprint().cores.unwrap_or(1);
    (from..=series.len()).any(|runs| {
        let (seen, loads) = (&series[..runs], Vec::from_iter(series[..runs].iter().map(|own| own.2)));
        let steps = match with_yardstick {
            true => step::find_in_steady(&Vec::from_iter(seen.iter().map(|own| own.1))),
            false => step::find(&Vec::from_iter(seen.iter().map(|own| own.0)), Metric::Rate),
        };
        steps.into_iter().any(|own| {
            own.after < own.before && !(excuses_load && step::load_rose(&loads, own, cores).is_some())
        })
    })
}

fn main() {
    let threads = std::env::args().find_map(|word| word.strip_prefix("threads=")?.parse().ok()).unwrap_or(1);
    let mut stacks = [Backend::TorchCpu, "onnxruntime:cpu".parse().unwrap()].map(support::runner);
    let mut all = vec![[Vec::<Point>::new(), Vec::new()]; stacks.len() * work().len()];
    for _ in 0..support::argument().unwrap_or(60) {
        for ((runner, target), series) in stacks.iter_mut().zip(all.chunks_mut(work().len())) {
            runner.options.threads = Some(threads);
            for (work, sizes) in work().iter().zip(series) {
                for (times, points) in [17, 20].into_iter().zip(sizes) {
                    let case = support::trigger(runner, target, &claim(work, times));
                    points.push((
                        case.its_per_sec.unwrap(),
                        1.0 / case.timings[0].yardsticks.unwrap(),
                        case.load,
                    ));
                }
            }
        }
    }
    for with_yardstick in [true, false] {
        let excuses_load = !with_yardstick || threads > 1;
        let (mut found, mut false_alerts, mut count, mut noises) = (0, 0, 0, Vec::new());
        for [usual, slower] in &all {
            let logs =
                Vec::from_iter(usual.iter().map(|own| if with_yardstick { own.1 } else { own.0 }.ln()));
            noises.extend(faultline_judge::statistics::variance(&logs).map(f64::sqrt));
            for (usual, slower) in usual.windows(BEFORE + AFTER).zip(slower.windows(BEFORE + AFTER)) {
                let slowed = [&usual[..BEFORE], &slower[BEFORE..]].concat();
                found += usize::from(alerts(&slowed, BEFORE + 1, with_yardstick, excuses_load));
                false_alerts +=
                    [usual, slower].iter().filter(|own| alerts(own, 1, with_yardstick, excuses_load)).count();
                count += 1;
            }
        }
        println!(
            "{} the yardstick: the median series deviates by {:.1}%; found in {found} of {count}; {false_alerts} of {} unchanged ones alert",
            if with_yardstick { "with" } else { "without" },
            100.0 * faultline_judge::median(noises).unwrap(),
            2 * count
        );
    }
}
