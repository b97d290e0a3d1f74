//! The results files under a folder. Whatever may hold results and is not read is a problem.

use std::io;
use std::path::{Path, PathBuf};

use faultline_record::{Problem, SHARED, plain_file};

const DEEPEST: usize = 8;

/// `path` is the user's own choice, so it may be a link, or a file of any name.
pub fn results(path: &Path) -> (Vec<PathBuf>, Vec<Problem>) {
    let (mut files, mut problems) = (Vec::new(), Vec::new());
    let mut folders = Vec::new();
    if path.is_dir() {
        folders.push((path.to_owned(), 1));
    } else {
        files.push(path.to_owned());
    }
    while let Some((folder, depth)) = folders.pop() {
        let entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(cause) => {
                problems.push(Problem::of_reading(&folder, &cause));
                continue;
            }
        };
        for (name, path) in entries.iter().map(|entry| (entry.file_name(), entry.path())) {
            // macOS leaves a `._` file beside each one that it copies to another system.
            let has =
                |wanted| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
            // People choose the names of the checkups that they share.
            let is_results = (has("jsonl") || (has("json") && folder.ends_with(SHARED)))
                && !name.to_string_lossy().starts_with('.');
            match (path.is_dir(), path.is_symlink()) {
                (true, false) if depth < DEEPEST => folders.push((path, depth + 1)),
                (true, false) => {
                    let why = format!("it is past the limit of {DEEPEST} folders deep, and is skipped");
                    problems.push(Problem::new(&path, None, why));
                }
                (false, _) if !is_results => {}
                _ => match plain_file(&folder, name.as_ref()) {
                    Ok(file) => files.push(file),
                    Err(cause) => problems.push(Problem::of_reading(&path, &cause)),
                },
            }
        }
    }
    files.sort();
    problems.sort_by(|a, b| a.path.cmp(&b.path));
    (files, problems)
}
