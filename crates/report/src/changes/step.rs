//! Steps in a series of figures, against the noise that the series itself has shown.
//!
//! The series is walked as it was recorded. At each run, the last few are compared with up to 30
//! before them, as logarithms. After a step, the runs before it no longer count.

use faultline_judge::median;

use super::Metric;
use faultline_judge::statistics::{mean, student, variance};

pub(super) const FEWEST_BEFORE: usize = 7;
const MOST_BEFORE: usize = 30;
/// A few dozen pages come and go in any process.
const LEAST_BYTES: f64 = 256.0 * 1024.0;
/// How many runs have to show a step, and how rare their mean has to be, as a normal quantile.
const LOOKS: [(usize, f64); 2] = [(3, 2.6), (8, 4.0)];
/// Past this deviation a series comes from a busy machine, whose bad runs come together and are
/// worse than the others let one expect. Each further 1% asks for 0.08 more in that quantile.
const QUIET: f64 = 0.04;
const WARINESS: f64 = 8.0;
const STEADY_NOISES: f64 = 8.0;
const STEADY_LEAST: f64 = 0.10;
pub const FEWEST_RUNS: usize = FEWEST_BEFORE + LOOKS[0].0;

#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The index of the first value at the new level.
    pub at: usize,
    pub before: f64,
    pub after: f64,
}

fn middle(values: &[f64]) -> f64 {
    median(values.iter().copied()).unwrap_or(f64::NAN)
}

/// The least change that matters, however quiet the series, from the level `log`.
fn least(metric: Metric, log: f64) -> f64 {
    match metric {
        Metric::Rate => 0.06,
        Metric::Peak => (LEAST_BYTES / log.exp()).ln_1p().max(0.02),
    }
}

fn differs(before: &[f64], after: &[f64], rarity: f64, least: &dyn Fn(f64, f64) -> f64) -> bool {
    let (level, (n, k)) = (mean(before), (before.len() as f64, after.len() as f64));
    let (shift, noise) = (mean(after) - level, variance(before).unwrap_or(f64::INFINITY).sqrt());
    // One odd run is no step: each has to have moved.
    shift.abs() >= least(level, noise)
        && after.iter().all(|value| (value - level) / shift > 0.25)
        && shift.abs()
            >= student(rarity + WARINESS * (noise - QUIET).max(0.0), n - 1.0)
                * noise
                * (1.0 / n + 1.0 / k).sqrt()
}

/// The machine's load before a drop in it/s and now, if it has risen by a quarter of its cores or
/// more. The drop then says nothing of the work, until the load is back and the drop is not.
pub fn load_rose(loads: &[Option<f64>], step: Step, cores: u32) -> Option<(f64, f64)> {
    let typical = |loads: &[Option<f64>]| median(loads.iter().flatten().copied());
    let before = typical(&loads[step.at.saturating_sub(MOST_BEFORE)..step.at])?;
    let now = typical(&loads[loads.len().saturating_sub(LOOKS[0].0)..])?;
    (step.after < step.before && now - before >= f64::from(cores) / 4.0).then_some((before, now))
}

/// The steps that still hold at the end of the series, the oldest first.
pub fn find(values: &[f64], metric: Metric) -> Vec<Step> {
    find_from(values, |level, _| least(metric, level))
}

/// The same in rates that were measured in yardsticks. What is left of their noise comes in spells, which a smaller
/// step than this cannot be told from.
pub fn find_in_steady(rates: &[f64]) -> Vec<Step> {
    find_from(rates, |level, noise| (STEADY_NOISES * noise).clamp(least(Metric::Rate, level), STEADY_LEAST))
}

