//! A sweep of one target, within its budget.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use faultline_program::{DType, Op};
use faultline_record::{Finding, Line, Outcome, Role, Sweep, Verdict, WriteError};
use faultline_runner::{Progress, RunError, Runner, Selection, Shard, Target};

use crate::fault::{Fault, Shrinker};
use crate::feed::Feed;
use crate::tally::{Suspect, Tally};
use crate::{BatchRunner, Generator, Known};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// None for all.
    pub ops: Vec<Op>,
    /// None for all.
    pub dtypes: Vec<DType>,
    pub budget: Duration,
    /// How many of the seed's programs are drawn at most.
    pub programs: Option<u64>,
    pub shard: Option<Shard>,
    /// Where the case files go.
    pub folder: PathBuf,
    pub known: Known,
}

impl Plan {
    pub fn new(budget: Duration, folder: PathBuf) -> Self {
        Self {
            ops: Vec::new(),
            dtypes: Vec::new(),
            budget,
            programs: None,
            shard: None,
            folder,
            known: Known::default(),
        }
    }
}

type Record<'a> = dyn FnMut(Line) -> Result<(), RunError> + 'a;

struct Hunt<'a, 'b> {
    batches: BatchRunner<'a>,
    plan: &'a Plan,
    tally: Tally,
    record: &'a mut Record<'b>,
    end: Instant,
}

/// Each finding goes to `record` as soon as its file is written, and the coverage at the end.
pub fn sweep(
    runner: &mut Runner,
    target: &Target,
    plan: &Plan,
    progress: &dyn Progress,
    record: &mut Record<'_>,
) -> Result<(), RunError> {
    let start = Instant::now();
    let generator = Generator::new(runner.options.seed, &plan.ops, &plan.dtypes);
    let mut feed = Feed::new(&generator, &target.device, plan.shard).up_to(plan.programs.unwrap_or(u64::MAX));
    let mut swept = Sweep::new(&target.device);
    let mut hunt = Hunt {
        batches: BatchRunner::new(runner, target),
        plan,
        tally: Tally::default(),
        record,
        end: start + plan.budget,
    };
    // The rest is for judging the last batch, and for looking into what it shows.
    let last_batch = hunt.end - (plan.budget / 8).min(Duration::from_secs(10));
    let (mut shrinking, mut past_pairs) = (Duration::ZERO, 0);
    loop {
        let (tally, open) = (&hunt.tally, Instant::now() < last_batch);
        let next = || if open { feed.batch(|trial| tally.wants(trial)) } else { Vec::new() };
        let judged = hunt.batches.turn(next, last_batch)?;
        // A batch is judged two turns after it is dealt.
        past_pairs +=
            u32::from(feed.is_past_pairs() && judged.iter().all(|(_, ruling)| ruling.is_some()) && open);
        judged.into_iter().for_each(|(trial, ruling)| {
            ruling.iter().for_each(|ruling| hunt.tally.add(trial.clone(), ruling))
        });
        progress.case(&hunt.tally.words());
        let over = hunt.batches.is_idle();
        // Shrinking gets up to half of the time at first, and all that it needs of the last third.
        let late = over || start.elapsed() > plan.budget * 2 / 3;
        while Instant::now() < hunt.end
            && (late || shrinking < start.elapsed() / 2)
            && let Some(suspect) = hunt.tally.next_suspect(over || start.elapsed() > plan.budget * 9 / 10)
        {
            let began = Instant::now();
            hunt.look_into(suspect, progress)?;
            shrinking += began.elapsed();
        }
        if over {
            break;
        }
    }
    (swept.covered, swept.pairs_covered) = (hunt.tally.covered(), past_pairs >= 3);
    swept.seconds = (start.elapsed().as_secs_f64() * 10.0).round() / 10.0;
    (hunt.record)(Line::Sweep(Box::new(swept)))
}

