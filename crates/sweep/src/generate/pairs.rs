//! A short list of rows in which every level of each factor meets every level of each other one.

use std::collections::BTreeSet;

use faultline_program::Dice;

/// Each row has a level for each factor. `levels` are their counts.
pub fn cover(levels: &[usize], dice: &mut Dice) -> Vec<Vec<usize>> {
    let mut missing = BTreeSet::new();
    for second in 0..levels.len() {
        for first in 0..second {
            let pairs =
                (0..levels[first]).flat_map(|a| (0..levels[second]).map(move |b| ((first, a), (second, b))));
            missing.extend(pairs);
        }
    }
    let mut rows = Vec::new();
    // Greedy: a row starts from a missing pair, and each other factor takes the level that adds most.
    while let Some(&(a, b)) = missing.iter().nth(dice.below(missing.len())) {
        let mut row = vec![a, b];
        for factor in (0..levels.len()).filter(|&factor| factor != a.0 && factor != b.0) {
            let turn = dice.below(levels[factor]);
            let gain = |own: &(usize, usize)| {
                row.iter().filter(|&other| missing.contains(&(*own.min(other), *own.max(other)))).count()
            };
            let best =
                (0..levels[factor]).map(|level| (factor, (level + turn) % levels[factor])).max_by_key(gain);
            row.extend(best);
        }
        row.sort_unstable();
        for (at, &second) in row.iter().enumerate() {
            row[..at].iter().for_each(|&first| _ = missing.remove(&(first, second)));
        }
        rows.push(row.into_iter().map(|(_, level)| level).collect());
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_is_met_in_few_rows() {
        let levels = [3, 9, 8, 1, 5, 11, 2];
        let rows = cover(&levels, &mut Dice::at(1, &[]));
        for (first, second) in
            (0..levels.len()).flat_map(|second| (0..second).map(move |first| (first, second)))
        {
            let met: BTreeSet<_> = rows.iter().map(|row| (row[first], row[second])).collect();
            assert_eq!(met.len(), levels[first] * levels[second]);
        }
        assert!(rows.len() < 2 * 9 * 11, "{}", rows.len());
    }
}
