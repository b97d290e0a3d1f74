//! The ways to call an op.

use serde::{Deserialize, Serialize};

/// How an op is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Form {
    /// `torch.lerp(a, b, w)`
    Function,
    /// `a.lerp(b, w)`
    Method,
    /// `a.lerp_(b, w)`
    InPlace,
    /// `torch.lerp(a, b, w, out=c)`
    Out,
}

impl Form {
    /// Whether the result goes into a tensor that exists.
    pub fn overwrites(self) -> bool {
        matches!(self, Self::InPlace | Self::Out)
    }
}
