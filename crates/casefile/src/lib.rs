//! Scenarios that users write: TOML case files and Python scripts. `docs/case-files.md` is their manual.

mod claims;
mod discover;
mod error;
mod guess;
pub mod limits;
mod node;
mod scenario;
mod script;
mod steps;
mod write;

use std::io::Read;
use std::path::Path;

use encoding_rs::WINDOWS_1252;
use faultline_scenario::Scenario;

pub use discover::discover;
pub use error::CaseError;
pub use write::write_steps;

/// A file's text, in whichever encoding and with whichever line ends it was saved.
pub fn read_text(path: &Path) -> Result<String, CaseError> {
    let failed = |why: String| CaseError::new(path, None, why);
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| failed(format!("cannot be read: {cause}")))? as u64 > limits::FILE_BYTES {
        return Err(failed(format!("is past the limit of {} KiB", limits::FILE_BYTES >> 10)));
    }
    let mut decoded = Vec::new();
    faultline_record::decoded(std::io::Cursor::new(bytes))
        .and_then(|mut text| text.read_to_end(&mut decoded))
        .map_err(|cause| failed(cause.to_string()))?;
    if decoded.contains(&0) {
        return Err(failed("is not text; save it as UTF-8".into()));
    }
    // What is not UTF-8 is most likely from a Windows editor.
    let text = String::from_utf8(decoded)
        .unwrap_or_else(|error| WINDOWS_1252.decode_without_bom_handling(error.as_bytes()).0.into());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Whether an argument is meant as a file, and not as a scenario's name.
pub fn is_case_file(path: &Path) -> bool {
    has_extension(path, "toml") || has_extension(path, "py") || path.is_file()
}

pub fn load(path: &Path) -> Result<Scenario, CaseError> {
    let text = read_text(path)?;
    let loaded = if has_extension(path, "py") {
        script::scenario(path, &text, true)
    } else {
        scenario::parse(path, &text, None)
    };
    loaded.map(|scenario| from_file(scenario, path))
}

fn from_file(mut scenario: Scenario, path: &Path) -> Scenario {
    scenario.file = Some(path.canonicalize().unwrap_or_else(|_| path.into()));
    scenario
}

/// Loads a file as a Python script, whatever its name.
pub fn load_script(path: &Path) -> Result<Scenario, CaseError> {
    script::scenario(path, &read_text(path)?, true).map(|scenario| from_file(scenario, path))
}

/// From text that is in no file. `name` is what its file would be called.
pub fn parse(name: &str, text: &str) -> Result<Scenario, CaseError> {
    let (path, text) = (Path::new(name), text.replace("\r\n", "\n"));
    if has_extension(path, "py") {
        script::scenario(path, &text, false)
    } else {
        scenario::parse(path, &text, None)
    }
}
