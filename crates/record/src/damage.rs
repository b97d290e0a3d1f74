use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pattern {
    /// NaN or infinity where the true value is another.
    NonFinite,
    /// Runs of wrong rows among right ones.
    Bands,
    Scattered,
    /// At least half of the rows.
    Widespread,
    /// An input, or memory beside the output, that nothing should have written.
    ChangedInput,
    /// The wrong shape or dtype.
    Malformed,
}

/// Consecutive wrong rows of one matrix, counted from 0.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Band {
    /// The indices before the last two dimensions: for attention, batch and head.
    pub head: Vec<usize>,
    pub first_row: usize,
    pub last_row: usize,
}

/// The error over the allowed error, as the worst in each bin of rows of each matrix.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeatMap {
    pub rows_per_bin: usize,
    pub heads_per_line: usize,
    /// A line of bins for each group of matrices. Null is not finite.
    pub lines: Vec<Vec<Option<f32>>>,
}

/// One value of a result beside the true one. They are text, since JSON has no NaN and no complex numbers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WrongValue {
    pub index: Vec<usize>,
    pub got: String,
    pub wanted: String,
}

/// Where a tensor is wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Damage {
    pub tensor: String,
    pub pattern: Pattern,
    pub wrong_rows: usize,
    pub rows: usize,
    pub nonfinite_values: usize,
    /// The worst row's error, relative to the size of its true values.
    pub worst_error: Option<f64>,
    /// The first bands; `band_count` counts them all.
    pub bands: Vec<Band>,
    pub band_count: usize,
    pub heat_map: HeatMap,
    /// The worst value of the worst row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<WrongValue>,
}

impl Damage {
    pub fn new(tensor: &str, pattern: Pattern) -> Self {
        Self {
            tensor: tensor.into(),
            pattern,
            wrong_rows: 0,
            rows: 0,
            nonfinite_values: 0,
            worst_error: None,
            bands: Vec::new(),
            band_count: 0,
            heat_map: HeatMap::default(),
            example: None,
        }
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first_row == self.last_row {
            write!(f, "row {}", self.first_row)?;
        } else {
            write!(f, "rows {} to {}", self.first_row, self.last_row)?;
        }
        if self.head.is_empty() { Ok(()) } else { write!(f, " of head {:?}", self.head) }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED_BANDS: usize = 4;
        let Self { tensor, wrong_rows, rows, .. } = self;
        match self.pattern {
            Pattern::Malformed => return write!(f, "`{tensor}` has the wrong shape or dtype"),
            Pattern::NonFinite => write!(f, "{} NaN or infinite in `{tensor}`", self.nonfinite_values)?,
            Pattern::ChangedInput => write!(f, "input `{tensor}` was changed")?,
            Pattern::Bands => write!(f, "banded corruption of `{tensor}`")?,
            Pattern::Scattered | Pattern::Widespread => write!(f, "wrong values in `{tensor}`")?,
        }
        if wrong_rows * 2 >= *rows && (self.band_count > 1 || wrong_rows == rows) {
            write!(f, ": {wrong_rows} of {rows} rows")?;
        } else {
            let named: Vec<String> = self.bands.iter().take(NAMED_BANDS).map(Band::to_string).collect();
            write!(f, ": {}", named.join(", "))?;
            if self.band_count > NAMED_BANDS {
                write!(f, " and {} more places", self.band_count - NAMED_BANDS)?;
            }
        }
        match self.worst_error {
            Some(error) if (0.01..1e3).contains(&error) => write!(f, ", off by up to {:.0}%", error * 100.0),
            Some(error) => write!(f, ", relative error up to {error:.1e}"),
            None => Ok(()),
        }
    }
}
