//! The sweep of all of PyTorch's ops, their derivatives and their compiled forms.

mod catalogue;
mod edits;
mod factors;
mod fault;
mod generate;
mod hunt;
mod ledger;
mod screen;
mod steps;
mod values;
mod variation;
mod vary;

pub use catalogue::{Catalogue, Op as Entry};
pub use hunt::hunt;
