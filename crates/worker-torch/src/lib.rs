//! The torch worker: a Python package that this crate embeds, and the translation of a program
//! into the Python that it runs. No interpreter stands between a timed loop and torch.

mod compact;
mod install;
mod jobs;
pub mod spelling;
mod translate;

#[doc(hidden)]
pub use compact::compact;
pub use install::install;
#[doc(hidden)]
pub use jobs::Sources;
#[doc(hidden)]
pub use translate::translate_for_a_runtime;
pub use translate::{translate, translate_quietly};

/// The code that takes valid calls from torch's tests. What it has drawn is kept until it changes.
#[doc(hidden)]
pub const SAMPLES: [&str; 4] = [
    include_str!("../python/faultline_worker/samples/__init__.py"),
    include_str!("../python/faultline_worker/samples/axes.py"),
    include_str!("../python/faultline_worker/samples/calls.py"),
    include_str!("../python/faultline_worker/samples/roles.py"),
];
