use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Line, Run};

#[derive(Debug, thiserror::Error)]
#[error("cannot write results to {}: {cause}. Make room or grant access, or choose another folder with --results", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub cause: io::Error,
}

/// The append-only file of one run.
#[derive(Debug)]
pub struct Writer {
    file: File,
    path: PathBuf,
    written: u64,
}

impl Writer {
    /// Makes the folder for a machine's runs, so that a bad path is met before any work is done.
    pub fn prepare(results: &Path, machine: &str) -> Result<PathBuf, WriteError> {
        let path = results.join(machine);
        let probe = path.join(format!(".probe-{}", std::process::id()));
        let written = fs::create_dir_all(&path).and_then(|()| fs::write(&probe, "\n"));
        _ = fs::remove_file(probe);
        match written {
            Ok(()) => Ok(path),
            Err(cause) => Err(WriteError { path, cause }),
        }
    }

    /// Creates `<results>/<machine>/<id>.jsonl`, which must be new.
    pub fn create(results: &Path, run: &Run) -> Result<Self, WriteError> {
        let path = Self::prepare(results, &run.machine)?.join(format!("{}.jsonl", run.id));
        match File::create_new(&path) {
            Ok(file) => Ok(Self { file, path, written: 0 }),
            Err(cause) => Err(WriteError { path, cause }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the file of a run that never began.
    pub fn discard(self) {
        drop(self.file);
        _ = fs::remove_file(self.path);
    }

    /// Hands the whole line to the OS at once, so that it survives this process.
    pub fn append(&mut self, line: &Line) -> Result<(), WriteError> {
        let text = line.to_json() + "\n";
        if let Err(cause) = self.file.write_all(text.as_bytes()) {
            // A full disk takes part of a line. Readers cope if this fails too.
            _ = self.file.set_len(self.written);
            return Err(WriteError { path: self.path.clone(), cause });
        }
        self.written += text.len() as u64;
        Ok(())
    }
}
