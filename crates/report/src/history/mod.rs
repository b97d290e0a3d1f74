//! Every run in a results folder, reduced to what is followed over time.

mod asides;
mod latest;
mod scan;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use faultline_program::DType;
use faultline_record::{
    Backend, Bytes, Cell, Expect, Finding, Fingerprint, Outcome, Packages, Precision, Problem, Profile, Role,
    Verdict,
};
use jiff::Timestamp;
use rayon::prelude::*;

pub use asides::Swept;

/// A scenario on one device in one dtype.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Place {
    pub scenario: String,
    pub backend: Backend,
    pub device: Option<String>,
    pub dtype: Precision,
}

impl Place {
    pub fn is(&self, cell: &Cell) -> bool {
        (&self.scenario, self.backend, &self.device, self.dtype)
            == (&cell.scenario, cell.backend, &cell.device, cell.dtype)
    }
}

/// What a case line is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Work {
    pub place: Place,
    pub claim: String,
    pub case: String,
    pub role: Role,
    pub program_hash: String,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CasePoint {
    pub work: Arc<Work>,
    pub packages: Arc<Packages>,
    pub outcome: Outcome,
    pub expected: Option<Expect>,
    pub its_per_sec: Option<f64>,
    pub peak_bytes: Option<Bytes>,
    pub load: Option<f32>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CellPoint {
    pub place: Arc<Place>,
    /// Those that were selected.
    pub claims: Arc<[(String, Verdict)]>,
    /// A filter left some out.
    pub partial: bool,
    /// A plain run left it out, which says nothing of it.
    pub held_back: bool,
    pub news: bool,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Recorded {
    pub id: String,
    pub started: Timestamp,
    pub machine: String,
    pub version: String,
    pub profile: Profile,
    pub fingerprint: Arc<Fingerprint>,
    pub cases: Vec<CasePoint>,
    pub cells: Vec<CellPoint>,
    /// Without their case files' text.
    pub findings: Vec<Finding>,
    /// The backends whose sweeps ended.
    pub swept: Vec<Backend>,
    /// Without their samples.
    pub watches: Vec<faultline_record::Watch>,
    pub seed: u64,
    pub shard: Option<String>,
    pub file: Arc<Path>,
    /// Its lines in that file.
    lines: std::ops::RangeInclusive<usize>,
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct History {
    /// The oldest first, each once.
    pub runs: Vec<Recorded>,
    pub problems: Vec<Problem>,
}

impl History {
    /// Reads a results file, or every `.jsonl` file under a folder.
    pub fn load(path: &Path) -> Self {
        let (mut files, mut history) = (Vec::new(), Self::default());
        find(path, 0, &mut files, &mut history.problems);
        files.sort();
        let mut copies: HashMap<(String, String), Recorded> = HashMap::new();
        for (runs, problems) in files
            .par_iter()
            .map_init(scan::Shared::default, |shared, file| scan::file(file, shared))
            .collect::<Vec<_>>()
        {
            history.problems.extend(problems);
            for run in runs {
                // One copy of a run may have been taken before it ended.
                let (key, size) = ((run.machine.clone(), run.id.clone()), |run: &Recorded| {
                    run.cases.len()
                        + run.cells.len()
                        + run.findings.len()
                        + run.swept.len()
                        + run.watches.len()
                });
                if copies.get(&key).is_none_or(|known| size(known) < size(&run)) {
                    copies.insert(key, run);
                }
            }
        }
        history.runs = copies.into_values().collect();
        history.runs.sort_by(|a, b| (a.started, &a.id, &a.machine).cmp(&(b.started, &b.id, &b.machine)));
        history
    }

    /// The name and dtype of each finding of a sweep.
    pub fn found(&self) -> impl Iterator<Item = (String, DType)> {
        self.runs.iter().flat_map(|run| &run.findings).map(|finding| (finding.name.clone(), finding.dtype))
    }
}

fn find(path: &Path, depth: usize, files: &mut Vec<PathBuf>, problems: &mut Vec<Problem>) {
    /// Ends a loop of links.
    const DEEPEST: usize = 8;
    if !path.is_dir() {
        // macOS leaves a `._` file beside each one that it copies to another system.
        let hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        let is_results =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) && !hidden;
        files.extend((depth == 0 || is_results).then(|| path.to_owned()));
    } else if depth < DEEPEST {
        match std::fs::read_dir(path) {
            Ok(entries) => {
                entries.flatten().for_each(|entry| find(&entry.path(), depth + 1, files, problems))
            }
            Err(cause) => problems.push(Problem::new(path, None, cause.to_string())),
        }
    }
}
