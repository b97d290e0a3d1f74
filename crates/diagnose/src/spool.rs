//! The folder in which a followed program leaves its calls, and their checker its rulings.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use faultline_record::{Fault, Phase};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The size of a thread's slot in a `flight` file.
const SLOT: usize = 1024;

#[derive(Debug, Deserialize)]
pub struct Python {
    pub executable: PathBuf,
    pub torch: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Place {
    pub phase: Phase,
    pub file: String,
    pub line: usize,
    pub module: String,
}

impl Place {
    pub fn fault(&self, op: &str) -> Fault {
        let mut fault = Fault::default();
        (fault.op, fault.phase) = (op.into(), self.phase);
        fault.module = Some(self.module.clone()).filter(|module| !module.is_empty());
        fault.source =
            Path::new(&self.file).file_name().map(|name| format!("{}:{}", name.display(), self.line));
        fault
    }
}

/// Where values left their dtype's range, and the result that they reached.
#[derive(Debug, Deserialize)]
pub struct Overflow {
    pub op: String,
    pub dtype: String,
    pub call: Option<String>,
    pub reached: String,
    pub is_fault: bool,
    #[serde(flatten)]
    pub place: Place,
}

/// An op that never returned.
#[derive(Debug)]
pub struct InFlight {
    pub op: String,
    pub place: Place,
    pub is_on_the_main_thread: bool,
    pub call: String,
    pub error: Option<String>,
}

#[derive(Debug)]
pub struct Spool<'a>(pub &'a Path);

impl Spool<'_> {
    fn files(&self, kind: &str) -> Vec<PathBuf> {
        let all = fs::read_dir(self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut found = Vec::from_iter(all.filter(|path| path.extension() == Some(kind.as_ref())));
        found.sort();
        found
    }

    pub fn all<T: DeserializeOwned>(&self, kind: &str) -> Vec<T> {
        self.files(kind)
            .iter()
            .filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok())
            .collect()
    }

    /// For each file of a kind, its lines.
    pub fn logs<T: DeserializeOwned>(&self, kind: &str) -> Vec<Vec<T>> {
        let texts = self.files(kind).into_iter().filter_map(|path| fs::read_to_string(path).ok());
        texts.map(|text| text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()).collect()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.join(name)).ok()
    }

    pub fn waiting(&self) -> usize {
        self.files("results").len()
    }

    /// Each call's name and ruling, in order.
    pub fn rulings(&self) -> Vec<(String, String)> {
        let text = self.text("rulings").unwrap_or_default();
        text.lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(name, ruling)| (name.into(), ruling.into()))
            .collect()
    }

    /// Gives up the call at which the checker died. Returns whether there was one.
    pub fn abandon(&self, why: &str) -> bool {
        let text = self.text("rulings").unwrap_or_default();
        let Some(name) = text.rsplit('\n').next().and_then(|last| last.strip_suffix('\t')) else {
            return false;
        };
        for kind in ["results", "inputs", "call"] {
            _ = fs::remove_file(self.0.join(format!("{name}.{kind}")));
        }
        let log = fs::OpenOptions::new().append(true).open(self.0.join("rulings"));
        log.and_then(|mut log| writeln!(log, "{}", faultline_record::on_one_line(why))).is_ok()
    }

    /// What the program's processes passed over.
    pub fn passed_over(&self) -> Vec<BTreeMap<String, u64>> {
        self.all("unchecked")
    }

    pub fn in_flight(&self) -> Vec<InFlight> {
        let slot = |slot: &[u8]| {
            let text = String::from_utf8_lossy(slot.split(|&byte| byte == 0).next()?).into_owned();
            let fields = Vec::from_iter(text.split('\t'));
            let [is_main, op, phase, file, line, module, call, error @ ..] = &fields[..] else { return None };
            let phase = serde_json::from_value((*phase).into()).ok()?;
            let place =
                Place { phase, file: (*file).into(), line: line.parse().ok()?, module: (*module).into() };
            Some(InFlight {
                op: (*op).into(),
                is_on_the_main_thread: *is_main == "True",
                place,
                call: (*call).into(),
                error: error.first().map(|&own| own.into()),
            })
        };
        let files = self.files("flight").into_iter().filter_map(|path| fs::read(path).ok());
        files.flat_map(|bytes| Vec::from_iter(bytes.chunks(SLOT).filter_map(slot))).collect()
    }
}
