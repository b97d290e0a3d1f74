//! Running one case: from its work to a job, and from what was seen to a line.

use std::collections::BTreeSet;

use faultline_program::{DType, Program, Step};
use faultline_protocol::{Job, Task, Wish, tensors};
use faultline_record::{self as record, Bytes, Outcome};
use faultline_scenario::{Case, Measure, Script, Work};

use crate::assess::{self, Values};
use crate::limits::Limits;
use crate::marginal::Tried;
use crate::observed::{Ending, Observed};
use crate::{RunError, Runner, Target, script};

/// From so many bytes of tensors, a program's error varies little with its seed.
const LARGE: u64 = 1 << 20;
/// The characters of a failure, and of a tensor's name, that are stored.
const LONGEST_DETAIL: usize = 700;
const LONGEST_NAME: usize = 200;

/// How a case is to be run, besides its work.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub measure: Measure,
    pub dtype: Option<DType>,
    /// How much memory it may take beyond that of the start.
    pub allowance: Option<Bytes>,
}

/// What a script did that its line does not say.
#[derive(Debug, Default)]
pub struct Asked {
    pub wishes: BTreeSet<Wish>,
    pub to_attach: bool,
}

fn stop<T: Default>(line: &mut record::Case, outcome: Outcome, detail: String) -> Result<T, RunError> {
    (line.outcome, line.detail) = (outcome, detail);
    Ok(T::default())
}

/// Its start and its end, on one line.
fn shortened(text: &str, most: usize) -> String {
    let letters: Vec<char> = text.split_whitespace().flat_map(|word| word.chars().chain([' '])).collect();
    let letters = &letters[..letters.len().saturating_sub(1)];
    if letters.len() <= most {
        return String::from_iter(letters);
    }
    format!(
        "{} ... {}",
        String::from_iter(&letters[..most * 3 / 4]),
        String::from_iter(&letters[letters.len() - most / 4..])
    )
}

impl Runner {
    /// Runs `case`, and fills in what `line` says of the work.
    pub(crate) fn measure(
        &mut self,
        target: &Target,
        case: &Case,
        terms: Terms,
        line: &mut record::Case,
    ) -> Result<Asked, RunError> {
        (line.seed, line.program_hash, line.load) = (self.options.seed, case.hash(), faultline_meter::load());
        let mut case = case.clone();
        if terms.measure == Measure::Growth {
            for &(name, value) in target.adapter.growth_variables(target.device.backend) {
                case.env.entry(name.into()).or_insert(value.into());
            }
        }
        let asked = match &case.work {
            Work::Program(program) => {
                self.program(target, &case, program, terms, line).map(|()| Asked::default())?
            }
            Work::Script(script) if target.adapter.runs_torch() => {
                self.script(target, &case, script, terms, line)?
            }
            _ => stop(line, Outcome::Unsupported, "a script runs on torch backends only".into())?,
        };
        if line.outcome.failed() {
            line.whole_failure = format!("{}\n{}", line.detail, line.whole_failure);
        }
        line.detail = shortened(&self.scrubber.clean(&line.detail), LONGEST_DETAIL);
        line.damage
            .iter_mut()
            .for_each(|damage| damage.tensor = shortened(&self.scrubber.clean(&damage.tensor), LONGEST_NAME));
        line.fallback =
            line.fallback.take().map(|warning| shortened(&self.scrubber.clean(&warning), LONGEST_DETAIL));
        Ok(asked)
    }

    fn program(
        &mut self,
        target: &Target,
        case: &Case,
        stated: &Program,
        terms: Terms,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let invalid = |error| RunError::Usage(format!("{}, case `{}`: {error}", line.scenario, case.name));
        let program =
            if terms.measure == Measure::Values { stated.with_input_checks() } else { stated.clone() };
        let (estimate, lowered) = (program.check().map_err(invalid)?, program.lower().map_err(invalid)?);
        let device = &target.device;
        let limits = Limits::new(&self.options, Some(device), Some(estimate));
        if let Some(dtype) = dtypes(&program).find(|&dtype| !device.has_dtype(dtype)) {
            return stop(line, Outcome::Unsupported, format!("it has no {dtype} on this device"));
        }
        if let Some(why) = limits.refuse(device, estimate) {
            return stop(line, Outcome::Skipped, why);
        }
        if let Some(needed) =
            Some(Bytes(faultline_oracle::bytes_needed(&program))).filter(|&needed| needed > limits.host)
        {
            return stop(
                line,
                Outcome::Skipped,
                format!("its reference needs {needed}; {}", limits.host_words()),
            );
        }
        let results: Vec<&String> = stated
            .flatten()
            .filter_map(|step| if let Step::Read { name } = step { Some(name) } else { None })
            .collect();
        let attempt = |runner: &mut Self, work: &Program, allowance| {
            let (folder, seed) = (runner.folder()?, runner.options.seed);
            let (saved, mut limits) = (folder.path().join("streams.safetensors"), limits);
            let task = match target.adapter.task(work, saved.clone()) {
                Ok(task) => task,
                Err(lacking) => return Ok(Err(lacking)),
            };
            tensors::save(&saved, &program.streams(seed)).map_err(runner.scratch_error())?;
            let mut job = Job::new(device.backend, task, folder.path().into());
            job.threads = case.threads;
            *(if device.host_memory { &mut limits.allowance } else { &mut job.cap }) = allowance;
            let seen = runner.attempt(target, job, &case.env, true, limits)?;
            // Only now, so that the reference never competes with the worker for the cores.
            let streams = || tensors::load(&saved).unwrap_or_else(|_| program.streams(seed));
            let expected = (!seen.tensors.is_empty()).then(|| runner.references.of(&program, seed, streams));
            let mut values =
                Values::of_program(&seen, folder.path(), expected.as_deref().unwrap_or_default(), &results);
            values.repeats = values.repeats.filter(|_| repeats_a_read(work));
            Ok::<_, RunError>(Ok((Tried { seed, values, kept: () }, seen)))
        };
        let (mut tried, seen) = match attempt(self, &lowered, terms.allowance)? {
            Ok(first) => first,
            Err(lacking) => return stop(line, Outcome::Unsupported, lacking),
        };
        if seen.ending == Ending::Finished && program.is_seeded() {
            let plain = lowered.values_only();
            let again = |runner: &mut Self| {
                Ok(attempt(runner, &plain, None)?
                    .ok()
                    .filter(|(_, seen)| seen.ending == Ending::Finished)
                    .map(|own| own.0))
            };
            tried = self.settle(tried, estimate.tensors >= LARGE, again)?;
        }
        line.seed = tried.seed;
        let step = seen.step.as_ref().and_then(|path| lowered.describe(path));
        self.conclude(target, &seen, tried.values, step, (terms, limits), line);
        Ok(())
    }

