//! An exported script cannot call the judge, so it carries the rule for leaks as Python.

use super::{FEWEST_SAMPLES, LEAK_RATE, NOTICEABLE, RISE};

/// The source of a function `leaks(samples)`, with the judge's own limits.
pub fn leak_rule_in_python() -> String {
    let limits = format!(
        "FEWEST_SAMPLES, NOTICEABLE, RISE, LEAK_RATE = {FEWEST_SAMPLES}, {}, {}, {LEAK_RATE}",
        NOTICEABLE.0, RISE.0
    );
    let lines = include_str!("leaks.py").lines();
    lines
        .map(|line| if line.starts_with("FEWEST_SAMPLES") { &limits } else { line })
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use faultline_program::{Mark, mix};
    use faultline_record::{Bytes, Counter, MemorySeries, Shape};

    use crate::{Context, growth};

    const HELD: Counter = Counter::ProcessResident;

    /// A leak, a cache and noise, each of any size, with up to two emptyings.
    fn series(seed: u64) -> MemorySeries {
        let pick = |at, from: &[u64]| from[mix(seed, at) as usize % from.len()];
        let (samples, every, stops) =
            (pick(0, &[10, 18, 30, 48]), pick(1, &[1, 8, 40]), pick(2, &[0, 1, 2, 2]));
        let (leak, cache) = (pick(3, &[0, 150, 300, 600, 1200, 4000]), pick(4, &[0, 0, 300, 3000]));
        let (full, noise) = (pick(5, &[5, 99]), pick(6, &[1, 1000, 5000]));
        let mut series = MemorySeries::default();
        for at in 1..=samples {
            let kept = 200_000 + leak * at + mix(seed, 9 + at) % noise;
            let mut push =
                |mark, kib: u64| series.push(0, at * every, mark, &[(HELD, Bytes(kib << 10))].into());
            push(Mark::Iteration, kept + cache * at.min(full));
            if [samples * 2 / 3, samples][..stops as usize].contains(&at) {
                push(Mark::Freed, kept + cache * at.min(full));
                push(Mark::Emptied, kept);
            }
        }
        series
    }

    #[test]
    fn the_port_gives_the_judges_answers() {
        let (mut script, mut answers) = (super::leak_rule_in_python(), Vec::new());
        for series in (0..600).map(series) {
            let points = series
                .points(HELD)
                .map(|(mark, done, held)| (format!("{mark:?}").to_lowercase(), done, held.0));
            script +=
                &format!("\nr = leaks({:?})\nprint(r and f'{{r[0]}} {{r[1]:.0f}}')", Vec::from_iter(points));
            let judged = growth(&series, &Context { counters: vec![HELD], ..Context::default() });
            let leaks = if judged.shape == Shape::Leak { "True" } else { "False" };
            answers
                .push(judged.bytes_per_iteration.map_or("None".into(), |rate| format!("{leaks} {rate:.0}")));
        }
        let python = if cfg!(windows) { "python" } else { "python3" };
        let printed = duct::cmd!(python, "-").stdin_bytes(script).read().unwrap();
        assert_eq!(Vec::from_iter(printed.lines()), answers);
        for kind in ["True", "False", "None"] {
            assert!(answers.iter().filter(|answer| answer.starts_with(kind)).count() > 50, "{kind}");
        }
    }
}
