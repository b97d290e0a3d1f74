//! What steps that are not portable need besides their work: a check, and before any run, a rehearsal.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use faultline_program::{Argument, Program, Step};
use faultline_protocol::{Failure, Job, Task, tensors};
use faultline_record::{Damage, Outcome, UnknownName};
use faultline_scenario::{Case, Scenario, Work};
use faultline_worker_torch::Sources;

use crate::assess::{self, Values};
use crate::limits::Limits;
use crate::observed::{Ending, Observed};
use crate::{RunError, Runner, Target, refusal};

pub const STREAMS: &str = "streams.safetensors";

/// A case whose work has run, and has left its streams and reads in `folder`.
pub struct Worked<'a> {
    pub target: &'a Target,
    pub case: &'a Case,
    pub sources: &'a Sources,
    pub folder: &'a Path,
}

/// What came of Python that sends results with their references.
#[derive(Debug)]
#[non_exhaustive]
pub struct Judged {
    pub damage: Option<Damage>,
    pub reference: String,
    /// Why it did not reach its end.
    pub stopped: Option<String>,
}

/// What came of [`Runner::run_python`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Ended {
    pub folder: tempfile::TempDir,
    pub stopped: Option<(Outcome, String)>,
    pub fallback: Option<String>,
    pub computed_in: Option<faultline_program::DType>,
}

impl Runner {
    #[doc(hidden)]
    pub fn judge_in_torch(&mut self, target: &Target, source: String) -> Result<Judged, RunError> {
        let inputs = self.folder()?;
        tensors::save(&inputs.path().join(STREAMS), []).map_err(self.scratch_error())?;
        let (seen, folder) = self.python_job(target, Ok(source), inputs.path().join(STREAMS), None)?;
        let values = Values::of_checked(&seen.checked, folder.path());
        let limits = Limits::new(&self.options, Some(&target.device), None);
        let stopped = assess::stopped(&seen, None, limits, "").map(|(_, why)| why);
        Ok(Judged { damage: values.damage, reference: Vec::from_iter(values.references).join("; "), stopped })
    }

    /// Runs Python that sees `run`, and leaves its answer in the folder. With it comes what ended it early.
    #[doc(hidden)]
    pub fn run_python(&mut self, target: &Target, source: String) -> Result<Ended, RunError> {
        let inputs = self.folder()?;
        tensors::save(&inputs.path().join(STREAMS), []).map_err(self.scratch_error())?;
        let (seen, folder) = self.python_job(target, Ok(source), inputs.path().join(STREAMS), None)?;
        if let Ending::Failed(Failure::Setup(why)) = &seen.ending {
            return Err(RunError::Usage(why.clone()));
        }
        let limits = Limits::new(&self.options, Some(&target.device), None);
        let stopped =
            assess::stopped(&seen, None, limits, "").map(|(how, why)| (how, self.scrubber.clean(&why)));
        Ok(Ended { folder, stopped, fallback: seen.fallback, computed_in: seen.computed_in })
    }

    fn python_job(
        &mut self,
        target: &Target,
        source: Result<String, Failure>,
        streams: PathBuf,
        case: Option<&Case>,
    ) -> Result<(Observed, tempfile::TempDir), RunError> {
        let folder = self.folder()?;
        let source = match source {
            Ok(source) => source,
            Err(lacking) => {
                return Ok((Observed { ending: Ending::Failed(lacking), ..Observed::default() }, folder));
            }
        };
        let mut job = Job::new(target.device.backend, Task::Source { source, streams }, folder.path().into());
        job.threads = case.and_then(|case| case.threads);
        let (env, limits) =
            (case.map(|case| case.env.clone()), Limits::new(&self.options, Some(&target.device), None));
        Ok((self.attempt(target, job, &env.unwrap_or_default(), true, limits)?, folder))
    }

    fn after(
        &mut self,
        work: &Worked<'_>,
        source: Result<String, Failure>,
    ) -> Result<(Observed, tempfile::TempDir), RunError> {
        self.python_job(work.target, source, work.folder.join(STREAMS), Some(work.case))
    }

    /// Judges what the work read, in a process of its own, so that a reference's crash or memory is never the backend's.
    /// The first `results` reads are no mere inputs.
    pub(crate) fn check(
        &mut self,
        work: &Worked<'_>,
        seen: &Observed,
        results: usize,
    ) -> Result<Values, RunError> {
        if seen.ending != Ending::Finished || seen.tensors.is_empty() {
            return Ok(Values { unjudged: seen.unjudged.clone(), ..Values::default() });
        }
        let count = work.sources.program.flatten().filter(|step| matches!(step, Step::Read { .. })).count();
        let mut reads = vec![Vec::new(); count];
        for (read, file) in seen.tensors.iter().filter(|(read, _)| *read < count) {
            reads[*read].push(work.folder.join(Path::new(file).file_name().unwrap_or_default()));
        }
        let (checked, folder) = self.after(work, work.sources.check(&reads, results))?;
        let mut values = Values::of_checked(&checked.checked, folder.path());
        let limits = Limits::new(&self.options, Some(&work.target.device), None);
        let stopped = assess::stopped(&checked, None, limits, "")
            .map(|(_, why)| format!("it ran, and its reference did not: {why}"));
        let nothing = values.coverage.is_none().then(|| "it computes nothing that can be judged".into());
        values.unjudged =
            stopped.or(values.unjudged).or(seen.unjudged.clone()).or(checked.unjudged).or(nothing);
        Ok(values)
    }

