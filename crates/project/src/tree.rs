//! A copy of a working tree. A build leaves files where it runs, so none runs in the user's own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use crate::Repository;

fn is_no_source(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    [".git", "__pycache__"].contains(&&*name)
        || ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"].iter().any(|mark| folder.join(mark).exists())
}

fn files(folder: &Path) -> Vec<PathBuf> {
    // A folder that its repository ignores has no files by git's count.
    Repository::files(folder).ok().filter(|listed| !listed.is_empty()).unwrap_or_else(|| {
        let walk =
            WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|own| !is_no_source(own.path()));
        let files = walk.flatten().filter(|own| !own.file_type().is_dir()).map(DirEntry::into_path);
        files.filter_map(|path| path.strip_prefix(folder).ok().map(Path::to_owned)).collect()
    })
}

/// Copies a folder into the empty `into`, and returns its place there. If it is in a repository, the copy is too, since
/// a build may take its version from that, or files from above the folder.
pub fn copy_to_build(folder: &Path, apart: &Path, into: &Path) -> io::Result<PathBuf> {
    let repository = Repository::around(folder)
        .ok()
        .filter(|_| Repository::files(folder).is_ok_and(|own| !own.is_empty()));
    let top = repository.as_ref().map_or(folder, |own| &own.top);
    if let Some((repository, Ok(commit))) = repository.as_ref().map(|own| (own, own.resolve("HEAD"))) {
        repository.lend(&commit, into).map_err(io::Error::other)?;
    }
    copy_working_tree(top, apart, into).map(|()| into.join(folder.strip_prefix(top).unwrap_or(folder)))
}

/// With uncommitted work, and without what git ignores, environments, or anything under `apart`.
pub fn copy_working_tree(folder: &Path, apart: &Path, into: &Path) -> io::Result<()> {
    for file in files(folder) {
        let (from, to) = (folder.join(&file), into.join(&file));
        if from.starts_with(apart)
            || file.ancestors().any(|up| !up.as_os_str().is_empty() && is_no_source(&folder.join(up)))
        {
            continue;
        }
        // It may have been deleted, and still be in the index.
        let Ok(kind) = from.symlink_metadata() else { continue };
        fs::create_dir_all(to.parent().unwrap_or(into))?;
        _ = fs::remove_file(&to);
        match () {
            #[cfg(unix)]
            () if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(&from)?, &to)?,
            () if kind.is_dir() => copy_working_tree(&from, apart, &to)?,
            () if from.is_file() => _ = fs::copy(&from, &to)?,
            () => {}
        }
    }
    Ok(())
}
