use std::path::{Path, PathBuf};

/// Why a file is no scenario.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {why}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct CaseError {
    pub path: PathBuf,
    /// Counted from 1.
    pub line: Option<usize>,
    pub why: String,
}

impl CaseError {
    pub(crate) fn new(path: &Path, line: Option<usize>, why: String) -> Self {
        Self { path: path.into(), line, why }
    }
}
