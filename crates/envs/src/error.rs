use std::io;
use std::path::{Path, PathBuf};

use faultline_record::UnknownName;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnvError {
    #[error("cannot use the cache at {}: {cause}. Make room or grant access, or set FAULTLINE_CACHE to another folder", path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error(
        "cannot get uv: {0}. Install Python 3 with its `venv` module (`apt install python3-venv`), or put uv on PATH"
    )]
    NoUv(String),
    #[error(
        "cannot install {what}: {why}. Check the network and the disk, or bring an environment with --python"
    )]
    Install { what: String, why: String },
    #[error(
        "cannot list the releases of {package}: {why}. Check the network, and the index that uv is set to"
    )]
    Index { package: String, why: String },
    #[error("the package index has no package `{0}`; check its spelling")]
    NoPackage(String),
    #[error("cannot install the project, since its build fails: {0}")]
    Build(String),
    #[error(transparent)]
    NoRelease(#[from] UnknownName),
}

impl EnvError {
    /// Whether the user asked for something that does not exist.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::NoPackage(_) | Self::NoRelease(_))
    }
}

pub fn at(path: &Path) -> impl Fn(io::Error) -> EnvError {
    |cause| EnvError::Cache { path: path.into(), cause }
}
