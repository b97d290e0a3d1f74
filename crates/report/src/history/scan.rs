//! One pass over a file that keeps a few bytes of each line, and shares the names between lines.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use faultline_record::{
    Backend, Bytes, Expect, FORMAT, Finding, Fingerprint, NOT_SELECTED, Outcome, Packages, Precision,
    Problem, Role, Run, SHARED, Verdict, read_lines,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{Error, IgnoredAny};

use super::{CasePoint, CellPoint, Place, Recorded, Work};

/// Of one file. The rest are counted.
const NAMED_PROBLEMS: usize = 10;

/// The fields that are followed, of any kind of line. The samples are skipped without being parsed.
#[derive(Deserialize)]
struct Brief<'a> {
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow, default)]
    run: Cow<'a, str>,
    format: Option<u32>,
    scenario: Option<String>,
    claim: Option<String>,
    case: Option<String>,
    role: Option<Role>,
    backend: Option<Backend>,
    device: Option<String>,
    dtype: Option<Precision>,
    #[serde(default)]
    packages: Packages,
    outcome: Option<Outcome>,
    expected: Option<Expect>,
    its_per_sec: Option<f64>,
    peak_bytes: Option<Bytes>,
    load: Option<f32>,
    threads: Option<u32>,
    #[serde(default)]
    timings: Vec<BriefTiming>,
    #[serde(default)]
    program_hash: String,
    verdict: Option<Verdict>,
    #[serde(borrow, default)]
    reason: Cow<'a, str>,
    #[serde(default)]
    claims: Vec<BriefClaim>,
    #[serde(default)]
    news: bool,
    #[serde(borrow, default)]
    detail: Cow<'a, str>,
    fallback: Option<IgnoredAny>,
    #[serde(default)]
    not_checked: bool,
    #[serde(default)]
    broken_setup: bool,
    #[serde(default)]
    models: Vec<String>,
}

#[derive(Deserialize)]
struct BriefTiming {
    yardsticks: Option<f32>,
}

#[derive(Deserialize)]
struct BriefClaim {
    claim: String,
    verdict: Verdict,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    not_checked: bool,
    #[serde(default)]
    marginal: bool,
}

/// A hash of the words of a failure, without its figures and paths.
fn gist(detail: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    let text = faultline_record::without_figures(detail);
    text.split(' ').filter(|word| !word.contains('#')).for_each(|word| word.hash(&mut hasher));
    hasher.finish() as u32
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

#[derive(Default)]
pub struct Shared {
    works: HashSet<Arc<Work>>,
    places: HashSet<Arc<Place>>,
    packages: HashSet<Arc<Packages>>,
    claims: HashSet<Arc<[(String, Verdict)]>>,
    /// Each machine's last.
    fingerprints: HashMap<String, Arc<Fingerprint>>,
}

fn share<T: Hash + Eq + ?Sized>(
    known: &mut HashSet<Arc<T>>,
    value: impl std::borrow::Borrow<T> + Into<Arc<T>>,
) -> Arc<T> {
    if let Some(shared) = known.get(value.borrow()) {
        return shared.clone();
    }
    let shared = value.into();
    known.insert(shared.clone());
    shared
}

struct Scan<'a> {
    file: Arc<Path>,
    shared: &'a mut Shared,
    runs: Vec<Recorded>,
    /// The lines belong to a run in a format that this release does not know.
    foreign: bool,
}

pub fn file(path: &Path, shared: &mut Shared) -> (Vec<Recorded>, Vec<Problem>) {
    let mut scan = Scan { file: path.into(), shared, runs: Vec::new(), foreign: false };
    let (mut problems, mut count) = (Vec::new(), 0);
    let read = read_lines(path, |number, text| {
        if let Err(problem) = scan.line(number, text) {
            count += 1;
            problems.extend((count <= NAMED_PROBLEMS).then_some(problem));
        }
    });
    problems.extend(
        (count > NAMED_PROBLEMS)
            .then(|| Problem::new(path, None, format!("{} more lines are skipped", count - NAMED_PROBLEMS))),
    );
    problems.extend(read.err().map(|cause| Problem::of_reading(path, &cause)));
    (scan.runs, problems)
}

