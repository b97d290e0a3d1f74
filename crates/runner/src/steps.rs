//! Running a case of steps.

use faultline_program::{Program, Step};
use faultline_protocol::{Job, Task, tensors};
use faultline_record::{self as record, Bytes, Outcome};
use faultline_scenario::{Case, Measure};
use faultline_worker_torch::Sources;

use crate::assess::Values;
use crate::case::{Terms, stop};
use crate::limits::Limits;
use crate::marginal::Tried;
use crate::observed::{Ending, Observed};
use crate::operators::{STREAMS, Worked};
use crate::{RunError, Runner, Target};

/// From so many bytes of tensors, a program's error varies little with its seed.
const LARGE: u64 = 1 << 20;

/// What every run of one case has in common.
struct Steps<'a> {
    target: &'a Target,
    case: &'a Case,
    /// As the case states it, with the reads of its inputs.
    program: &'a Program,
    /// What the case itself reads.
    results: Vec<&'a String>,
    limits: Limits,
}

/// What was seen of one run, and whether torch refuses its steps on the CPU too.
type Ran = Tried<(Observed, bool)>;

impl Runner {
    pub(crate) fn program(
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
        let (device, is_portable) = (&target.device, program.is_portable());
        let limits = Limits::new(&self.options, Some(device), Some(estimate).filter(|_| is_portable));
        if let Some(what) = torchs_own(case, &program).filter(|_| !target.adapter.runs_torch()) {
            return stop(line, Outcome::Unsupported, format!("{what} runs on torch backends only"));
        }
        if let Some(dtype) = program.dtypes().find(|&dtype| !device.has_dtype(dtype)) {
            return stop(line, Outcome::Unsupported, format!("it has no {dtype} on this device"));
        }
        if let Some(why) = limits.refuse(device, estimate) {
            return stop(line, Outcome::Skipped, why);
        }
        let needed = Bytes(if is_portable { faultline_oracle::bytes_needed(&program) } else { 0 });
        if needed > limits.host {
            return stop(
                line,
                Outcome::Skipped,
                format!("its reference needs {needed}; {}", limits.host_words()),
            );
        }
        let results = stated
            .flatten()
            .filter_map(|step| if let Step::Read { name } = step { Some(name) } else { None });
        let steps = Steps { target, case, program: &program, results: results.collect(), limits };
        let work = Sources::new(lowered, case.compile.as_deref());
        let mut tried = match self.run_steps(&steps, &work, terms.allowance)? {
            Ok(first) => first,
            Err(lacking) => return stop(line, Outcome::Unsupported, lacking),
        };
        let (seen, is_torchs_rule) = std::mem::take(&mut tried.kept);
        if seen.ending == Ending::Finished && program.is_seeded() {
            // An export finds a check's places in the whole program, and a runtime would cut other graphs.
            let plain = if is_portable && target.adapter.graphs(device).is_none() {
                Sources::new(work.program.values_only(), case.compile.as_deref())
            } else {
                work.clone()
            };
            let again = |runner: &mut Self| {
                Ok(runner
                    .run_steps(&steps, &plain, None)?
                    .ok()
                    .filter(|own| own.kept.0.ending == Ending::Finished))
            };
            tried = self.settle(tried, estimate.tensors >= LARGE || case.compile.is_some(), again)?;
        }
        line.seed = tried.seed;
        let step = seen.step.as_ref().and_then(|path| work.program.describe(path));
        self.conclude(target, &seen, tried.values, step, (terms, limits), line);
        terms.refusal.weigh(line, is_torchs_rule);
        Ok(())
    }

    /// The inner error says what the framework lacks.
    fn run_steps(
        &mut self,
        steps: &Steps<'_>,
        work: &Sources,
        allowance: Option<Bytes>,
    ) -> Result<Result<Ran, String>, RunError> {
        let Steps { target, case, program, mut limits, .. } = *steps;
        let (folder, seed) = (self.folder()?, self.options.seed);
        let saved = folder.path().join(STREAMS);
        let task = match torchs_own(case, program) {
            Some(_) => work
                .work()
                .map(|source| Task::Source { source, streams: saved.clone() })
                .map_err(|why| why.to_string()),
            None => target.adapter.task(&work.program, saved.clone()),
        };
        let mut job = match task {
            Ok(task) => Job::new(target.device.backend, task, folder.path().into()),
            Err(lacking) => return Ok(Err(lacking)),
        };
        tensors::save(&saved, &program.streams(seed)).map_err(self.scratch_error())?;
        job.threads = case.threads;
        *(if target.device.host_memory { &mut limits.allowance } else { &mut job.cap }) = allowance;
        let mut seen = self.attempt(target, job, &case.env, true, limits)?;
        // Only now, so that the reference never competes with the worker for the cores.
        if !program.is_portable() {
            let worked = Worked { target, case, sources: work, folder: folder.path() };
            let is_torchs_rule = self.explain(&worked, &mut seen, limits)?;
            let values = self.check(&worked, &seen, steps.results.len())?;
            return Ok(Ok(Tried { seed, values, kept: (seen, is_torchs_rule) }));
        }
        let streams = || tensors::load(&saved).unwrap_or_else(|_| program.streams(seed));
        let expected = (!seen.tensors.is_empty()).then(|| self.references.of(program, seed, streams));
        let (expected, with_spots) =
            (expected.as_deref().unwrap_or_default(), target.adapter.graphs(&target.device).is_some());
        let mut values = Values::of_program(&seen, folder.path(), expected, &steps.results, with_spots);
        values.repeats = values.repeats.filter(|_| repeats_a_read(&work.program));
        Ok(Ok(Tried { seed, values, kept: (seen, false) }))
    }
}

/// What of a case no other framework can be asked for.
fn torchs_own(case: &Case, program: &Program) -> Option<String> {
    let of_step = |step: &Step| match step {
        Step::Operator(operator) => Some(format!("`{}`", operator.name())),
        Step::Derivative(_) => Some("a derivative".into()),
        _ => None,
    };
    let dtype = program.dtypes().find(|dtype| !faultline_program::DType::FLOATS.contains(dtype));
    let compiled = case.compile.as_ref().map(|_| "compiled code".into());
    program.flatten().find_map(of_step).or(dtype.map(|dtype| format!("work in {dtype}"))).or(compiled)
}

fn repeats_a_read(program: &Program) -> bool {
    let loops = program.flatten().filter(|step| matches!(step, Step::Repeat { .. }));
    loops.flat_map(Step::flatten).any(|step| matches!(step, Step::Read { .. }))
}
