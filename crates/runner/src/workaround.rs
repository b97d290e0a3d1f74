//! What a workaround did, beside its trigger.

use faultline_judge::typical_ns;
use faultline_record::{Bytes, Case, Outcome, Workaround};
use faultline_scenario::Proof;

/// A smaller change in memory proves nothing.
const NOTICEABLE: Bytes = Bytes::mib(1);
/// A ratio from fewer samples than this says more of the machine than of the workaround.
const FEWEST: usize = 3;

pub fn weigh(cure: &Case, proof: Option<&Proof>, trigger: &Case) -> Workaround {
    let mut weighed = Workaround::default();
    weighed.needed = (trigger.outcome.ran() && trigger.fallback.is_none()).then(|| trigger.outcome.failed());
    // What the CPU did is no cure for the device.
    if !cure.outcome.ran() || cure.fallback.is_some() {
        return weighed;
    }
    weighed.took_effect = proof.and_then(|proof| proves(proof, cure, trigger));
    weighed.cured = trigger.outcome.failed().then_some(cure.outcome == Outcome::Pass);
    // A case that was cut short took less time and memory than its work needs.
    let whole = |case: &Case| {
        matches!(
            case.outcome,
            Outcome::Pass | Outcome::Wrong | Outcome::NonFinite | Outcome::Creep | Outcome::Slow
        )
    };
    if whole(cure) && whole(trigger) {
        let time = |case: &Case| typical_ns(case.timings.last().filter(|own| own.wall_ns.len() >= FEWEST)?);
        weighed.time_ratio =
            time(cure).zip(time(trigger)).map(|(cure, trigger)| (cure / trigger * 1e3).round() / 1e3);
        weighed.extra_bytes = cure
            .peak_growth()
            .zip(trigger.peak_growth())
            .map(|(cure, trigger)| cure.0 as i64 - trigger.0 as i64);
    }
    weighed
}

fn proves(proof: &Proof, cure: &Case, trigger: &Case) -> Option<bool> {
    match proof {
        Proof::Inspected { tensor, is } => {
            cure.inspected.get(tensor).map(|found| found.split(' ').any(|word| word == is))
        }
        Proof::Read(tensor) => match &cure.damage {
            Some(damage) => Some(damage.tensor != *tensor),
            None => (cure.outcome == Outcome::Pass).then_some(true),
        },
        Proof::Released => {
            faultline_judge::released(cure.memory.as_ref()?).map(|released| released >= NOTICEABLE)
        }
        Proof::LessGrowth => {
            let grown = |case: &Case| case.growth.as_ref()?.grown_bytes;
            grown(cure).zip(grown(trigger)).map(|(cure, trigger)| cure + NOTICEABLE <= trigger.times(0.75))
        }
        _ => None,
    }
}
