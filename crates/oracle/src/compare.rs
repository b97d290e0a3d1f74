//! The one judge of values: a result against its reference, by row, by tile and by element.

use faultline_program::HostTensor;
use faultline_record::{Coverage, Damage, Pattern};

use crate::Expected;
use crate::element::{Standing, same};
use crate::locate::{self, Row};
use crate::origin::Origin;
use crate::tolerance::{Allowance, Region, Scale, TILE, share};

const LOOSE: &str = "the allowed error is near the size of the answer";

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The largest error as a share of the allowed one; `None` if that is not a number.
    pub error_ratio: Option<f64>,
    /// `None` unless the result is wrong. That does not make it right: see `coverage`.
    pub damage: Option<Damage>,
    /// The values that were judged, and those that could not be.
    pub coverage: Coverage,
}

impl Comparison {
    /// Of a result with so many values that has no reference. An empty one counts as one, for its shape.
    pub fn unchecked(why: &str, values: u64) -> Self {
        let mut coverage = Coverage::default();
        coverage.unchecked_values.insert(why.into(), values.max(1));
        Self { error_ratio: Some(0.0), damage: None, coverage }
    }

    /// Why most of the result could not be judged, if that is so.
    pub fn mostly_unchecked(&self) -> Option<&str> {
        let gaps = &self.coverage.unchecked_values;
        let (why, _) = gaps.iter().max_by_key(|(_, count)| **count)?;
        (self.damage.is_none() && gaps.values().sum::<u64>() > self.coverage.values).then_some(why)
    }
}

fn skip(coverage: &mut Coverage, why: &str, count: usize) {
    match coverage.unchecked_values.get_mut(why) {
        Some(total) => *total += count as u64,
        None => _ = coverage.unchecked_values.insert(why.into(), count as u64),
    }
}

impl Expected {
    pub fn compare(&self, actual: &HostTensor) -> Comparison {
        let mut coverage = Coverage::default();
        let Some(values) = self.values_of(actual) else {
            let damage = Some(Damage::new(&self.name, Pattern::Malformed));
            return Comparison { error_ratio: None, damage, coverage };
        };
        // Inputs, and results that only move them, are most often the truth itself.
        let is_truth = !self.borrowed
            && self.is_undisputed
            && values.iter().zip(&self.truth).all(|(&actual, &truth)| same(actual, truth));
        let rows = if is_truth { Vec::new() } else { self.judge(&values, Allowance::Usual, &mut coverage) };
        coverage.values = values.len() as u64 - coverage.unchecked_values.values().sum::<u64>();
        let mut damage = locate::damage(&self.name, &self.shape, &rows);
        damage.iter_mut().for_each(|damage| damage.example = self.example(actual, &values, &rows));
        if let Some(why) = self.unfit.filter(|_| damage.is_none() && coverage.values > 0) {
            let count = std::mem::take(&mut coverage.values);
            skip(&mut coverage, why, count as usize);
        }
        let measurable = rows.iter().all(|row| row.nonfinite == 0 && row.ratio < f64::from(f32::MAX));
        Comparison {
            error_ratio: measurable.then(|| rows.iter().map(|row| row.ratio).fold(0.0, f64::max)),
            damage,
            coverage,
        }
    }

    /// The root mean square of the error over that of the truth, where the truth is finite. `None` if that is no number.
    pub fn relative_error(&self, actual: &HostTensor) -> Option<f64> {
        let mut whole = Region::default();
        let pairs =
            self.values_of(actual)?.into_iter().zip(&self.truth).filter(|(_, truth)| truth.is_finite());
        pairs.for_each(|(actual, &truth)| whole.add([truth, truth, actual]));
        whole.relative_error()
    }

    /// `None` if it has another dtype or shape.
    pub(crate) fn values_of(&self, actual: &HostTensor) -> Option<Vec<f64>> {
        let mut values = actual.to_f64();
        if actual.dtype != self.dtype || actual.shape != self.shape || values.len() != self.truth.len() {
            return None;
        }
        // Past 2^53, two integers can be one f64.
        if let Some((truth, actual)) = self.integers.as_ref().zip(actual.to_i64()) {
            for at in (0..values.len()).filter(|&at| truth[at] != actual[at]) {
                values[at] = if values[at] == self.truth[at] { values[at].next_up() } else { values[at] };
            }
        }
        Some(values)
    }

