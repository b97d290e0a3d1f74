//! A result against its reference: by row, by tile and by element.

use faultline_program::{DType, HostTensor};
use faultline_record::{Damage, Pattern};

use crate::Expected;
use crate::interpret::Origin;
use crate::locate::{self, Row};

/// The allowed error, in multiples of the honest one.
pub const MULTIPLE: f64 = 4.0;
/// One element may be this much further out than its row's root mean square.
const OUTLIER: f64 = 4.0;
/// WGSL, Metal and CUDA all allow their f32 division, root and exponential a few units in the last
/// place, where the honest implementation rounds correctly.
const F32_ROUNDINGS: f64 = 8.0;
const TILE: usize = 16;
/// In fewer elements than this, the honest error may be small by luck.
const ENOUGH: usize = 32;

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The largest error as a share of the allowed one; `None` if that is not a number.
    pub error_ratio: Option<f64>,
    /// `None` if the result is right.
    pub damage: Option<Damage>,
}

/// Sums of squares over the computed, finite elements of a region.
#[derive(Debug, Clone, Copy, Default)]
struct Region {
    count: usize,
    truth: f64,
    honest_error: f64,
    error: f64,
    /// Stands in for the honest error where that may be small by luck.
    spread: f64,
}

impl Region {
    fn add(&mut self, truth: f64, honest: f64, actual: f64) {
        self.count += 1;
        self.truth += truth * truth;
        self.honest_error += (honest - truth).powi(2);
        self.error += (actual - truth).powi(2);
    }

    fn join(&mut self, part: &Self) {
        self.count += part.count;
        self.truth += part.truth;
        self.honest_error += part.honest_error;
        self.error += part.error;
    }

    fn mean(&self, sum: f64) -> f64 {
        sum / self.count.max(1) as f64
    }

    /// The root mean square error that this part of `whole` may have.
    fn allowed(&self, whole: &Self, rounding: f64) -> f64 {
        let usual = if whole.truth > 0.0 { whole.honest_error / whole.truth } else { 0.0 };
        let pooled = if self.count < ENOUGH { whole.mean(whole.honest_error) } else { 0.0 };
        let relative = usual.max(rounding * rounding) * self.mean(self.truth);
        MULTIPLE * self.mean(self.honest_error).max(relative).max(pooled).sqrt().max(whole.spread)
    }

    fn ratio(&self, whole: &Self, rounding: f64) -> f64 {
        share(self.mean(self.error).sqrt(), self.allowed(whole, rounding))
    }
}

fn share(error: f64, allowed: f64) -> f64 {
    if error == 0.0 { 0.0 } else { (error / allowed).min(f64::from(f32::MAX)) }
}

pub fn same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

/// The relative error that any op may make in this dtype.
pub fn rounding(dtype: DType) -> f64 {
    dtype.unit_roundoff() * if dtype == DType::F32 { F32_ROUNDINGS } else { 1.0 }
}

impl Expected {
    fn rounding(&self) -> f64 {
        rounding(self.coarsest)
    }

    pub(crate) fn is_few(&self) -> bool {
        let computed = self.origin.iter().filter(|&&origin| origin == Origin::Computed);
        (1..ENOUGH).contains(&computed.take(ENOUGH).count())
    }

    /// A region for the whole result, before any element is added.
    fn whole(&self) -> Region {
        Region { spread: if self.is_few() { self.spread } else { 0.0 }, ..Region::default() }
    }

    /// An absolute and a relative tolerance, within whose sum every element of a right result lies.
    /// It is for a check that has to be simple: [`Self::compare`] sees more.
    pub fn tolerance(&self) -> (f64, f64) {
        let (mut rows, mut whole, mut worst) = (Vec::new(), self.whole(), 0.0_f64);
        let width = locate::matrix(&self.shape).1.max(1);
        for (truth, honest) in self.truth.chunks(width).zip(self.honest.chunks(width)) {
            let mut row = Region::default();
            for (&truth, honest) in truth
                .iter()
                .zip(honest.iter().map(|&honest| f64::from(honest)))
                .filter(|(truth, honest)| truth.is_finite() && honest.is_finite())
            {
                [&mut row, &mut whole].into_iter().for_each(|region| region.add(truth, honest, honest));
                worst = worst.max((honest - truth).abs());
            }
            rows.push(row);
        }
        let allowed = rows.iter().map(|row| row.allowed(&whole, self.rounding())).fold(0.0, f64::max);
        if self.origin.contains(&Origin::Computed) {
            (allowed.max(MULTIPLE * worst), OUTLIER * self.rounding())
        } else {
            (0.0, 0.0)
        }
    }

