//! Pure functions from memory and timing samples to findings. Values are the oracle's to judge.

mod memory;
#[doc(hidden)]
pub mod statistics;
mod timing;

pub use memory::{Context, growth, leak_rule_in_python, released, trend};
pub use timing::{fastest_ns, median, slowdown, timings, typical_ns};
