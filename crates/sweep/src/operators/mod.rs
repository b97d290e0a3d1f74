//! The sweep of all of PyTorch's ops, their derivatives and their compiled forms.

mod catalogue;
mod edits;
mod fault;
mod generate;
mod hunt;
mod ledger;
mod screen;
mod variation;

pub use catalogue::{Catalogue, Op as Entry};
pub use hunt::hunt;
