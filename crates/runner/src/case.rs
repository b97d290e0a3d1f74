//! Running one case: from its work to a job, and from what was seen to a line.

use std::path::Path;

use faultline_program::{DType, Program, Step};
use faultline_protocol::{Job, Task, tensors};
use faultline_record::{self as record, Bytes, Outcome};
use faultline_scenario::{Case, Measure, Script, Work};

use crate::assess::{self, Values};
use crate::limits::Limits;
use crate::observed::Observed;
use crate::{Lab, RunError, Target, script};

/// How a case is to be run, besides its work.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub measure: Measure,
    pub dtype: Option<DType>,
    /// How much memory it may take beyond that of the start.
    pub allowance: Option<Bytes>,
}

fn stop(line: &mut record::Case, outcome: Outcome, detail: String) -> Result<(), RunError> {
    (line.outcome, line.detail) = (outcome, detail);
    Ok(())
}

impl Lab {
    /// Runs `case`, and fills in what `line` says of the work.
    pub(crate) fn measure(
        &mut self,
        target: &Target,
        case: &Case,
        terms: Terms,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let folder = self.folder()?;
        (line.seed, line.program_hash, line.load) = (self.options.seed, case.hash(), faultline_meter::load());
        match &case.work {
            Work::Program(program) => self.program(target, case, program, terms, folder.path(), line)?,
            Work::Script(script) if target.python.is_some() => {
                self.script(target, case, script, terms, folder.path(), line)?
            }
            _ => stop(line, Outcome::Unsupported, "a script runs on torch backends only".into())?,
        }
        line.detail = self.scrubber.clean(&line.detail);
        line.fallback = line.fallback.take().map(|warning| self.scrubber.clean(&warning));
        Ok(())
    }

    fn program(
        &mut self,
        target: &Target,
        case: &Case,
        program: &Program,
        terms: Terms,
        folder: &Path,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let invalid = |error| RunError::Usage(format!("{}, case `{}`: {error}", line.scenario, case.name));
        let program =
            if terms.measure == Measure::Values { program.with_input_checks() } else { program.clone() };
        let (estimate, lowered) = (program.check().map_err(invalid)?, program.lower().map_err(invalid)?);
        let device = &target.device;
        let mut limits = Limits::new(&self.options, Some(device), Some(estimate));
        if let Some(dtype) = dtypes(&program).find(|dtype| !device.dtypes.contains(dtype)) {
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
        let (seed, saved) = (self.options.seed, folder.join("streams.safetensors"));
        let streams = saved.clone();
        tensors::save(&streams, &program.streams(seed)).map_err(self.scratch_error())?;
        let task = match target.python.as_ref().map(|_| faultline_worker_torch::translate(&lowered)) {
            Some(Ok(source)) => Task::Source { source, streams },
            Some(Err(lacking)) => return stop(line, Outcome::Unsupported, lacking.to_string()),
            None => Task::Program { program: lowered.clone(), streams },
        };
        let mut job = Job::new(device.backend, task, folder.into());
        job.threads = case.threads;
        *(if device.host_memory { &mut limits.allowance } else { &mut job.cap }) = terms.allowance;
        let seen = self.attempt(target, job, &case.env, true, limits)?;
        // Only now, so that the reference never competes with the worker for the cores.
        let streams = || tensors::load(&saved).unwrap_or_else(|_| program.streams(seed));
        let expected = (!seen.tensors.is_empty()).then(|| self.references.of(&program, seed, streams));
        let mut values = Values::of_program(&seen, folder, expected.as_deref().unwrap_or_default());
        values.repeats = values.repeats.filter(|_| repeats_a_read(&program));
        let step = seen.step.as_ref().and_then(|path| lowered.describe(path));
        self.conclude(target, &seen, values, step, (terms, limits), line);
        Ok(())
    }

    fn script(
        &mut self,
        target: &Target,
        case: &Case,
        script: &Script,
        terms: Terms,
        folder: &Path,
        line: &mut record::Case,
    ) -> Result<(), RunError> {
        let mut target = match self.with_packages(target, &script.packages)? {
            Ok(target) => target,
            Err(why) => return stop(line, Outcome::Skipped, why),
        };
        target.preload.clone_from(&script.preload);
        line.packages.clone_from(&target.device.packages);
        let (target, path) = (&target, script::write(script, folder).map_err(self.scratch_error())?);
        let mut job =
            Job::new(target.device.backend, Task::Script { path, dtype: terms.dtype }, folder.into());
        job.threads = case.threads;
        let mut limits = Limits::new(&self.options, Some(&target.device), None);
        if script.takes_models && !self.options.models.is_empty() {
            job.models.clone_from(&self.options.models);
            line.models = job.models.iter().map(|model| script::model_name(model)).collect();
            line.program_hash =
                faultline_program::digest(format!("{} {:?}", line.program_hash, line.models).as_bytes());
        }
        // A model may take long to download, and says nothing meanwhile.
        if !script.modules.is_empty() && (!script.takes_models || !job.models.is_empty()) {
            limits.silence = self.options.timeout.unwrap_or(Limits::LONG_SILENCE);
        }
        *(if target.device.host_memory { &mut limits.allowance } else { &mut job.cap }) = terms.allowance;
        let seen = self.attempt(target, job, &case.env, script.warm || self.options.warm, limits)?;
        self.conclude(target, &seen, Values::of_script(&seen, folder), None, (terms, limits), line);
        let Some(run) = &self.attachments else { return Ok(()) };
        script::keep(&seen, folder, run, line)
            .map_err(|cause| record::WriteError { path: run.clone(), cause }.into())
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
