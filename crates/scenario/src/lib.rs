//! A bug report as data: its claims, their cases, what is known of them, and the verdict that their
//! outcomes come to. This crate does not know how a backend works.

mod case;
mod claim;
mod expectation;
mod scenario;
mod stack;
mod verdict;

pub use case::{Case, Proof, Script, Work};
pub use claim::{Claim, Measure, Symptom, failure_kind, is_import_error};
pub use expectation::Expectation;
pub use faultline_program as program;
pub use faultline_record::{Backend, Outcome, Profile};
pub use scenario::{Scenario, Seen, Setting};
pub use stack::Stack;
pub use verdict::{cell_verdict, claim_verdict};
