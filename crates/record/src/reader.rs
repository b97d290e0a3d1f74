//! Results files as they come back from editors, shells and crashes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::Timestamp;
use serde::Deserialize;

/// Nothing that faultline writes comes near these.
const LONGEST_LINE: u64 = 64 << 20;
const LARGEST_FILE: u64 = 1 << 30;

/// Something that could not be read. The rest still loads.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{}: {why}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct Problem {
    pub path: PathBuf,
    /// Counted from 1.
    pub line: Option<usize>,
    pub why: String,
}

impl Problem {
    pub fn new(path: &Path, line: Option<usize>, why: impl Into<String>) -> Self {
        Self { path: path.into(), line, why: why.into() }
    }

    pub fn of_reading(path: &Path, cause: &io::Error) -> Self {
        Self::new(path, None, format!("cannot be read: {cause}"))
    }

    pub fn of_json(path: &Path, line: usize, error: &serde_json::Error) -> Self {
        let text = error.to_string();
        let cause: String = text.split(" at line ").next().unwrap_or_default().chars().take(200).collect();
        Self::new(
            path,
            Some(line),
            if error.is_eof() {
                "the line is cut off, and is skipped".into()
            } else {
                format!("the line is damaged ({cause}), and is skipped")
            },
        )
    }
}

/// UTF-8 with or without its mark, or the UTF-16 that Windows PowerShell and Notepad write.
pub fn decoded(bytes: impl BufRead + 'static) -> io::Result<Box<dyn BufRead>> {
    // What has no mark of UTF-16 passes as it is, so that the caller can tell what is wrong with it.
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::with_capacity(1 << 18, text)))
}

/// The path of a plain file under `folder`. Results come from other people, so no link is followed
/// on the way there, and a pipe or a device, whose reading may never end, is refused.
pub fn plain_file(folder: &Path, name: &Path) -> io::Result<PathBuf> {
    let mut path = folder.to_owned();
    for part in name.components() {
        if !matches!(part, Component::Normal(_)) {
            return Err(io::Error::other("it is not inside the folder"));
        }
        path.push(part);
        if path.symlink_metadata()?.is_symlink() {
            return Err(io::Error::other("links are not followed; put what it points to in its place"));
        }
    }
    size(&path).map(|_| path)
}

fn size(path: &Path) -> io::Result<u64> {
    let facts = path.metadata()?;
    if facts.is_file() { Ok(facts.len()) } else { Err(io::Error::other("it is not a plain file")) }
}

/// Gives `each` every line that is not blank, with its number. A line that is too long is an error,
/// which is returned after the others have been given.
pub fn read_lines(path: &Path, mut each: impl FnMut(usize, &[u8])) -> io::Result<()> {
    if size(path)? > LARGEST_FILE {
        return Err(io::Error::other(format!(
            "it is past the limit of {} GiB; split it",
            LARGEST_FILE >> 30
        )));
    }
    let mut file = decoded(BufReader::new(File::open(path)?.take(LARGEST_FILE)))?;
    let (mut line, mut too_long) = (Vec::new(), Vec::new());
    for number in 1.. {
        line.clear();
        match file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 {
            0 => break,
            LONGEST_LINE if !line.ends_with(b"\n") => {
                file.skip_until(b'\n')?;
                too_long.push(format!("line {number}"));
                continue;
            }
            _ => {}
        }
        // Files that were joined bring their marks with them.
        let text = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            each(number, text);
        }
    }
    if too_long.is_empty() {
        return Ok(());
    }
    let (lines, limit) = (too_long.join(", "), LONGEST_LINE >> 20);
    Err(io::Error::other(format!("a line has a limit of {limit} MiB, so this is skipped: {lines}")))
}

/// The latest place in time of the runs in a machine's folder, by their first lines.
pub fn newest_date(folder: &Path) -> Option<Timestamp> {
    #[derive(Deserialize)]
    struct Dates {
        started: Timestamp,
        ordered: Option<Timestamp>,
    }
    let date = |entry: fs::DirEntry| {
        let file = File::open(plain_file(folder, entry.file_name().as_ref()).ok()?).ok()?;
        let text = BufReader::new(file.take(LONGEST_LINE));
        let dates: Dates = serde_json::Deserializer::from_reader(text).into_iter().next()?.ok()?;
        dates.ordered.max(Some(dates.started))
    };
    fs::read_dir(folder).ok()?.flatten().filter_map(date).max()
}
