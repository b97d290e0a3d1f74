//! What the judge says of a result, as the numbers that an exported program carries.

use faultline_oracle::Expected;
use faultline_oracle::tolerance::Limits;
use faultline_record::Damage;

/// A printed limit has four digits, and may not come out lower.
pub fn printed(limit: f64) -> String {
    format!("{:.3e}", (limit * 1.001).min(f64::MAX / 2.0))
}

/// The widest of all rows.
pub fn widest(rows: &[Limits]) -> Limits {
    rows.iter().fold(Limits::default(), |mut widest, row| {
        widest.row = widest.row.max(row.row);
        widest.absolute = widest.absolute.max(row.absolute);
        widest.relative = widest.relative.max(row.relative);
        widest
    })
}

/// Some of the rows that the run found wrong, counted through the whole tensor. The program holds those to their own limits.
pub fn damaged_rows(damage: Option<&Damage>, name: &str, expected: &Expected) -> Vec<usize> {
    const BANDS: usize = 3;
    let shape = expected.shape();
    let height = shape.len().checked_sub(2).map_or(1, |dim| shape[dim]);
    let bands = damage.filter(|damage| damage.tensor == name).into_iter().flat_map(|damage| &damage.bands);
    let mut rows: Vec<usize> = bands
        .filter(|band| band.head.len() == shape.len().saturating_sub(2) && band.last_row < height)
        .take(BANDS)
        .flat_map(|band| {
            let head = band.head.iter().zip(shape).fold(0, |before, (at, size)| before * size + at);
            [band.first_row.midpoint(band.last_row), band.first_row].map(|row| head * height + row)
        })
        .filter(|&row| row * shape.last().unwrap_or(&1) < expected.truth().len())
        .collect();
    rows.dedup();
    rows
}
