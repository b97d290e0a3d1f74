//! A whole run, from its request to its file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use faultline_program::DType;
use faultline_record::{Backend, Cell, ClaimVerdict, Device, Kinship, Line, Run, Scrubber, Verdict, Writer};
use faultline_scenario::{Scenario, Setting, cell_verdict};
use jiff::{Timestamp, Unit};

use crate::{Missing, Request, RunError, Runner, Target, fresh_seed};

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Summary {
    /// All that was recorded. An empty shard records nothing.
    pub lines: Vec<Line>,
    pub file: Option<PathBuf>,
    /// The required backends that did not start.
    pub missing: Vec<Missing>,
    /// Some backend did.
    pub any_started: bool,
}

impl Summary {
    pub fn cases(&self) -> impl Iterator<Item = &faultline_record::Case> {
        self.lines.iter().filter_map(|line| if let Line::Case(case) = line { Some(&**case) } else { None })
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.lines.iter().filter_map(|line| if let Line::Verdict(cell) = line { Some(&**cell) } else { None })
    }
}

pub fn run(runner: &mut Runner, request: &Request) -> Result<Summary, RunError> {
    runner.attachments = None;
    if let Some(why) = request.required.iter().find_map(|&backend| runner.lacks_plug_in(backend)) {
        return Err(RunError::Usage(why));
    }
    let request = &runner.with_reach(request)?;
    let mut cells = request.cells();
    if cells.is_empty() {
        return Err(RunError::Usage(nothing_to_run(request)));
    }
    check_claims(request, &cells, runner.options.profile)?;
    let everywhere = cells.clone();
    cells.retain(|&(selection, dtype, backend)| {
        request.shard.is_none_or(|shard| shard.has_cell(&selection.scenario.name, backend, dtype.into()))
    });
    if cells.is_empty() {
        return Ok(Summary::default());
    }
    Writer::prepare(&request.results, &request.machine)?;
    let mut summary = Summary::default();
    let mut found: BTreeMap<Backend, Result<Vec<Target>, Missing>> = BTreeMap::new();
    // A required backend is tried even if no scenario is for it, so that its absence is reported.
    let idle = |backend: &Backend| {
        request.required.contains(backend) && everywhere.iter().all(|cell| cell.2 != *backend)
    };
    for &backend in request
        .backends
        .iter()
        .filter(|backend| idle(backend) || cells.iter().any(|cell| cell.2 == **backend))
    {
        runner.progress.case(&format!("starting {backend}"));
        let targets = match runner.lacks_plug_in(backend) {
            Some(why) => Err(Missing { backend, why }),
            None => runner.targets(backend)?,
        };
        summary
            .missing
            .extend(targets.as_ref().err().filter(|_| request.required.contains(&backend)).cloned());
        summary.any_started |= targets.is_ok();
        found.insert(backend, targets);
    }

    if let Some(torch) = found.values().flatten().flatten().find(|target| target.adapter.runs_torch()) {
        runner.rehearse(
            torch,
            &request.selections.iter().map(|selection| &selection.scenario).collect::<Vec<_>>(),
        )?;
    }
    let run = runner
        .describe(request, found.values().flatten().flatten().map(|target| target.device.clone()).collect());
    let mut writer = Writer::create(&request.results, &run)?;
    (summary.file, runner.attachments) = (Some(writer.path().into()), Some(writer.path().with_extension("")));
    let (id, progress) = (run.id.clone(), runner.progress.clone());
    let mut record = |mut line: Line| {
        line.set_run(&id);
        writer.append(&line)?;
        progress.line(&line);
        summary.lines.push(line);
        Ok(())
    };
    record(Line::Run(Box::new(run)))?;
    for (done, &(selection, dtype, backend)) in cells.iter().enumerate() {
        let scenario = &selection.scenario;
        runner.progress.cell(
            done,
            cells.len(),
            &format!("{} {backend} {}", scenario.name, faultline_record::Precision::from(dtype)),
        );
        let targets = match &found[&backend] {
            Ok(targets) => &targets[..],
            Err(missing) => {
                record(not_run(runner, scenario, &Device::new(backend, String::new()), dtype, &missing.why))?;
                continue;
            }
        };
        for target in targets {
            let is_no_gpu = backend.device() == "cpu" || target.device.software;
            let off_gpus = selection.held_back_off_gpus.as_ref().filter(|_| is_no_gpu);
            let equipped = match dtype.filter(|&dtype| !target.device.has_dtype(dtype)) {
                Some(dtype) => Err(format!("it has no {dtype} on this device")),
                None => match selection.held_back.as_ref().or(off_gpus) {
                    Some(why) => Err(why.clone()),
                    None => runner.with_packages(target, &scenario.packages)?,
                },
            };
            match equipped {
                Ok(target) => drop(runner.cell(selection, &target, dtype, &mut record)?),
                Err(why) => record(not_run(runner, scenario, &target.device, dtype, &why))?,
            }
        }
    }
    Ok(summary)
}