    pub fn compare(&self, actual: &HostTensor) -> Comparison {
        let values: Vec<f32> = actual.first_values(usize::MAX / 4);
        if actual.dtype != self.dtype || actual.shape != self.shape || values.len() != self.truth.len() {
            return Comparison {
                error_ratio: None,
                damage: Some(Damage::new(&self.name, Pattern::Malformed)),
            };
        }
        // Inputs, and results that only move them, are most often the truth itself.
        if values.iter().zip(&self.truth).all(|(&actual, &truth)| same(actual.into(), truth)) {
            return Comparison { error_ratio: Some(0.0), damage: None };
        }
        let rows = self.judge_rows(&values);
        let measurable = rows.iter().all(|row| row.nonfinite == 0 && row.ratio < f64::from(f32::MAX));
        Comparison {
            error_ratio: measurable.then(|| rows.iter().map(|row| row.ratio).fold(0.0, f64::max)),
            damage: locate::damage(&self.name, &self.shape, &rows),
        }
    }

    fn judge_rows(&self, values: &[f32]) -> Vec<Row> {
        let (height, width) = locate::matrix(&self.shape);
        if values.is_empty() {
            return Vec::new();
        }
        let rounding = self.rounding();
        let (tiles_down, tiles_across) = (height.div_ceil(TILE), width.div_ceil(TILE));
        let tile_of = |row: usize, column: usize| {
            (row / height * tiles_down + row % height / TILE) * tiles_across + column / TILE
        };
        let mut rows = vec![Row::default(); values.len() / width];
        let mut by_row = vec![Region::default(); rows.len()];
        let mut by_tile = vec![Region::default(); rows.len() / height * tiles_down * tiles_across];
        let mut whole = self.whole();
        let element = |at: usize| (self.truth[at], f64::from(self.honest[at]), f64::from(values[at]));
        let measured = |at: usize| {
            self.origin[at] == Origin::Computed && <[f64; 3]>::from(element(at)).iter().all(|x| x.is_finite())
        };

        for (index, row) in rows.iter_mut().enumerate() {
            for (tile, start) in (tile_of(index, 0)..).zip((0..width).step_by(TILE)) {
                let mut part = Region::default();
                for at in index * width + start..index * width + width.min(start + TILE) {
                    let (truth, honest, actual) = element(at);
                    if measured(at) {
                        part.add(truth, honest, actual);
                        continue;
                    }
                    // Where the honest implementation overflows, a backend may too, or may do better.
                    let excused =
                        self.origin[at] == Origin::Computed && truth.is_finite() && !honest.is_finite();
                    if !excused && !same(actual, truth) && !same(actual, honest) {
                        row.ratio = f64::from(f32::MAX);
                        row.changed_input |= self.origin[at] == Origin::Input;
                        row.nonfinite += usize::from(!actual.is_finite());
                    }
                }
                [&mut by_row[index], &mut by_tile[tile], &mut whole]
                    .into_iter()
                    .for_each(|all| all.join(&part));
            }
        }
        let honest_errors =
            (0..values.len()).filter(|&at| measured(at)).map(|at| (element(at).1 - element(at).0).abs());
        let anywhere = if self.clustered { honest_errors.fold(0.0, f64::max) } else { 0.0 };
        for (index, (row, region)) in rows.iter_mut().zip(&by_row).enumerate() {
            let allowed = region.allowed(&whole, rounding);
            row.ratio = row.ratio.max(region.ratio(&whole, rounding));
            row.relative_error = (region.truth > 0.0).then(|| (region.error / region.truth).sqrt());
            for at in (index * width..(index + 1) * width).filter(|&at| measured(at)) {
                let (truth, honest, actual) = element(at);
                let limit = OUTLIER * allowed
                    + MULTIPLE * (rounding * truth.abs()).max((honest - truth).abs()).max(anywhere);
                row.ratio = row.ratio.max(share((actual - truth).abs(), limit));
            }
        }
        // A wrong tile blames its rows only where none of them stands out, to keep a band's edges.
        for (index, tile) in by_tile.iter().enumerate().filter(|_| !self.clustered) {
            let (head, strip) = (index / tiles_across / tiles_down, index / tiles_across % tiles_down);
            let spanned = &mut rows[head * height..][strip * TILE..height.min((strip + 1) * TILE)];
            let ratio = tile.ratio(&whole, rounding);
            if ratio > 1.0 && !spanned.iter().any(Row::is_wrong) {
                spanned.iter_mut().for_each(|row| row.ratio = ratio);
            }
        }
        rows
    }
}
