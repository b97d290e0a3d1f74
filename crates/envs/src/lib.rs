//! Python environments, built by `uv` and cached: one for each release of a framework, and thin overlays on top.

mod error;
mod http;
mod local;
mod overlay;
mod pin;
mod prune;
mod releases;
mod resolve;
mod runtime;
mod store;
#[cfg(all(test, unix))]
mod tests;
mod torch;
mod users;
mod uv;
mod wheels;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

pub use error::EnvError;
pub use http::client;
#[doc(hidden)]
pub use local::Local;
pub use overlay::Overlay;
pub use pep440_rs::Version;
pub use pin::{Pin, normalise};
pub use prune::{Entry, cache_cap};
pub use releases::Release;
#[doc(hidden)]
pub use runtime::Runtime;
pub use torch::Python;
pub use users::{App, Installed};
pub use wheels::Wheels;

/// The environments in one cache folder. Any number of processes may use it at once.
pub struct Envs {
    root: PathBuf,
    uv: OnceCell<PathBuf>,
    tell: Box<dyn Fn(&str)>,
}

/// `FAULTLINE_CACHE`, or the system's usual place.
pub fn cache_folder() -> PathBuf {
    let chosen = std::env::var_os("FAULTLINE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder =
        chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("faultline"));
    std::path::absolute(&folder).unwrap_or(folder)
}

impl Envs {
    /// `tell` is given a line before each step that takes a while.
    pub fn new(root: PathBuf, tell: impl Fn(&str) + 'static) -> Self {
        Self { root, uv: OnceCell::new(), tell: Box::new(tell) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }
}
