//! Hunts for faults that nobody has reported. `docs/sweep.md` describes the method.
//!
//! [`Generator`] makes trials, the court runs and judges them in batches, and an inquiry turns a
//! failure into the smallest case file that shows it.

mod court;
mod feed;
mod generate;
mod hunt;
mod inputs;
mod inquiry;
mod judge;
mod known;
mod tally;
mod traits;
mod trial;

pub use court::{Court, Heard};
pub use feed::Feed;
pub use generate::{Generator, ops, ops_named};
pub use hunt::{Plan, sweep};
pub use judge::Ruling;
pub use known::Known;
pub use trial::Trial;
