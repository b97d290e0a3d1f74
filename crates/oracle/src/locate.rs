//! From wrong rows to a description of the damage.

use faultline_record::{Band, Damage, HeatMap, Pattern};

const KEPT_BANDS: usize = 16;
/// A run of fewer rows is a spot, not a band.
const BAND_ROWS: usize = 4;
const MAP_LINES: usize = 20;
const MAP_BINS: usize = 128;

#[derive(Debug, Clone, Copy, Default)]
pub struct Row {
    /// Its error over the allowed error.
    pub ratio: f64,
    pub relative_error: Option<f64>,
    pub nonfinite: usize,
    /// The numbers that stand where NaN belongs.
    pub hidden_nan: usize,
    pub changed_input: bool,
}

impl Row {
    pub fn is_wrong(&self) -> bool {
        self.ratio > 1.0
    }
}

/// The height and width of the matrices that a tensor is a stack of.
pub fn matrix(shape: &[usize]) -> (usize, usize) {
    match *shape {
        [] => (1, 1),
        [width] => (1, width),
        [.., height, width] => (height, width),
    }
}

pub fn damage(name: &str, shape: &[usize], rows: &[Row]) -> Option<Damage> {
    let wrong: Vec<&Row> = rows.iter().filter(|row| row.is_wrong()).collect();
    if wrong.is_empty() {
        return None;
    }
    let mut bands = bands(shape, rows);
    let nonfinite = wrong.iter().map(|row| row.nonfinite).sum();
    let banded: usize =
        bands.iter().map(|band| band.last_row + 1 - band.first_row).filter(|&len| len >= BAND_ROWS).sum();
    let pattern = if wrong.iter().any(|row| row.changed_input) {
        Pattern::ChangedInput
    } else if nonfinite > 0 {
        Pattern::NonFinite
    } else if wrong.len() * 2 >= rows.len() {
        Pattern::Widespread
    } else if banded * 2 >= wrong.len() {
        Pattern::Bands
    } else {
        Pattern::Scattered
    };
    let mut damage = Damage::new(name, pattern);
    (damage.wrong_rows, damage.rows, damage.nonfinite_values, damage.band_count) =
        (wrong.len(), rows.len(), nonfinite, bands.len());
    if !matches!(pattern, Pattern::NonFinite | Pattern::ChangedInput) {
        damage.worst_error = wrong.iter().filter_map(|row| row.relative_error).reduce(f64::max);
    }
    bands.truncate(KEPT_BANDS);
    damage.bands = bands;
    damage.heat_map = heat_map(matrix(shape).0, rows);
    Some(damage)
}

fn bands(shape: &[usize], rows: &[Row]) -> Vec<Band> {
    let leading = &shape[..shape.len().saturating_sub(2)];
    let mut bands = Vec::new();
    for (index, rows) in rows.chunks(matrix(shape).0).enumerate() {
        let head = |dim: usize| index / leading[dim + 1..].iter().product::<usize>() % leading[dim];
        let mut first_row = 0;
        for run in rows.chunk_by(|a, b| a.is_wrong() == b.is_wrong()) {
            if run[0].is_wrong() {
                bands.push(Band {
                    head: (0..leading.len()).map(head).collect(),
                    first_row,
                    last_row: first_row + run.len() - 1,
                });
            }
            first_row += run.len();
        }
    }
    bands
}

fn heat_map(height: usize, rows: &[Row]) -> HeatMap {
    let (rows_per_bin, heads_per_line) =
        (height.div_ceil(MAP_BINS), (rows.len() / height).div_ceil(MAP_LINES));
    let line = |heads: &[Row]| {
        let mut bins = vec![Some(0.0_f32); height.div_ceil(rows_per_bin)];
        for (index, row) in heads.iter().enumerate() {
            let bin = &mut bins[index % height / rows_per_bin];
            let ratio = (row.ratio.min(1e6) * 100.0).ceil() as f32 / 100.0;
            *bin = bin.filter(|_| row.nonfinite == 0).map(|worst| worst.max(ratio));
        }
        bins
    };
    HeatMap { rows_per_bin, heads_per_line, lines: rows.chunks(height * heads_per_line).map(line).collect() }
}
