//! `accepted.txt` in the results folder: the changes that someone has looked at.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use faultline_record::{Problem, plain_file, read_lines};
use jiff::Timestamp;

use super::Change;

const FILE: &str = "accepted.txt";

/// For each id, the start of each run whose change is accepted.
#[derive(Debug, Clone, Default)]
pub struct Accepted(HashMap<String, Vec<Timestamp>>);

impl Accepted {
    /// Each line is a series, a time, and words for the reader.
    pub fn load(results: &Path, problems: &mut Vec<Problem>) -> Self {
        let (path, mut accepted) = (results.join(FILE), Self::default());
        let mut damaged = Vec::new();
        let each = |number, line: &[u8]| {
            let line = String::from_utf8_lossy(line);
            let mut words = line.split_whitespace();
            match words.next().zip(words.next().and_then(|time| time.parse().ok())) {
                _ if line.starts_with('#') => {}
                Some((id, time)) => accepted.0.entry(id.into()).or_default().push(time),
                None => damaged.push(Problem::new(
                    &path,
                    Some(number),
                    "the line is not an id and a time, and is skipped",
                )),
            }
        };
        let read = plain_file(results, FILE.as_ref()).and_then(|path| read_lines(&path, each));
        problems.extend(damaged);
        problems.extend(
            read.err()
                .filter(|_| path.symlink_metadata().is_ok())
                .map(|cause| Problem::of_reading(&path, &cause)),
        );
        accepted
    }

    /// News is covered only by a line that names it. Another change is covered by a later one of its
    /// series too, since the run that a step is put down to may move, but not by one in the future.
    pub fn covers(&self, change: &Change) -> bool {
        let times = |id: &String| self.0.get(id).into_iter().flatten().copied();
        if change.news {
            return change.accepted_by.iter().any(|(id, started)| times(id).any(|time| time == *started));
        }
        times(&change.id).any(|time| (change.placed..=Timestamp::now()).contains(&time))
            || change.former_ids.iter().chain([&change.id]).flat_map(times).any(|time| time == change.started)
    }

    /// A later change in the same series alerts again.
    pub fn add<'a>(results: &Path, changes: impl IntoIterator<Item = &'a Change>) -> io::Result<()> {
        let line = |change: &Change| {
            format!(
                "{} {} {}: {}\n",
                change.id,
                change.started,
                change.change,
                crate::words::plain(&change.subject())
            )
        };
        // The file may have been edited, and left without its last newline.
        let open_ended = match plain_file(results, FILE.as_ref()).and_then(last_byte) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => false,
            last => last?.is_some_and(|last| last != b'\n'),
        };
        let text = String::from(if open_ended { "\n" } else { "" })
            + &changes.into_iter().map(line).collect::<String>();
        File::options().create(true).append(true).open(results.join(FILE))?.write_all(text.as_bytes())
    }
}

fn last_byte(path: PathBuf) -> io::Result<Option<u8>> {
    let (mut file, mut last) = (File::open(path)?, [0]);
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(1)))?;
    Ok((file.read(&mut last)? == 1).then_some(last[0]))
}
