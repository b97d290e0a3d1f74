//! From the rounds of an entrant to its cell, and from the cells to a winner.

use faultline_judge::statistics::Interval;
use faultline_record::{BenchCell, Case, Outcome};

/// `cases` has one for each round, of which the first started from scratch.
pub fn fill(cell: &mut BenchCell, cases: &[&Case]) {
    let Some(first) = cases.first() else { return };
    let worst = cases.iter().find(|case| case.outcome != Outcome::Pass).unwrap_or(first);
    (cell.outcome, cell.detail, cell.error) = (worst.outcome, worst.detail.clone(), worst.error);
    (cell.device, cell.packages) = (first.device.clone(), first.packages.clone());
    (cell.computed_in, cell.program_hash) = (first.computed_in, first.program_hash.clone());
    if cell.outcome != Outcome::Pass {
        return;
    }
    (cell.peak_bytes, cell.peak_source) = (first.peak_bytes, first.peak_source);
    cell.first_result_seconds = first.first_result_seconds;
    cell.rounds = cases.iter().filter_map(|case| case.its_per_sec).collect();
    match Interval::of_ratios(&cell.rounds) {
        Some(rate) => (cell.its_per_sec, cell.interval) = (Some(rate.value), Some([rate.low, rate.high])),
        None => cell.detail = "nothing in it is timed; put its work in `faultline.lap()`".into(),
    }
}

/// Marks the one cell of each dtype whose interval is above all others'.
pub fn name_winners(cells: &mut [BenchCell]) {
    for at in 0..cells.len() {
        let rivals =
            cells.iter().enumerate().filter(|(other, own)| *other != at && own.dtype == cells[at].dtype);
        let best_rival = rivals.filter_map(|(_, own)| Some(own.interval?[1])).reduce(f64::max);
        cells[at].fastest = cells[at].interval.zip(best_rival).is_some_and(|([low, _], rival)| low > rival);
    }
}

#[cfg(test)]
mod tests {
    use faultline_record::{Backend, Precision, Role};

    use super::*;

    fn cell(rounds: &[(Outcome, f64)]) -> BenchCell {
        let case = |&(outcome, rate): &(Outcome, f64)| {
            let mut case = Case::new(["a", "b", "c"], Role::Trigger, Backend::TorchCpu, Precision::F32);
            (case.outcome, case.its_per_sec) = (outcome, Some(rate));
            case
        };
        let (mut cell, cases) =
            (BenchCell::new(Backend::TorchCpu, Precision::F32), Vec::from_iter(rounds.iter().map(case)));
        fill(&mut cell, &Vec::from_iter(&cases));
        cell
    }

    #[test]
    fn only_a_right_cell_that_is_clear_of_the_others_wins() {
        let right = |rates: [f64; 3]| cell(&rates.map(|rate| (Outcome::Pass, rate)));
        let winners = |mut cells: Vec<BenchCell>| {
            name_winners(&mut cells);
            Vec::from_iter(cells.iter().map(|own| own.fastest))
        };
        let (slow, once_wrong) =
            (right([9.9, 10.0, 10.1]), cell(&[(Outcome::Pass, 99.0), (Outcome::Wrong, 99.0)]));
        assert_eq!((once_wrong.outcome, once_wrong.its_per_sec), (Outcome::Wrong, None));
        assert_eq!(
            winners(vec![slow.clone(), right([19.9, 20.0, 20.1]), once_wrong.clone()]),
            [false, true, false]
        );
        assert_eq!(winners(vec![slow.clone(), right([9.0, 20.0, 30.0])]), [false, false]);
        assert_eq!(winners(vec![slow, once_wrong]), [false, false]);
    }
}
