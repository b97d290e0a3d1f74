//! Folders that are built once, safely under several processes and after an interrupted build.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::error::at;
use crate::{EnvError, Envs};

/// Written last, so a folder without it is the remains of a build. Its time is that of the last use.
pub const READY: &str = "faultline-ready";
/// How long an answer of the index is trusted. A nightly run always asks again.
const FRESH: Duration = Duration::from_secs(12 * 3600);

/// A finished folder. It cannot be removed while this is held.
#[derive(Debug, Clone)]
pub struct Lease {
    pub folder: PathBuf,
    _lock: Arc<File>,
}

/// A short name for all that `parts` say.
pub fn digest(parts: &[&str]) -> String {
    faultline_program::digest(parts.join("\n").as_bytes())[..10].into()
}

impl Envs {
    /// The folder `name`, which `build` fills, and describes, if no one has.
    pub(crate) fn lease(
        &self,
        name: &str,
        build: impl Fn(&Path) -> Result<String, EnvError>,
    ) -> Result<Lease, EnvError> {
        let (folder, failed) = (self.root.join(name), at(&self.root));
        let ready = folder.join(READY);
        fs::create_dir_all(folder.parent().unwrap_or(&self.root)).map_err(&failed)?;
        let lock = |kind| {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(self.root.join(format!("{name}.{kind}")))
        };
        // Users share the first lock. Builders take turns on the second, which no one holds for long.
        let (used, building) = (lock("used").map_err(&failed)?, lock("building").map_err(&failed)?);
        used.lock_shared().map_err(&failed)?;
        if building.try_lock().is_err() {
            (self.tell)(&format!("waiting for {name}, which is being built"));
            building.lock().map_err(&failed)?;
        }
        if !ready.exists() {
            _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(&folder).map_err(&failed)?;
            let built = build(&folder).and_then(|note| replace(&ready, &note).map_err(&failed));
            built.inspect_err(|_| _ = fs::remove_dir_all(&folder))?;
        }
        _ = File::options().append(true).open(&ready).and_then(|ready| ready.set_modified(SystemTime::now()));
        Ok(Lease { folder, _lock: Arc::new(used) })
    }

    /// A recent answer that `suits`, else a new one, else (with no network) an old one that suits.
    pub(crate) fn remembered(
        &self,
        question: &[&str],
        suits: impl Fn(&str) -> bool,
        ask: impl FnOnce() -> Result<String, EnvError>,
    ) -> Result<String, EnvError> {
        let path = self.root.join("answers").join(digest(question));
        let old = fs::read_to_string(&path).ok().filter(|answer| suits(answer));
        let age =
            fs::metadata(&path).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if let Some(old) = old.clone().filter(|_| age.is_some_and(|age| age < FRESH)) {
            return Ok(old);
        }
        match ask() {
            Ok(answer) => {
                _ = fs::create_dir_all(self.root.join("answers")).and_then(|()| replace(&path, &answer));
                Ok(answer)
            }
            Err(error) => old.ok_or(error),
        }
    }
}

/// Writes a file whole or not at all.
pub fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let draft = path.with_extension(std::process::id().to_string());
    fs::write(&draft, text).and_then(|()| fs::rename(&draft, path))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn an_interrupted_build_is_done_again_and_once_among_many() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("envs/a/half-written")).unwrap();
        let builds = AtomicU32::new(0);
        let build = |folder: &Path| {
            assert!(!folder.join("half-written").exists());
            std::thread::sleep(Duration::from_millis(50));
            Ok(builds.fetch_add(1, Ordering::SeqCst).to_string())
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert!(
                        Envs::new(root.path().into(), |_| {})
                            .lease("envs/a", build)
                            .unwrap()
                            .folder
                            .join(READY)
                            .exists()
                    )
                });
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }

    #[test]
    fn an_old_answer_serves_only_when_there_is_no_new_one() {
        let root = tempfile::tempdir().unwrap();
        let envs = Envs::new(root.path().into(), |_| {});
        let ask = |answer: Option<&str>| {
            envs.remembered(
                &["q"],
                |_| true,
                || answer.map(str::to_owned).ok_or(EnvError::NoUv(String::new())),
            )
            .ok()
        };
        assert_eq!([ask(None), ask(Some("1")), ask(Some("2"))], [None, Some("1".into()), Some("1".into())]);
        let file =
            File::options().append(true).open(root.path().join("answers").join(digest(&["q"]))).unwrap();
        file.set_modified(SystemTime::now() - 2 * FRESH).unwrap();
        drop(file);
        assert_eq!([ask(None), ask(Some("3"))], [Some("1".into()), Some("3".into())]);
    }
}
