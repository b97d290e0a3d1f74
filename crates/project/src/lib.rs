//! A user's own project: its settings, and copies of it at any revision. `docs/gate.md` describes it.
#![doc(hidden)]

mod git;
mod settings;
mod tree;

pub use git::{Commit, Repository};
pub use settings::{Project, Wanted};
pub use tree::{copy_to_build, copy_working_tree};
