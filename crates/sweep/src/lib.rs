//! Hunts for faults that nobody has reported. `docs/sweep.md` describes the method.
//!
//! [`Generator`] makes trials, [`BatchRunner`] runs and judges them, and each failure is shrunk to the
//! smallest case file that shows it. `operators` does the same for all the other ops of PyTorch.

mod batches;
mod fault;
mod feed;
mod generate;
mod hunt;
mod inputs;
mod judge;
mod known;
mod operators;
mod publish;
mod tally;
mod traits;
mod trial;

pub use batches::{BatchRunner, Heard};
pub use feed::Feed;
pub use generate::{Generator, ops, ops_named};
#[doc(hidden)]
pub use hunt::NOT_REACHED;
pub use hunt::{Plan, sweep};
pub use judge::Ruling;
pub use known::Known;
#[doc(hidden)]
pub use operators::Catalogue;
pub use trial::Trial;

#[deprecated = "renamed to `BatchRunner`"]
pub type Court<'a> = BatchRunner<'a>;
