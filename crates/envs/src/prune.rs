//! What the cache holds, and keeping that under a cap.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

use faultline_record::Bytes;
use jiff::Timestamp;
use serde::Serialize;

use crate::store::READY;
use crate::{Envs, uv};

const DEFAULT_CAP: Bytes = Bytes::mib(30 << 10);

/// An environment or an overlay.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename = "env")]
#[non_exhaustive]
pub struct Entry {
    pub name: String,
    /// `None` while it is being built, and after an interrupted build.
    pub holds: Option<String>,
    pub last_used: Option<Timestamp>,
    /// Files that it shares with one that was used later count toward that one.
    pub bytes: Bytes,
}

/// `FAULTLINE_CACHE_CAP`, or 30 GiB.
pub fn cache_cap() -> Result<Bytes, String> {
    let chosen = std::env::var("FAULTLINE_CACHE_CAP").ok().filter(|cap| !cap.is_empty());
    chosen.map_or(Ok(DEFAULT_CAP), |cap| {
        cap.parse().map_err(|why| format!("FAULTLINE_CACHE_CAP is `{cap}`; {why}"))
    })
}

/// uv links one copy of a file into every environment that has it.
fn size(folder: &Path, counted: &mut HashSet<(u64, u64)>) -> u64 {
    let of_entry = |entry: walkdir::DirEntry| match entry.metadata() {
        Ok(file) if file.is_dir() => 0,
        #[cfg(unix)]
        Ok(file)
            if !counted.insert((
                std::os::unix::fs::MetadataExt::dev(&file),
                std::os::unix::fs::MetadataExt::ino(&file),
            )) =>
        {
            0
        }
        file => file.map_or(0, |file| file.len()),
    };
    walkdir::WalkDir::new(folder).min_depth(1).into_iter().flatten().map(of_entry).sum()
}

impl Envs {
    /// The environments, the last used first; and the size of uv's downloads that none of them has.
    pub fn list(&self) -> (Vec<Entry>, Bytes) {
        let folders = fs::read_dir(self.root.join("envs"))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir());
        let entry = |folder: fs::DirEntry| {
            let ready = folder.path().join(READY);
            let last_used = fs::metadata(&ready)
                .and_then(|file| file.modified())
                .ok()
                .and_then(|time| time.try_into().ok());
            Entry {
                name: folder.file_name().to_string_lossy().into(),
                holds: fs::read_to_string(ready).ok(),
                last_used,
                bytes: Bytes(0),
            }
        };
        let (mut entries, mut counted): (Vec<Entry>, _) = (folders.map(entry).collect(), HashSet::new());
        entries.sort_by(|a, b| (b.last_used, &b.name).cmp(&(a.last_used, &a.name)));
        entries.iter_mut().for_each(|entry| {
            entry.bytes = Bytes(size(&self.root.join("envs").join(&entry.name), &mut counted))
        });
        (entries, Bytes(size(&self.root.join("downloads"), &mut counted)))
    }

    /// Removes the remains of interrupted builds, and the least lately used environments until the
    /// rest fit in `cap`. One that any process is using stays. Returns those that went.
    pub fn prune(&self, cap: Bytes) -> Vec<Entry> {
        let (entries, downloads) = self.list();
        let (mut total, mut removed) = (entries.iter().map(|entry| entry.bytes).sum::<Bytes>(), Vec::new());
        let over = total + downloads > cap;
        for entry in entries.into_iter().rev() {
            if (total > cap || entry.holds.is_none()) && self.remove(&entry.name) {
                total = total.above(entry.bytes);
                removed.push(entry);
            }
        }
        // Until these go, a removed environment's files are still on the disk.
        if over && self.root.join("downloads").exists() {
            _ = self.uv(["cache", "clean"]).map(|clean| uv::run(&clean.env("UV_LOCK_TIMEOUT", "5"), ""));
        }
        removed
    }

    fn remove(&self, name: &str) -> bool {
        let folder = self.root.join("envs").join(name);
        let lock = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.with_added_extension("used"));
        // Without its marker, a folder that is half removed is taken for half built.
        lock.is_ok_and(|lock| {
            lock.try_lock().is_ok()
                && (fs::remove_file(folder.join(READY)).is_ok() || !folder.join(READY).exists())
                && fs::remove_dir_all(&folder).is_ok()
        })
    }

    pub(crate) fn keep_under_cap(&self) {
        let removed = self.prune(cache_cap().unwrap_or(DEFAULT_CAP));
        let torches: Vec<&str> =
            removed.iter().map(|entry| &*entry.name).filter(|name| !name.starts_with("overlay")).collect();
        if !torches.is_empty() {
            (self.tell)(&format!(
                "removed {} to keep the cache under FAULTLINE_CACHE_CAP",
                torches.join(", ")
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_lately_used_go_first_and_one_in_use_never() {
        let root = tempfile::tempdir().unwrap();
        let envs = Envs::new(root.path().into(), |_| {});
        let lease = |name: &str| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            envs.lease(&format!("envs/{name}"), |folder| {
                Ok(fs::write(folder.join("file"), [0; 1000]).map(|()| String::new()).unwrap())
            })
            .unwrap()
        };
        let _in_use = lease("a-1.0");
        ["b-1.0", "c-1.0", "d-1.0", "b-1.0"].into_iter().for_each(|name| drop(lease(name)));
        fs::create_dir(root.path().join("envs/interrupted")).unwrap();
        let gone = |cap| envs.prune(Bytes(cap)).into_iter().map(|entry| entry.name).collect::<Vec<_>>();
        assert_eq!(
            [gone(4000), gone(3000), gone(0)],
            [vec!["interrupted"], vec!["c-1.0"], vec!["d-1.0", "b-1.0"]]
        );
    }
}
