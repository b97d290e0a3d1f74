use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An amount of memory.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    /// How far this lies above `base`; 0 if it does not.
    #[must_use]
    pub fn above(self, base: Self) -> Self {
        Self(self.0.saturating_sub(base.0))
    }

    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self((self.as_f64() * factor) as u64)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }
}

impl std::ops::Add for Bytes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl std::iter::Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self(0), |sum, more| sum + more)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mib = self.as_f64() / 1_048_576.0;
        match mib {
            ..1.0 => write!(f, "{:.0} KiB", mib * 1024.0),
            ..10.0 => write!(f, "{mib:.1} MiB"),
            ..1024.0 => write!(f, "{mib:.0} MiB"),
            _ => write!(f, "{:.2} GiB", mib / 1024.0),
        }
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = match unit.trim().to_lowercase().as_str() {
            "m" | "mib" => Some(1_048_576.0),
            "g" | "gib" => Some(1_073_741_824.0),
            "mb" => Some(1e6),
            "gb" => Some(1e9),
            _ => None,
        };
        match (number.trim().parse::<f64>(), unit) {
            (Ok(number), Some(unit)) if number > 0.0 => Ok(Self((number * unit) as u64)),
            _ => Err("write a size with its unit, such as 800MiB or 6GiB".into()),
        }
    }
}