/// `least` gives the least change that matters, from a level and its noise.
fn find_from(values: &[f64], least: impl Fn(f64, f64) -> f64) -> Vec<Step> {
    let logs: Vec<f64> = values.iter().map(|value| value.ln()).collect();
    let (mut steps, mut start) = (Vec::<Step>::new(), 0);
    for end in FEWEST_RUNS..=logs.len() {
        let before = |at: usize| &logs[start.max(at.saturating_sub(MOST_BEFORE))..at];
        let looks = LOOKS.into_iter().filter(|(runs, _)| end >= start + FEWEST_BEFORE + runs);
        let Some(at) = looks
            .map(|(runs, rarity)| (end - runs, rarity))
            .find(|&(at, rarity)| differs(before(at), &logs[at..end], rarity, &least))
            .map(|(at, _)| at)
        else {
            continue;
        };
        // The step may have come a little before or after the runs that showed it.
        let (old, new) = (middle(before(at)), middle(&logs[at..end]));
        let misfit = |split: usize| {
            (at - 4..end).map(|run| (logs[run] - if run < split { old } else { new }).powi(2)).sum::<f64>()
        };
        start = (at - 4..end).min_by(|&a, &b| misfit(a).total_cmp(&misfit(b))).unwrap_or(at);
        steps.push(Step { at: start, before: old, after: new });
    }
    // Later runs say better what the new level is, and whether it lasted.
    let ends: Vec<usize> = steps.iter().skip(1).map(|step| step.at).chain([logs.len()]).collect();
    let now = middle(&logs[logs.len().saturating_sub(LOOKS[0].0)..]);
    let holds = |(step, end): (Step, usize)| {
        let after = middle(&logs[step.at..end.min(step.at + MOST_BEFORE)]);
        let lasted =
            [after, now].iter().all(|level| (level - step.before) / (step.after - step.before) > 0.5);
        lasted.then(|| Step { at: step.at, before: step.before.exp(), after: after.exp() })
    };
    steps.into_iter().zip(ends).filter_map(holds).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each level for so many runs, with a wobble of 1%.
    fn found(levels: &[(f64, usize)]) -> Vec<usize> {
        let levels = levels.iter().flat_map(|&(level, runs)| std::iter::repeat_n(level, runs));
        let values: Vec<f64> =
            levels.enumerate().map(|(run, level)| level * (1.0 + 0.01 * (run as f64).sin())).collect();
        find(&values, Metric::Rate).iter().map(|step| step.at).collect()
    }

    #[test]
    fn a_step_is_placed_at_its_first_run_for_as_long_as_it_holds() {
        assert_eq!(found(&[(100.0, 12), (80.0, 3)]), [12]);
        assert_eq!(found(&[(100.0, 12), (80.0, 200)]), [12]);
        assert_eq!(found(&[(100.0, 12), (80.0, 12), (60.0, 3)]), [12, 24]);
        assert_eq!(found(&[(100.0, 12), (80.0, 4), (100.0, 3)]), [0; 0]);
    }

    #[test]
    fn a_rise_in_load_excuses_a_drop_only_while_it_lasts() {
        let drop = Step { at: 3, before: 100.0, after: 50.0 };
        let rose = |loads: &[f64], cores| {
            load_rose(&loads.iter().copied().map(Some).collect::<Vec<_>>(), drop, cores).is_some()
        };
        assert!(rose(&[1.0, 1.0, 1.0, 4.0, 4.0, 4.0], 2) && !rose(&[1.0, 1.0, 1.0, 4.0, 4.0, 4.0], 64));
        assert!(!rose(&[1.0, 1.0, 1.0, 4.0, 4.0, 4.0, 1.0, 1.0], 2) && !rose(&[4.0; 6], 2));
    }

    #[test]
    fn an_odd_run_a_tiny_step_and_a_short_series_are_no_steps() {
        for levels in [
            &[(100.0, 20), (30.0, 1), (100.0, 5)][..],
            &[(100.0, 20), (98.0, 20)],
            &[(100.0, 4), (50.0, 4)],
            &[],
        ] {
            assert_eq!(found(levels), [0; 0], "{levels:?}");
        }
    }
}