    fn script(
        &mut self,
        target: &Target,
        case: &Case,
        script: &Script,
        terms: Terms,
        line: &mut record::Case,
    ) -> Result<Asked, RunError> {
        let mut target = match self.with_packages(target, &script.packages)? {
            Ok(target) => target,
            Err(why) => return stop(line, Outcome::Skipped, why),
        };
        target.preload.clone_from(&script.preload);
        line.packages.clone_from(&target.device.packages);
        let (target, mut limits) = (&target, Limits::new(&self.options, Some(&target.device), None));
        // A model may take long to download, and says nothing meanwhile.
        if !script.modules.is_empty() && (!script.takes_models || !self.options.models.is_empty()) {
            limits.silence = self.options.timeout.unwrap_or(Limits::LONG_SILENCE);
        }
        let attempt = |runner: &mut Self| {
            let (folder, mut limits) = (runner.folder()?, limits);
            let path = script::write(script, folder.path()).map_err(runner.scratch_error())?;
            let mut job = Job::new(
                target.device.backend,
                Task::Script { path, dtype: terms.dtype },
                folder.path().into(),
            );
            (job.threads, job.source, job.models) =
                (case.threads, Some(script.source.clone()), runner.options.models.clone());
            *(if target.device.host_memory { &mut limits.allowance } else { &mut job.cap }) = terms.allowance;
            let seen = runner.attempt(target, job, &case.env, script.warm || runner.options.warm, limits)?;
            let values = Values::of_script(&seen, folder.path());
            Ok::<_, RunError>(Tried { seed: runner.options.seed, values, kept: (seen, folder) })
        };
        let mut tried = attempt(self)?;
        let ended = |tried: &Tried<(Observed, _)>| tried.kept.0.ending == Ending::Finished;
        if ended(&tried) {
            let large = tried.values.whole_model || tried.kept.0.traced_ops.is_some();
            tried = self.settle(tried, large, |runner| Ok(Some(attempt(runner)?).filter(ended)))?;
        }
        let Tried { seed, values, kept: (seen, folder) } = tried;
        line.seed = seed;
        if !self.options.models.is_empty() && (script.takes_models || seen.wishes.contains(&Wish::Models)) {
            line.models = self.options.models.iter().map(|model| script::model_name(model)).collect();
            line.program_hash =
                faultline_program::digest(format!("{} {:?}", line.program_hash, line.models).as_bytes());
        }
        self.conclude(target, &seen, values, None, (terms, limits), line);
        if let Some(run) = &self.attachments {
            script::keep(&seen, folder.path(), run, line)
                .map_err(|cause| record::WriteError { path: run.clone(), cause })?;
        }
        Ok(Asked { to_attach: !seen.attached.is_empty(), wishes: seen.wishes })
    }

    fn conclude(
        &self,
        target: &Target,
        seen: &Observed,
        values: Values,
        step: Option<String>,
        (terms, limits): (Terms, Limits),
        line: &mut record::Case,
    ) {
        assess::figures(seen, &target.device, line);
        if terms.measure == Measure::Growth {
            line.growth = Some(assess::growth(seen, &target.device, line));
        }
        assess::outcome(seen, values, step, (terms.measure, limits), line);
    }
}

fn dtypes(program: &Program) -> impl Iterator<Item = DType> {
    program.flatten().filter_map(|step| match step {
        Step::Input(input) | Step::Each { input, .. } => Some(input.dtype),
        Step::Call(faultline_program::Call { op: faultline_program::Op::Cast { dtype }, .. }) => Some(*dtype),
        _ => None,
    })
}

fn repeats_a_read(program: &Program) -> bool {
    let loops = program.flatten().filter(|step| matches!(step, Step::Repeat { .. }));
    loops.flat_map(Step::flatten).any(|step| matches!(step, Step::Read { .. }))
}
