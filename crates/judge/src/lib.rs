//! Pure functions from memory and timing samples to findings. Values are the oracle's to judge.

mod growth;
mod timing;
mod trend;

pub use growth::{Context, growth, released};
pub use timing::{fastest_ns, median, slowdown, timings, typical_ns};
pub use trend::trend;