    /// Notes in `coverage` the values that it cannot judge.
    pub(crate) fn judge(&self, values: &[f64], allowance: Allowance, coverage: &mut Coverage) -> Vec<Row> {
        if values.is_empty() {
            return Vec::new();
        }
        let (height, width) = self.matrix();
        let scale = Scale::of(self, allowance);
        let (tiles_down, tiles_across) = (height.div_ceil(TILE), width.div_ceil(TILE));
        let first_tile = |row: usize| (row / height * tiles_down + row % height / TILE) * tiles_across;
        let mut rows = vec![Row::default(); values.len() / width];
        let mut by_row = vec![Region::default(); rows.len()];
        let mut by_tile = vec![Region::default(); rows.len() / height * tiles_down * tiles_across];
        let (mut whole, mut measured) = (Region::default(), vec![false; values.len()]);
        let element =
            |at: usize| [self.truth[at], self.honest[at], values[at]].map(|value| value * scale.unit);

        for (index, row) in rows.iter_mut().enumerate() {
            for (tile, start) in (first_tile(index)..).zip((0..width).step_by(TILE)) {
                let mut part = Region::default();
                for at in index * width + start..index * width + width.min(start + TILE) {
                    match self.standing(at, values[at], scale.largest) {
                        Standing::Measured => {
                            measured[at] = true;
                            part.add(element(at));
                        }
                        Standing::Right => {}
                        Standing::Unchecked(why) => skip(coverage, why, 1),
                        Standing::Wrong => {
                            row.ratio = f64::from(f32::MAX);
                            row.changed_input |= self.origin[at] == Origin::Input;
                            row.nonfinite += usize::from(!values[at].is_finite());
                            row.hidden_nan += usize::from(self.truth[at].is_nan());
                        }
                    }
                }
                [&mut by_row[index], &mut by_tile[tile], &mut whole]
                    .into_iter()
                    .for_each(|all| all.join(&part));
            }
        }
        let anywhere = if self.clustered { whole.worst_honest_error } else { 0.0 };
        for (index, (row, region)) in rows.iter_mut().zip(&by_row).enumerate() {
            let usual = scale.usual(region, &whole);
            row.ratio = row.ratio.max(share(region.error(), scale.allowed(region, &whole)));
            row.relative_error = region.relative_error();
            for at in (index * width..(index + 1) * width).filter(|&at| measured[at]) {
                let [truth, honest, actual] = element(at);
                let limit = scale.for_element(usual, truth, (honest - truth).abs().max(anywhere));
                row.ratio = row.ratio.max(share((actual - truth).abs(), limit));
            }
        }
        // A wrong tile blames its rows only where none of them stands out, to keep a band's edges.
        for (index, tile) in by_tile.iter().enumerate().filter(|_| !self.clustered) {
            let (head, strip) = (index / tiles_across / tiles_down, index / tiles_across % tiles_down);
            let span = head * height + strip * TILE..head * height + height.min((strip + 1) * TILE);
            let lenient = by_row[span.clone()].iter().filter(|_| self.by_rows);
            let allowed = lenient.chain([tile]).map(|part| scale.allowed(part, &whole)).fold(0.0, f64::max);
            let (spanned, ratio) = (&mut rows[span], share(tile.error(), allowed));
            if ratio > 1.0 && !spanned.iter().any(Row::is_wrong) {
                spanned.iter_mut().for_each(|row| row.ratio = ratio);
            }
        }
        for (_, region) in rows.iter().zip(&by_row).filter(|(row, _)| !row.is_wrong()) {
            // An oracle's result that is a few roundings from the truth is right, whatever else was allowed.
            if scale.is_loose(region, &whole) && (self.borrowed || !scale.is_close(region, &whole)) {
                skip(coverage, LOOSE, region.count);
            }
        }
        rows
    }
}
