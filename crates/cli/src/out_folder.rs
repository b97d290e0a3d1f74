//! Writes into a folder of the user's. It replaces and deletes only what it wrote there and nobody
//! has changed, which it knows from a hidden list of names and hashes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use faultline_program::digest;
use faultline_record::{plain_file, read_lines};

const HEADING: &str =
    "# What faultline wrote here. It replaces a file only while the file has its hash below.";

/// Each is a file's name, with `/` between its parts, and a hash of its bytes.
type Listed = BTreeSet<(String, String)>;

#[derive(Debug)]
pub struct OutFolder<'a> {
    pub folder: &'a Path,
    /// The name of the list. Each command has its own.
    pub list: &'a str,
    /// Replace and delete other people's files too.
    pub force: bool,
    /// Delete what was written earlier and is not written now.
    pub prune: bool,
    /// Files that are never replaced.
    pub inputs: &'a [PathBuf],
    /// Names that are known, without the list, to be as faultline wrote them.
    pub vouched: &'a [String],
}

/// What is under a name now.
enum Found {
    Nothing,
    /// With its hash.
    File(String),
    /// A link, a pipe or a device, there or on the way there.
    Obstacle(PathBuf),
}

fn is_inside(name: &str) -> bool {
    !name.is_empty()
        && !name.contains(['\n', '\r'])
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

impl OutFolder<'_> {
    /// Writes nothing unless it may write everything.
    pub fn write(&self, files: &[(String, Vec<u8>)]) -> anyhow::Result<()> {
        let mut listed = self.listed()?;
        let stale = listed.iter().map(|(name, _)| name.clone()).filter(|_| self.prune);
        let mut wanted: BTreeMap<String, Option<&[u8]>> = stale.map(|name| (name, None)).collect();
        wanted.extend(files.iter().map(|(name, bytes)| (name.clone(), Some(&bytes[..]))));
        let (mut steps, mut refusals) = (Vec::new(), Vec::new());
        for (name, bytes) in &wanted {
            ensure!(is_inside(name), "`{name}` is not a name inside {}", self.folder.display());
            let (path, found) = (self.folder.join(name), self.found(name)?);
            let why = match &found {
                Found::Nothing => None,
                // The whole folder was handed over, and a later page will have another date.
                Found::File(_) if self.force && self.prune => None,
                // It may be the user's own, so it is not put on the list.
                Found::File(hash) if bytes.is_some_and(|bytes| digest(bytes) == *hash) => continue,
                Found::File(hash) if listed.contains(&(name.clone(), hash.clone())) => None,
                Found::File(_) if listed.iter().any(|(own, _)| own == name) => {
                    Some(format!("{} was changed after faultline wrote it", path.display()))
                }
                Found::File(_) => Some(format!("{} is not known to be faultline's", path.display())),
                Found::Obstacle(path) => {
                    Some(format!("{} is a link, or not a plain file or folder", path.display()))
                }
            };
            let is_input =
                |real: PathBuf| self.inputs.iter().any(|own| own.canonicalize().is_ok_and(|own| own == real));
            if path.canonicalize().is_ok_and(is_input) {
                bail!(
                    "{} is this command's own input, so nothing was written; choose another folder with --out",
                    path.display()
                );
            }
            refusals.extend(why.filter(|_| !self.force));
            steps.push((name, found, *bytes));
        }
        refusals.dedup();
        if let Some(first) = refusals.first() {
            let others = if refusals.len() > 1 {
                format!(" (and {} more)", refusals.len() - 1)
            } else {
                String::new()
            };
            bail!(
                "{first}{others}, so nothing was written; move it, choose another folder with --out, or replace it with --force"
            );
        }
        // The list has both hashes meanwhile, so that an interruption makes no file a stranger's.
        let new: Listed =
            steps.iter().filter_map(|(name, _, bytes)| Some(((*name).clone(), digest((*bytes)?)))).collect();
        self.save(&(&listed | &new))?;
        for (name, found, bytes) in steps {
            self.replace(name, &found, bytes)?;
            listed.retain(|(own, _)| own != name);
        }
        self.save(&(&listed | &new))
    }

    fn found(&self, name: &str) -> anyhow::Result<Found> {
        let (mut path, whole) = (self.folder.to_owned(), self.folder.join(name));
        let unreadable = || format!("cannot read {}; choose another folder with --out", whole.display());
        for part in Path::new(name) {
            path.push(part);
            let facts = match path.symlink_metadata() {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Found::Nothing),
                facts => facts.with_context(unreadable)?,
            };
            match (facts.is_dir(), facts.is_file(), path == whole) {
                (true, _, false) | (_, true, true) => {}
                (false, false, _) => return Ok(Found::Obstacle(path)),
                _ => bail!(
                    "{} is in the way, so nothing was written; move it, or choose another folder with --out",
                    path.display()
                ),
            }
        }
        Ok(Found::File(digest(&fs::read(&path).with_context(unreadable)?)))
    }

    fn listed(&self) -> anyhow::Result<Listed> {
        let (mut listed, mut is_ours) = (Listed::new(), false);
        let each = |number, line: &[u8]| {
            let line = String::from_utf8_lossy(line);
            is_ours |= number == 1 && line == HEADING;
            let entry =
                line.split_once(' ').filter(|(hash, name)| is_ours && *hash != "#" && is_inside(name));
            listed.extend(entry.map(|(hash, name)| (name.into(), hash.into())));
        };
        let read = plain_file(self.folder, self.list.as_ref()).and_then(|path| read_lines(&path, each));
        let path = self.folder.join(self.list);
        ensure!(
            (read.is_ok() && is_ours) || self.force || path.symlink_metadata().is_err(),
            "{} is not faultline's list of what it wrote, so nothing was written; move it, or replace it with --force",
            path.display()
        );
        for name in self.vouched {
            if let Found::File(hash) = self.found(name)? {
                listed.insert((name.clone(), hash));
            }
        }
        Ok(listed)
    }

    fn save(&self, listed: &Listed) -> anyhow::Result<()> {
        let lines: String = listed.iter().map(|(name, hash)| format!("{hash} {name}\n")).collect();
        self.replace(self.list, &Found::Nothing, Some(format!("{HEADING}\n{lines}").as_bytes()))
    }

    /// A new file takes the old one's name, so that a full disk leaves the old one whole, and no
    /// other name of it changes. Without `bytes` it is deleted.
    fn replace(&self, name: &str, found: &Found, bytes: Option<&[u8]>) -> anyhow::Result<()> {
        let path = self.folder.join(name);
        let draft = path.with_file_name(format!(".faultline-draft-{}", std::process::id()));
        let attempt = || {
            match found {
                // An earlier step may have removed it, or put a folder in its place.
                Found::Obstacle(link) if link.symlink_metadata().is_ok_and(|own| !own.is_dir()) => {
                    fs::remove_file(link)?
                }
                Found::File(_) if bytes.is_none() => fs::remove_file(&path)?,
                _ => {}
            }
            let Some(bytes) = bytes else { return Ok(()) };
            fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
            let written = File::create_new(&draft)?.write_all(bytes);
            written.and_then(|()| fs::rename(&draft, &path)).inspect_err(|_| _ = fs::remove_file(&draft))
        };
        attempt()
            .with_context(|| format!("cannot write {}; choose another folder with --out", path.display()))
    }
}