impl Scan<'_> {
    fn line(&mut self, number: usize, text: &[u8]) -> Result<(), Problem> {
        let file = self.file.clone();
        let damaged = |error| Problem::of_json(&file, number, &error);
        let followed = |kind: &str| {
            ["run", "case", "verdict", "finding", "sweep", "watch", "diagnosis", "checkup", "bisect", "bench"]
                .contains(&kind)
        };
        let brief;
        let line: Brief<'_> = match serde_json::from_slice(text) {
            Ok(line) => line,
            // Its `verdict` is of another type than a cell's.
            Err(_)
                if !self.foreign
                    && serde_json::from_slice(text).is_ok_and(|Kind { kind }| kind == "diagnosis") =>
            {
                let own: faultline_record::Diagnosis = serde_json::from_slice(text).map_err(damaged)?;
                brief = serde_json::json!({"kind": "diagnosis", "run": own.run}).to_string();
                serde_json::from_str(&brief).map_err(damaged)?
            }
            // Other kinds of line may use these fields' names in their own way.
            Err(_)
                if self.foreign
                    || serde_json::from_slice(text).is_ok_and(|Kind { kind }| !followed(&kind)) =>
            {
                return Ok(());
            }
            Err(error) => return Err(damaged(error)),
        };
        if line.kind == "run" {
            self.foreign = line.format.is_some_and(|format| format > FORMAT);
            if self.foreign {
                return Err(Problem::new(
                    &file,
                    Some(number),
                    "this run is in a newer format, and is skipped; update faultline to read it",
                ));
            }
            self.begin(serde_json::from_slice(text).map_err(damaged)?, number);
        } else if followed(&line.kind) && !self.foreign {
            let is_first = self.runs.is_empty();
            self.adopt(&line.run, number);
            self.point(line, text, number).map_err(damaged)?;
            if is_first {
                return Err(Problem::new(
                    &file,
                    Some(number),
                    "no run line comes before this, so the run's devices are not known",
                ));
            }
        }
        Ok(())
    }

    fn begin(&mut self, run: Run, number: usize) {
        let known = self.shared.fingerprints.entry(run.machine.clone()).or_default();
        if **known != run.fingerprint {
            *known = Arc::new(run.fingerprint);
        }
        let Run { id, started, ordered, machine, version, judge, profile, seed, shard, sources, .. } = run;
        let now = Timestamp::now();
        let (fingerprint, file) = (known.clone(), self.file.clone());
        self.runs.push(Recorded {
            id,
            started,
            machine,
            version,
            profile,
            fingerprint,
            cases: Vec::new(),
            cells: Vec::new(),
            findings: Vec::new(),
            swept: Vec::new(),
            watches: Vec::new(),
            diagnoses: Vec::new(),
            checkups: Vec::new(),
            bisects: Vec::new(),
            benches: Vec::new(),
            project: run.project,
            revision: run.revision.map(|commit| (commit, run.dirty)),
            seed,
            shard,
            file,
            lines: number..=number,
            judge,
            // While the run that it follows is in the future, that one is set aside and its own date holds.
            placed: ordered.filter(|&ordered| ordered <= now).unwrap_or(started),
            future: started > now,
            sources,
            origins: Default::default(),
        });
    }

    /// Where a file's first line is lost, its run's id still gives the time, and its folder the machine.
    fn adopt(&mut self, id: &str, number: usize) {
        let started = || id.split('-').next()?.parse::<Timestamp>().ok();
        if let Some(started) = self.runs.is_empty().then(started).flatten() {
            let machine =
                self.file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into();
            self.begin(Run::new(id.into(), started, machine), number);
        }
    }

    fn point(&mut self, line: Brief<'_>, text: &[u8], number: usize) -> serde_json::Result<()> {
        fn need<T>(value: Option<T>, field: &'static str) -> serde_json::Result<T> {
            value.ok_or_else(|| Error::missing_field(field))
        }
        let run = self.runs.last_mut().ok_or_else(|| Error::custom("no run line comes before it"))?;
        run.lines = *run.lines.start()..=number;
        if line.kind == "finding" {
            let mut finding: Finding = serde_json::from_slice(text)?;
            finding.source = String::new();
            run.findings.push(finding);
            return Ok(());
        } else if line.kind == "watch" {
            let mut watch: faultline_record::Watch = serde_json::from_slice(text)?;
            watch.memory = Default::default();
            run.watches.push(watch);
            return Ok(());
        } else if line.kind == "diagnosis" {
            run.diagnoses.push(serde_json::from_slice(text)?);
            return Ok(());
        } else if line.kind == "checkup" {
            let mut checkup: faultline_record::Checkup = serde_json::from_slice(text)?;
            checkup.self_reported |=
                run.machine == SHARED || run.file.parent().is_some_and(|own| own.ends_with(SHARED));
            run.checkups.push(checkup);
            return Ok(());
        } else if line.kind == "bisect" {
            run.bisects.push(serde_json::from_slice(text)?);
            return Ok(());
        } else if line.kind == "bench" {
            run.benches.push(serde_json::from_slice(text)?);
            return Ok(());
        } else if line.kind == "sweep" {
            run.swept.push(need(line.backend, "backend")?);
            return Ok(());
        }
        let place = Place {
            scenario: need(line.scenario, "scenario")?,
            backend: need(line.backend, "backend")?,
            device: line.device,
            dtype: need(line.dtype, "dtype")?,
        };
        if line.kind == "case" {
            let work = Work {
                place,
                claim: need(line.claim, "claim")?,
                case: need(line.case, "case")?,
                role: need(line.role, "role")?,
                program_hash: line.program_hash,
                models: line.models,
            };
            let (work, packages) =
                (share(&mut self.shared.works, work), share(&mut self.shared.packages, line.packages));
            let its_per_sec = line.its_per_sec.filter(|&rate| rate > 0.0);
            run.cases.push(CasePoint {
                work,
                packages,
                outcome: need(line.outcome, "outcome")?,
                expected: line.expected,
                its_per_sec,
                load: line.load,
                yardsticks: line.timings.last().and_then(|own| own.yardsticks).filter(|&own| own > 0.0),
                has_one_thread: line.threads == Some(1),
                peak_bytes: line.peak_bytes.filter(|peak| peak.0 > 0),
                news: line.news.then(|| gist(&line.detail)),
                fell_back: line.fallback.is_some(),
                unjudged: line.not_checked || line.broken_setup,
            });
        } else {
            let whole = (String::new(), need(line.verdict, "verdict")?);
            let partial = line.claims.iter().any(|claim| claim.reason == NOT_SELECTED);
            let unnamed = line.claims.is_empty().then_some(whole);
            let those = |have: fn(&&BriefClaim) -> bool| -> Box<[String]> {
                line.claims.iter().filter(have).map(|claim| claim.claim.clone()).collect()
            };
            let (not_checked, marginal) = (those(|claim| claim.not_checked), those(|claim| claim.marginal));
            let claims: Vec<_> = line
                .claims
                .into_iter()
                .filter(|claim| claim.reason != NOT_SELECTED)
                .map(|claim| (claim.claim, claim.verdict))
                .chain(unnamed)
                .collect();
            run.cells.push(CellPoint {
                place: share(&mut self.shared.places, place),
                claims: share(&mut self.shared.claims, claims),
                partial,
                held_back: line.reason.ends_with(faultline_record::HELD_BACK),
                news: line.news,
                not_checked,
                marginal,
            });
        }
        Ok(())
    }
}
