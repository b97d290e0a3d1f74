//! Running one case: from its work to a job, and from what was seen to a line.

use std::collections::BTreeSet;

use faultline_program::DType;
use faultline_protocol::{Job, Task, Wish};
use faultline_record::{self as record, Bytes, Outcome};
use faultline_scenario::{Case, Measure, Script, Work};

use crate::assess::{self, Values};
use crate::limits::Limits;
use crate::marginal::Tried;
use crate::observed::{Ending, Observed};
use crate::refusal::Refusal;
use crate::{RunError, Runner, Target, script};

/// The characters of a failure, and of a tensor's name, that are stored.
const LONGEST_DETAIL: usize = 700;
const LONGEST_NAME: usize = 200;

pub const FOR_TORCH: &str = "a script runs on torch backends only";

/// How a case is to be run, besides its work.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub measure: Measure,
    pub dtype: Option<DType>,
    /// How much memory it may take beyond that of the start.
    pub allowance: Option<Bytes>,
    pub refusal: Refusal,
}

/// What a script did that its line does not say.
#[derive(Debug, Default)]
pub struct Asked {
    pub wishes: BTreeSet<Wish>,
    pub to_attach: bool,
}

pub fn stop<T: Default>(line: &mut record::Case, outcome: Outcome, detail: String) -> Result<T, RunError> {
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
        let mut case = case.clone();
        // With other threads it is other work, which has a history of its own.
        case.threads = case.threads.or(self.options.threads);
        (line.seed, line.program_hash, line.load) = (self.options.seed, case.hash(), faultline_meter::load());
        if terms.measure == Measure::Growth {
            for &(name, value) in target.adapter.growth_variables(target.device.backend) {
                case.env.entry(name.into()).or_insert(value.into());
            }
        }
        let asked = match &case.work {
            Work::Program(program) => {
                self.program(target, &case, program, terms, line).map(|()| Asked::default())?
            }
            Work::Script(script) if target.python.is_some() => {
                self.script(target, &case, script, terms, line)?
            }
            _ => stop(line, Outcome::Unsupported, FOR_TORCH.into())?,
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
        target.preload = [&script.preload[..], &self.options.preload].concat();
        let warm = script.warm || self.options.warm || !self.options.preload.is_empty();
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
            let seen = runner.attempt(target, job, &case.env, warm, limits)?;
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
        if !line.broken_setup {
            terms.refusal.weigh(line, false);
        }
        if let Some(run) = &self.attachments {
            script::keep(&seen, folder.path(), run, line)
                .map_err(|cause| record::WriteError { path: run.clone(), cause })?;
        }
        Ok(Asked { to_attach: !seen.attached.is_empty(), wishes: seen.wishes })
    }

    pub(crate) fn conclude(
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
