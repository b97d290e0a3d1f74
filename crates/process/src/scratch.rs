use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use crate::interrupt::leftovers;

const LOCK: &str = "in-use";

/// A folder that goes when it is dropped, on an interrupt, or after `kill -9` with the next one made.
#[derive(Debug)]
pub struct Scratch {
    // Windows cannot remove the folder before this is closed.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        // Keeps another process from sweeping between the making of a folder and its lock.
        let turn = File::create(parent.join(LOCK))?;
        turn.lock()?;
        for entry in fs::read_dir(parent)?.flatten() {
            if File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        let folder = tempfile::Builder::new().prefix("run-").tempdir_in(parent)?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        leftovers().folders.push(folder.path().into());
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_folder_is_swept_and_a_live_one_kept() {
        let parent = tempfile::tempdir().unwrap();
        let abandoned = parent.path().join("run-old");
        fs::create_dir(&abandoned).unwrap();
        File::create(abandoned.join(LOCK)).unwrap();
        let first = Scratch::new_in(parent.path()).unwrap();
        let _second = Scratch::new_in(parent.path()).unwrap();
        assert!(first.path().exists() && !abandoned.exists());
    }
}