fn check_claims(
    request: &Request,
    cells: &[(&crate::Selection, Option<DType>, Backend)],
    profile: faultline_record::Profile,
) -> Result<(), RunError> {
    for selection in &request.selections {
        // The report's own device has the full sizes in every profile.
        let may_be_full = |backend| selection.scenario.original.backends().contains(&backend);
        let exists = |&(own, dtype, backend): &(&crate::Selection, _, _)| {
            let kinship = if may_be_full(backend) { Kinship::Original } else { Kinship::Analogue };
            std::ptr::eq(own, selection)
                && own
                    .scenario
                    .claims(Setting::new(dtype, profile, kinship))
                    .iter()
                    .any(|claim| own.has(&claim.name))
        };
        if !selection.claims.is_empty()
            && cells.iter().any(|cell| std::ptr::eq(cell.0, selection))
            && !cells.iter().any(exists)
        {
            return Err(RunError::Usage(format!(
                "{}/{} exists only with --profile full, or in another dtype",
                selection.scenario.name,
                selection.claims.join(", ")
            )));
        }
    }
    Ok(())
}

fn nothing_to_run(request: &Request) -> String {
    let offer = |scenario: &Scenario| {
        let (backends, dtypes) = scenario.reach();
        format!("{} runs on {backends}, in {dtypes}", scenario.name)
    };
    let offers: Vec<String> =
        request.selections.iter().take(3).map(|selection| offer(&selection.scenario)).collect();
    format!("no cell has that backend and dtype: {}", offers.join("; "))
}

impl Runner {
    /// The first line of a new results file.
    pub fn describe(&self, request: &Request, devices: Vec<Device>) -> Run {
        let mut run = request.describe();
        (run.profile, run.seed, run.fingerprint.devices) = (self.options.profile, self.options.seed, devices);
        run
    }
}

impl Request {
    /// The first line of a new results file, for a run that starts no worker.
    pub fn describe(&self) -> Run {
        let started = Timestamp::now().round(Unit::Millisecond).unwrap_or_default();
        let id = format!("{}-{:08x}", started.strftime("%Y%m%dT%H%M%SZ"), fresh_seed());
        let (mut run, scrubber) = (Run::new(id, started, self.machine.clone()), Scrubber::of_this_process());
        (run.shard, run.fingerprint) =
            (self.shard.map(|shard| shard.to_string()), faultline_meter::fingerprint());
        (run.project, run.revision, run.dirty) = (self.project.clone(), self.revision.clone(), self.dirty);
        run.fingerprint.env.values_mut().for_each(|value| *value = scrubber.clean(value));
        let source = |own: &Scenario| Some((own.name.clone(), crate::source::source(own, &self.results)?));
        run.sources =
            Some(self.selections.iter().filter_map(|selection| source(&selection.scenario)).collect());
        run.ordered = faultline_record::newest_date(&self.results.join(&self.machine))
            .filter(|&newest| newest > started)
            .and_then(|newest| newest.checked_add(jiff::SignedDuration::from_millis(1)).ok());
        run
    }
}

fn not_run(runner: &Runner, scenario: &Scenario, device: &Device, dtype: Option<DType>, why: &str) -> Line {
    let claims = scenario.claims(Setting::new(dtype, runner.options.profile, scenario.kinship(device)));
    let verdicts =
        claims.iter().map(|claim| ClaimVerdict::new(&claim.name, Verdict::NotRun, why.into())).collect();
    Line::Verdict(Box::new(cell_verdict(scenario, device, dtype.into(), verdicts, &[])))
}