impl Hunt<'_, '_> {
    fn look_into(&mut self, suspect: Suspect, progress: &dyn Progress) -> Result<(), RunError> {
        let patience = (self.plan.budget / 4).min(Duration::from_secs(90));
        let deadline = self.end.min(Instant::now() + patience);
        let Some(mut fault) =
            Shrinker { batches: &mut self.batches, deadline }.shrink(suspect.trial.clone())?
        else {
            self.tally.dismiss(&suspect);
            return Ok(());
        };
        let explained = self.tally.explained(&fault);
        if explained.contains(&fault.trial.dtype) {
            self.tally.settle(suspect, None);
            return Ok(());
        }
        if !fault.any_seed && !suspect.put_off {
            self.tally.put_off(suspect);
            return Ok(());
        }
        let wanted = |dtype: &DType| self.plan.dtypes.is_empty() || self.plan.dtypes.contains(dtype);
        let others: Vec<DType> = DType::FLOATS
            .into_iter()
            .filter(|own| wanted(own) && *own != fault.trial.dtype && !explained.contains(own))
            .collect();
        Shrinker { batches: &mut self.batches, deadline: self.end.min(deadline + patience / 2) }
            .complete(&mut fault, &others)?;
        let details = self.confirm(&mut fault)?;
        if details.is_empty() {
            self.tally.dismiss(&suspect);
            return Ok(());
        }
        let (device, seed) = (&self.batches.target.device, self.batches.lab.options.seed);
        let source = fault.source(device, seed);
        let file = save(&self.plan.folder, &fault.stem(device.backend), &source)?;
        for (&dtype, detail) in fault.dtypes.iter().zip(details) {
            let mut finding = Finding::new(fault.trial.op.torch_name(), device.backend, dtype, fault.outcome);
            (finding.name, finding.summary, finding.detail) =
                (fault.name(device.backend), fault.summary(), detail);
            (finding.device, finding.news) =
                (Some(device.name.clone()), !self.plan.known.has(&fault, dtype, device));
            (finding.file, finding.source) = (file.to_string_lossy().into(), source.clone());
            (self.record)(Line::Finding(Box::new(finding)))?;
        }
        progress.note(&format!("found {}", fault.stem(device.backend)));
        self.tally.settle(suspect, Some(fault));
        Ok(())
    }

    /// Runs the fault's own file as `run` would. The dtypes in which it reproduces stay, and each one's detail is returned.
    fn confirm(&mut self, fault: &mut Fault) -> Result<Vec<String>, RunError> {
        // It has hung in a process of its own, and `run` would wait far longer.
        if fault.outcome == Outcome::Timeout {
            return Ok(vec![
                format!("it does not end in {:?}", self.batches.lab.batch_timeout());
                fault.dtypes.len()
            ]);
        }
        let (runner, target) = (&mut *self.batches.lab, self.batches.target);
        let scenario =
            faultline_casefile::parse("finding.toml", &fault.source(&target.device, runner.options.seed));
        let selection = Selection::from(scenario.map_err(|error| RunError::Stopped(error.to_string()))?);
        let (mut details, mut dtypes) = (Vec::new(), Vec::new());
        for &dtype in &fault.dtypes {
            let mut trigger = None;
            let cell = runner.cell(&selection, target, Some(dtype), &mut |line| {
                trigger = if let Line::Case(case) = line { Some(case) } else { trigger.take() };
                Ok(())
            })?;
            if let Some(trigger) =
                trigger.filter(|case| case.role == Role::Trigger && case.outcome == fault.outcome)
            {
                fault.control = fault.control.take().filter(|_| cell.verdict == Verdict::Reproduced);
                details.push(trigger.detail);
                dtypes.push(dtype);
            }
        }
        if let Some(control) = fault.control.as_mut().filter(|control| fault.dtypes.contains(&control.dtype))
        {
            control.dtype = dtypes.first().copied().unwrap_or(control.dtype);
        }
        fault.trial.dtype = dtypes.first().copied().unwrap_or(fault.trial.dtype);
        fault.dtypes = dtypes;
        Ok(details)
    }
}

/// Never replaces a file.
fn save(folder: &Path, stem: &str, source: &str) -> Result<PathBuf, WriteError> {
    let names = (1..).map(|copy| {
        folder.join(if copy == 1 { format!("{stem}.toml") } else { format!("{stem}-{copy}.toml") })
    });
    let path = names.into_iter().find(|path| !path.exists()).unwrap_or_default();
    let written = fs::create_dir_all(folder)
        .and_then(|()| io::Write::write_all(&mut fs::File::create_new(&path)?, source.as_bytes()));
    written.map(|()| path.clone()).map_err(|cause| WriteError { path, cause })
}
