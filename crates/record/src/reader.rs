//! Results files as they come back from editors, shells and crashes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

/// Nothing that faultline writes comes near it.
const LONGEST_LINE: u64 = 64 << 20;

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
pub fn decoded(mut bytes: impl BufRead + 'static) -> io::Result<Box<dyn BufRead>> {
    let unit = match *bytes.fill_buf()? {
        [0xef, 0xbb, 0xbf, ..] => {
            bytes.consume(3);
            return Ok(Box::new(bytes));
        }
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return Ok(Box::new(bytes)),
    };
    let mut all = Vec::new();
    bytes.read_to_end(&mut all)?;
    let units: Vec<u16> = all[2..].chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
    Ok(Box::new(Cursor::new(String::from_utf16_lossy(&units).into_bytes())))
}

/// Gives `each` every line that is not blank, with its number.
pub fn read_lines(path: &Path, mut each: impl FnMut(usize, &[u8])) -> io::Result<()> {
    let (mut file, mut line) = (decoded(BufReader::with_capacity(1 << 18, File::open(path)?))?, Vec::new());
    for number in 1.. {
        line.clear();
        match file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 {
            0 => break,
            LONGEST_LINE if !line.ends_with(b"\n") => _ = file.skip_until(b'\n')?,
            _ => {}
        }
        // Files that were joined bring their marks with them.
        let text = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            each(number, text);
        }
    }
    Ok(())
}