    /// Makes work that stopped end as it should, and says whether torch refuses it on the CPU too.
    pub(crate) fn explain(
        &mut self,
        work: &Worked<'_>,
        seen: &mut Observed,
        limits: Limits,
    ) -> Result<bool, RunError> {
        match &seen.ending {
            Ending::Failed(Failure::Error(words)) if !refusal::is_breakdown(words) => {
                match self.after(work, work.sources.explanation())?.0.ending {
                    Ending::Failed(Failure::Setup(_)) => {
                        seen.ending = Ending::Failed(Failure::Setup(words.clone()))
                    }
                    Ending::Failed(Failure::Error(_)) => return Ok(true),
                    lacking @ Ending::Failed(Failure::Unsupported(_)) => seen.ending = lacking,
                    _ => {}
                }
            }
            Ending::Failed(Failure::Oom(_)) | Ending::OverHost => {
                let Some(needs) = self.after(work, work.sources.estimate())?.0.needs else {
                    return Ok(false);
                };
                let cap = Limits::new(&self.options, Some(&work.target.device), Some(needs)).cap;
                if let Some(why) = limits.refuse(&work.target.device, needs) {
                    seen.ending = Ending::Failed(Failure::TooLarge(why));
                } else if seen.ending == Ending::OverHost && cap < limits.host {
                    seen.ending = Ending::OverCap(limits.host);
                }
            }
            _ => {}
        }
        Ok(false)
    }

    /// Refuses a user's file that calls what is no operator, or calls one with arguments that it does not take. On a
    /// torch that the user has chosen, which may simply be older than the call, it refuses only what looks mistyped.
    pub(crate) fn rehearse(&mut self, target: &Target, scenarios: &[&Scenario]) -> Result<(), RunError> {
        let (mut source, mut hashes, mut hints) = (String::new(), HashSet::new(), BTreeMap::new());
        for (scenario, file) in scenarios.iter().filter_map(|own| Some((own, own.file.as_ref()?))) {
            let label = format!("{}, ", file.file_name().unwrap_or_default().display());
            for claim in scenario.all_claims() {
                // The report may be of a call that should be taken, and is not.
                let with_arguments =
                    claim.symptoms.iter().all(|own| own.signature.is_none() || own.outcome != Outcome::Error);
                for (_, case) in claim.cases() {
                    let Work::Program(program) = &case.work else { continue };
                    let calls = program.flatten().any(|step| matches!(step, Step::Operator(_)));
                    let Some(lowered) =
                        program.lower().ok().filter(|_| calls && hashes.insert(program.hash()))
                    else {
                        continue;
                    };
                    source.extend(Sources::new(lowered, None).rehearsal(&label, with_arguments));
                    hints.extend(
                        mistyped_tensors(program).map(|(line, hint)| (format!("{label}line {line}: "), hint)),
                    );
                }
            }
        }
        if source.is_empty() {
            return Ok(());
        }
        let folder = self.folder()?;
        tensors::save(&folder.path().join(STREAMS), []).map_err(self.scratch_error())?;
        let is_newest = self.options.python.is_none()
            && self.options.pins.iter().all(|pin| !pin.package.starts_with("torch"));
        let why = match self.python_job(target, Ok(source), folder.path().join(STREAMS), None)?.0.ending {
            Ending::Failed(Failure::Setup(why)) => why,
            Ending::Failed(Failure::Unsupported(why)) if is_newest && why.contains(", line ") => why,
            _ => return Ok(()),
        };
        let hint = hints
            .iter()
            .find(|(place, _)| why.starts_with(*place) && why.contains("does not take these arguments"))
            .map(|(_, hint)| format!(". Note that {hint}"));
        Err(RunError::Usage(why + &hint.unwrap_or_default()))
    }
}

/// Each line with an argument that is text only because no tensor has that name.
fn mistyped_tensors(program: &Program) -> impl Iterator<Item = (usize, UnknownName)> {
    program.flatten().filter_map(|step| {
        let Step::Operator(operator) = step else { return None };
        let mut leaves = operator.args.iter().flat_map(Argument::leaves);
        let word = leaves.find_map(|own| if let Argument::Text(word) = own { Some(word) } else { None })?;
        let earlier = program.flatten().take_while(|own| !std::ptr::eq(*own, step)).flat_map(Step::results);
        Some((operator.line?, UnknownName::new("tensor", word, earlier)))
    })
}
