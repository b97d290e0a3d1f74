//! What the rounds of one case on two revisions come to.

use faultline_judge::statistics::Interval;
use faultline_record::{Aspect, Case, Compared, Outcome, Standing, Timing, rate};

/// A changed verdict has to come this often, and a figure needs this many pairs.
pub const FEWEST_ROUNDS: usize = 3;

/// In percent.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub slower: f64,
    pub larger: f64,
}

/// With whether another round could settle it.
pub type Weighed = (Compared, bool);

/// The base's case and the head's.
pub type Pair<'a> = (&'a Case, &'a Case);

fn passes(case: &Case) -> bool {
    case.outcome == Outcome::Pass
}

/// Whether it failed for want of something that the check asks of the code, as a base does that is too old for it.
pub fn cannot_run(case: &Case) -> bool {
    let lacks =
        ["AttributeError", "ImportError", "TypeError"].iter().any(|kind| case.detail.starts_with(kind));
    !case.outcome.ran() || case.broken_setup || (case.outcome == Outcome::Error && lacks)
}

fn verdict(pairs: &[Pair<'_>]) -> Weighed {
    let (base, head) = pairs[0];
    let (bases, heads) = (pairs.iter().map(|own| own.0), pairs.iter().map(|own| own.1));
    let [base_passes, head_passes] =
        [bases.filter(|own| passes(own)).count(), heads.clone().filter(|own| passes(own)).count()];
    let failure = heads.clone().find(|own| !passes(own)).unwrap_or(head);
    let (all, how) = (
        pairs.len(),
        if passes(failure) { "passes".into() } else { format!("{}: {}", failure.outcome, failure.detail) },
    );
    let (standing, detail) = match (base_passes, head_passes) {
        (0, 0) if !head.outcome.ran() && !base.outcome.ran() => (Standing::NotRun, head.detail.clone()),
        (0, 0) if head.broken_setup && base.broken_setup => {
            (Standing::Undecided, format!("its set-up is broken on both: {}", head.detail))
        }
        (0, 0) if (base.outcome, &base.detail) == (head.outcome, &head.detail) => {
            (Standing::StillFailing, how)
        }
        (0, 0) if !cannot_run(base) => (
            if cannot_run(head) { Standing::Undecided } else { Standing::StillFailing },
            format!("{how}; on the base it is {}: {}", base.outcome, base.detail),
        ),
        (0, _) if cannot_run(base) => (
            Standing::New,
            format!(
                "the head {}; the base cannot run it ({})",
                if passes(failure) { how } else { format!("fails ({how})") },
                base.detail
            ),
        ),
        (0, passed) if passed == all => (
            Standing::Improved,
            format!("it passes, and on the base it is {}: {}", base.outcome, base.detail),
        ),
        (passed, 0) if passed == all && heads.clone().all(|own| own.outcome.failed()) => {
            (Standing::Regressed, how)
        }
        (passed, 0) if passed == all => {
            (Standing::Undecided, format!("the base passes, and the head was not judged: {}", failure.detail))
        }
        (_, passed) if passed == all => (Standing::Unchanged, "passes".into()),
        _ => (
            Standing::Undecided,
            format!(
                "it passed {base_passes} of {all} times on the base, and {head_passes} on the head; {how}"
            ),
        ),
    };
    let is_open = all < FEWEST_ROUNDS
        && matches!(standing, Standing::Regressed | Standing::Undecided | Standing::Improved);
    (Compared::new(head, Aspect::Verdict, standing, detail), is_open)
}

/// `ratios` are the head's figure over the base's. `limit` is the ratio past which it has regressed.
fn figure(head: &Case, what: Aspect, ratios: &[f64], limit: f64, detail: String) -> Weighed {
    let interval = Interval::of_ratios(ratios).filter(|_| ratios.len() >= FEWEST_ROUNDS);
    // On this scale 0 is no change, and 1 is the limit.
    let ends = interval.map(|own| [own.low, own.high].map(|end| end.ln() / limit.ln()));
    let standing = match ends {
        Some(ends) if ends.iter().all(|&end| end > 1.0) => Standing::Regressed,
        Some(ends) if ends.iter().all(|&end| end < -1.0) => Standing::Improved,
        Some(ends) if ends.iter().all(|&end| end < 1.0) => Standing::Unchanged,
        _ => Standing::Undecided,
    };
    let mut compared = Compared::new(head, what, standing, detail);
    (compared.ratio, compared.interval) =
        (interval.map(|own| own.value), interval.map(|own| [own.low, own.high]));
    (compared, standing == Standing::Undecided)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    faultline_judge::median(values).unwrap_or_default()
}

fn speed(pairs: &[Pair<'_>], label: &str, limits: Limits) -> Option<Weighed> {
    let timing = |case: &Case| {
        case.timings.iter().find(|own| own.label == label && own.its_per_sec.is_some()).cloned()
    };
    let timed: Vec<(Timing, Timing)> =
        pairs.iter().filter_map(|(base, head)| timing(base).zip(timing(head))).collect();
    let its = |own: &Timing| own.its_per_sec.unwrap_or_default();
    let ratio = |(base, head): &(Timing, Timing)| {
        base.yardsticks.zip(head.yardsticks).map_or(its(head) / its(base), |(base, head)| base / head)
    };
    let (ratios, before) =
        (Vec::from_iter(timed.iter().map(ratio)), median(timed.iter().map(|own| its(&own.0))));
    let detail = format!("`{label}` runs at {} it/s on the base", rate(before));
    (!timed.is_empty())
        .then(|| figure(pairs[0].1, Aspect::Speed, &ratios, 1.0 - limits.slower / 100.0, detail))
}

fn memory(pairs: &[Pair<'_>], limits: Limits) -> Option<Weighed> {
    let alike = pairs.iter().filter(|(base, head)| base.peak_source == head.peak_source);
    let peaks: Vec<(f64, f64)> = alike
        .filter_map(|(base, head)| Some((base.peak_bytes?.as_f64(), head.peak_bytes?.as_f64())))
        .collect();
    let [before, after] = [median(peaks.iter().map(|own| own.0)), median(peaks.iter().map(|own| own.1))]
        .map(|own| faultline_record::Bytes(own as u64));
    let ratios = Vec::from_iter(peaks.iter().map(|(base, head)| head / base));
    let detail = format!("its peak is {before} on the base, and {after} on the head");
    (!peaks.is_empty())
        .then(|| figure(pairs[0].1, Aspect::Memory, &ratios, 1.0 + limits.larger / 100.0, detail))
}

/// Of one pair for each round. Speed and memory count only where both revisions pass.
pub fn weigh(pairs: &[Pair<'_>], limits: Limits) -> Vec<Weighed> {
    let mut all = vec![verdict(pairs)];
    if all[0].0.standing == Standing::Unchanged {
        let both: Vec<Pair<'_>> =
            pairs.iter().copied().filter(|(base, head)| passes(base) && passes(head)).collect();
        let labels = both.first().into_iter().flat_map(|(_, head)| &head.timings);
        all.extend(labels.filter_map(|own| speed(&both, &own.label, limits)).chain(memory(&both, limits)));
    }
    all.iter_mut().for_each(|(own, _)| own.rounds = pairs.len() as u32);
    all
}

#[cfg(test)]
mod tests {
    use faultline_record::{Backend, Bytes, Precision, Role};

    use super::*;

    fn case(outcome: Outcome, detail: &str, rate: f64, peak: u64) -> Case {
        let mut case = Case::new(["a", "b", "c"], Role::Trigger, Backend::TorchCpu, Precision::F32);
        let mut timing = Timing::default();
        timing.its_per_sec = Some(rate);
        (case.outcome, case.detail, case.timings, case.peak_bytes) =
            (outcome, detail.into(), vec![timing], Some(Bytes(peak)));
        case
    }

    fn standings(base: &Case, heads: &[Case]) -> Vec<(Standing, bool)> {
        let pairs = Vec::from_iter(heads.iter().map(|head| (base, head)));
        weigh(&pairs, Limits { slower: 10.0, larger: 10.0 })
            .into_iter()
            .map(|(own, is_open)| (own.standing, is_open))
            .collect()
    }

    #[test]
    fn a_figure_is_decided_only_where_its_interval_is_clear_of_the_limit() {
        use Standing::*;
        let of = |rates: [f64; 3], peak| {
            standings(
                &case(Outcome::Pass, "", 100.0, 100),
                &rates.map(|own| case(Outcome::Pass, "", own, peak)),
            )
        };
        assert_eq!(of([84.0, 85.0, 86.0], 105), [(Unchanged, false), (Regressed, false), (Unchanged, false)]);
        assert_eq!(of([70.0, 85.0, 100.0], 120)[1..], [(Undecided, true), (Regressed, false)]);
        assert_eq!(of([129.0, 130.0, 131.0], 80)[1..], [(Improved, false), (Improved, false)]);
    }

    #[test]
    fn only_a_steady_failure_of_what_the_base_passes_is_a_regression() {
        use Standing::*;
        let [right, wrong, lacking, skipped] = [
            (Outcome::Pass, ""),
            (Outcome::Wrong, ""),
            (Outcome::Error, "AttributeError: new"),
            (Outcome::Skipped, ""),
        ]
        .map(|(outcome, detail)| case(outcome, detail, 1.0, 1));
        for (base, heads, standing) in [
            (&right, [&wrong; 3], Regressed),
            (&right, [&lacking; 3], Regressed),
            (&right, [&wrong, &right, &wrong], Undecided),
            (&right, [&skipped; 3], Undecided),
            (&lacking, [&right; 3], New),
            (&lacking, [&wrong; 3], New),
            (&wrong, [&wrong; 3], StillFailing),
            (&wrong, [&right; 3], Improved),
            (&skipped, [&skipped; 3], NotRun),
        ] {
            assert_eq!(standings(base, &heads.map(Case::clone)), [(standing, false)]);
        }
        assert_eq!(standings(&right, &[wrong]), [(Regressed, true)]);
    }
}
