//! `accepted.txt` in the results folder: the changes that someone has looked at.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use faultline_record::{Problem, read_lines};
use jiff::Timestamp;

use super::Change;

const FILE: &str = "accepted.txt";

/// For each series, the time up to which its changes are accepted.
#[derive(Debug, Clone, Default)]
pub struct Accepted(HashMap<String, Timestamp>);

impl Accepted {
    /// Each line is a series, a time, and words for the reader.
    pub fn load(results: &Path, problems: &mut Vec<Problem>) -> Self {
        let (path, mut accepted) = (results.join(FILE), Self::default());
        let mut damaged = Vec::new();
        let read = read_lines(&path, |number, line| {
            let line = String::from_utf8_lossy(line);
            let mut words = line.split_whitespace();
            match words.next().zip(words.next().and_then(|time| time.parse().ok())) {
                _ if line.starts_with('#') => {}
                Some((series, through)) => {
                    _ = accepted
                        .0
                        .entry(series.into())
                        .and_modify(|known| *known = (*known).max(through))
                        .or_insert(through)
                }
                None => damaged.push(Problem::new(
                    &path,
                    Some(number),
                    "the line is not an id and a time, and is skipped",
                )),
            }
        });
        problems.extend(damaged);
        problems.extend(
            read.err()
                .filter(|_| path.exists())
                .map(|cause| Problem::new(&path, None, format!("cannot be read: {cause}"))),
        );
        accepted
    }

    pub fn covers(&self, change: &Change) -> bool {
        self.0.get(&change.id).is_some_and(|&through| change.started <= through)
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
        let open_ended = std::fs::read(results.join(FILE))
            .is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n'));
        let text = String::from(if open_ended { "\n" } else { "" })
            + &changes.into_iter().map(line).collect::<String>();
        File::options().create(true).append(true).open(results.join(FILE))?.write_all(text.as_bytes())
    }
}
