use std::io;
use std::path::PathBuf;

use faultline_envs::EnvError;
use faultline_record::{UnknownName, WriteError};

/// Why a run cannot start or go on. A case that fails is a result, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Unknown(#[from] UnknownName),
    #[error(transparent)]
    Env(#[from] EnvError),
    #[error(transparent)]
    Results(#[from] WriteError),
    #[error("cannot work in {}: {cause}. Make room or grant access, or set FAULTLINE_CACHE to another folder", path.display())]
    Scratch { path: PathBuf, cause: io::Error },
    /// A worker cannot go on, for a cause that is no program's.
    #[error("{0}")]
    Stopped(String),
}

impl RunError {
    /// Whether the command line or its files are at fault, and not the machine.
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Usage(_) | Self::Unknown(_) | Self::Results(_) => true,
            Self::Env(error) => error.is_usage(),
            Self::Scratch { .. } | Self::Stopped(_) => false,
        }
    }
}
