//! Plans a run, starts and supervises its workers, has their facts judged, and records the answers.
//! It links no framework: every backend is another process.

mod assess;
mod batch;
mod case;
mod cell;
mod error;
mod launch;
mod limits;
mod marginal;
mod observed;
mod operators;
mod options;
mod own_code;
mod packages;
mod plan;
mod probe;
mod reach;
mod refusal;
mod run;
mod runner;
mod script;
mod source;
mod steps;
mod supervise;
mod target;
mod workaround;
mod workers;

#[doc(hidden)]
pub use assess::rule_alone;
pub use batch::{Answer, Answered, Batch};
pub use error::RunError;
#[doc(hidden)]
pub use operators::{Ended, Judged};
pub use options::{Options, Progress, Silent, fresh_seed};
#[doc(hidden)]
pub use own_code::Code;
pub use plan::{Request, Selection, Shard, matching_names};
pub use probe::{Missing, candidates, impossible};
pub use run::{Summary, run};
pub use runner::Runner;
pub use source::{imported_files, input_files};
pub use target::Target;

#[deprecated = "renamed to `Runner`"]
pub type Lab = Runner;
