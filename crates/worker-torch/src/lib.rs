//! The torch worker: a Python package that this crate embeds, and the translation of a program
//! into the Python that it runs. No interpreter stands between a timed loop and torch.

mod install;
mod jobs;
pub mod spelling;
mod translate;

pub use install::install;
#[doc(hidden)]
pub use jobs::Sources;
pub use translate::{translate, translate_quietly};
