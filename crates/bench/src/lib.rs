//! Times the same work on several stacks in turns. `docs/bench.md` describes it.
#![doc(hidden)]

mod cells;
mod stacks;
pub mod turns;
mod workloads;

use faultline_program::DType;
use faultline_record::{Bench, BenchCell, Case, Outcome};
use faultline_runner::{Progress, RunError, Runner, Selection};
use faultline_scenario::Stack as Reach;

pub use stacks::{Stack, stacks};
use turns::{Entrant, play_round};
pub use workloads::{NAMES, Workload};

#[derive(Debug)]
pub struct Plan {
    pub stacks: Vec<Stack>,
    /// None for all.
    pub dtypes: Vec<DType>,
    pub rounds: u32,
}

/// A cell, and what runs for it if anything can.
type Entry = (BenchCell, Option<Entrant>);

fn entries(
    runner: &mut Runner,
    plan: &Plan,
    workload: &Workload,
    stack: &Stack,
) -> Result<Vec<Entry>, RunError> {
    let mut selection = Selection::from(workload.scenario.clone());
    runner.options.pins.clone_from(&stack.pins);
    let target = match &stack.target {
        Ok(target) => runner.with_packages(target, &selection.scenario.packages)?,
        Err(missing) => Err(missing.why.clone()),
    };
    if let Some(target) = target.as_ref().ok().filter(|_| faultline_adapters::is_base(stack.backend, "torch"))
    {
        selection.scenario = runner.reach(&selection, target, &plan.dtypes)?;
    }
    let scenario = &mut selection.scenario;
    if workload.is_model {
        let reads = faultline_adapters::reads_onnx(stack.backend);
        scenario.runs_on =
            Reach::on(&[if reads { stack.backend } else { faultline_adapters::usual_for_onnx() }]);
    }
    let chosen = scenario.dtypes.iter().filter(|own| plan.dtypes.is_empty() || plan.dtypes.contains(own));
    let dtypes: Vec<Option<DType>> =
        chosen.copied().map(Some).chain(scenario.dtypes.is_empty().then_some(None)).collect();
    let entry = |dtype: Option<DType>| {
        let mut cell = BenchCell::new(stack.backend, dtype.into());
        cell.release.clone_from(&stack.release);
        (cell.outcome, cell.detail) = match &target {
            Err(why) => (Outcome::Skipped, why.clone()),
            Ok(_) if selection.scenario.runs_on.has_backend(stack.backend) => {
                return (
                    cell,
                    target.clone().ok().map(|target| Entrant::new(selection.clone(), target, dtype)),
                );
            }
            Ok(_) if workload.is_model => (Outcome::Unsupported, "it does not read ONNX".into()),
            Ok(_) => (Outcome::Unsupported, "the case is not for this backend".into()),
        };
        (cell, None)
    };
    Ok(dtypes.into_iter().map(entry).collect())
}

fn triggers(entrant: &Entrant) -> Vec<&Case> {
    entrant.rounds.iter().flatten().collect()
}

pub fn bench(
    runner: &mut Runner,
    plan: &Plan,
    workload: &Workload,
    progress: &dyn Progress,
) -> Result<Bench, RunError> {
    let mut all: Vec<Entry> = Vec::new();
    for stack in &plan.stacks {
        all.extend(entries(runner, plan, workload, stack)?);
    }
    // Those that share a reference follow each other.
    all.sort_by_key(|(cell, _)| cell.dtype);
    for round in 0..plan.rounds {
        progress.cell(round as usize, plan.rounds as usize, &workload.scenario.name);
        // A fork has not paid for its imports, in time or in memory.
        runner.options.cold = round == 0;
        let is_timed = |own: &&mut Entrant| triggers(own).iter().all(|case| case.its_per_sec.is_some());
        play_round(runner, all.iter_mut().filter_map(|(_, entrant)| entrant.as_mut()).filter(is_timed))?;
    }
    let mut bench = Bench::default();
    let own_dtype = all
        .iter()
        .flat_map(|(_, entrant)| entrant)
        .flat_map(triggers)
        .find_map(|case| case.inspected.get("model"));
    let own_dtype = own_dtype.filter(|_| workload.is_model).and_then(|name| DType::from_name(name));
    for (cell, entrant) in &mut all {
        let cases = entrant.as_ref().map(triggers).unwrap_or_default();
        if let Some(broken) = cases.iter().find(|case| case.broken_setup) {
            return Err(RunError::Usage(format!("{}: {}", workload.scenario.name, broken.detail)));
        }
        cells::fill(cell, &cases);
        if workload.is_model {
            // The script's text has this run's scratch folder in it.
            (cell.dtype, cell.program_hash) =
                (own_dtype.into(), faultline_program::digest(workload.scenario.summary.as_bytes()));
        }
    }
    bench.cells = all.into_iter().map(|(cell, _)| cell).collect();
    cells::name_winners(&mut bench.cells);
    (bench.workload, bench.about) = (workload.scenario.name.clone(), workload.scenario.summary.clone());
    bench.threads = runner.options.threads.unwrap_or_default();
    Ok(bench)
}
