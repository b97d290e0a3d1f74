use faultline_protocol::Lap;
use faultline_record::Timing;

/// `None` of nothing.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(f64::midpoint(values[(values.len() - 1) / 2], upper))
}

/// The median time of an iteration.
pub fn typical_ns(timing: &Timing) -> Option<f64> {
    median(timing.wall_ns.iter().map(|&ns| ns as f64)).filter(|&ns| ns > 0.0)
}

/// A busy machine only ever adds time, so this is the sample that it disturbed least.
pub fn fastest_ns(timing: &Timing) -> Option<f64> {
    timing.wall_ns.iter().min().map(|&ns| ns as f64).filter(|&ns| ns > 0.0)
}

/// One timing for each label, in the order of their first laps, without the warm-ups.
pub fn timings(laps: &[Lap]) -> Vec<Timing> {
    let mut labels: Vec<&str> = Vec::new();
    for lap in laps {
        if !labels.contains(&&*lap.label) {
            labels.push(&lap.label);
        }
    }
    let timing = |label: &str| {
        let timed = || laps.iter().filter(move |lap| lap.label == label && !lap.warm_up && lap.calls > 0);
        let mut timing = Timing::default();
        timing.label = label.into();
        timing.wall_ns = timed().map(|lap| lap.wall_ns / lap.calls).collect();
        timing.its_per_sec = typical_ns(&timing).map(|ns| 1e9 / ns);
        let (cpu, calls) =
            (timed().map(|lap| lap.cpu_ns).sum::<Option<u64>>(), timed().map(|lap| lap.calls).sum());
        timing.cpu_ns = cpu.and_then(|cpu| cpu.checked_div(calls));
        timing
    };
    labels.into_iter().map(timing).collect()
}

/// The time of the last quarter of the iterations over that of the first.
pub fn slowdown(wall_ns: &[u64]) -> Option<f64> {
    let quarter = Some(wall_ns.len() / 4).filter(|&quarter| quarter >= 2)?;
    let typical = |part: &[u64]| median(part.iter().map(|&ns| ns as f64)).filter(|&ns| ns > 0.0);
    Some(typical(&wall_ns[wall_ns.len() - quarter..])? / typical(&wall_ns[..quarter])?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_the_median_without_the_warm_up() {
        let lap = |label: &str, warm_up, calls, wall_ns| Lap {
            label: label.into(),
            warm_up,
            calls,
            wall_ns,
            cpu_ns: Some(2 * wall_ns),
        };
        let laps = [
            lap("a", true, 1, 9000),
            lap("a", false, 2, 2000),
            lap("b", true, 1, 5),
            lap("a", false, 1, 1000),
            lap("a", false, 1, 7000),
        ];
        let [a, b] = &timings(&laps)[..] else { panic!("two labels") };
        assert_eq!(
            (a.its_per_sec, a.cpu_ns, &a.wall_ns[..]),
            (Some(1e6), Some(5000), &[1000, 1000, 7000][..])
        );
        assert_eq!((b.its_per_sec, b.cpu_ns), (None, None));
    }
}
