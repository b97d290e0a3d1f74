//! A sweep of one target, within its budget.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultline_program::{DType, Op};
use faultline_record::{Case, Line, Outcome, Role, Sweep, Verdict};
use faultline_runner::{Progress, RunError, Runner, Selection, Shard, Target};

use crate::fault::{Fault, Shrinker};
use crate::feed::Feed;
use crate::operators::Entry;
use crate::publish::{Publisher, Record};
use crate::tally::{Suspect, Tally};
use crate::{BatchRunner, Catalogue, Generator, Known};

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
    /// Whether the portable ops are swept.
    pub portable: bool,
    /// PyTorch's own ops, if they are swept too.
    #[doc(hidden)]
    pub catalogue: Option<Arc<Catalogue>>,
    /// Their derivatives too, in both modes.
    pub gradients: bool,
    /// And their compiled forms.
    pub compile: bool,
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
            portable: true,
            catalogue: None,
            gradients: false,
            compile: false,
        }
    }
}

struct Hunt<'a, 'b, 'c> {
    batches: BatchRunner<'a>,
    plan: &'a Plan,
    tally: Tally,
    publisher: &'a mut Publisher<'b, 'c>,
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
    let (start, mut swept, device) = (Instant::now(), Sweep::new(&target.device), &target.device);
    let mut publisher =
        Publisher { device, plan, seed: runner.options.seed, progress, record, told: Vec::new() };
    if plan.portable {
        let shares = match plan.catalogue {
            Some(_) if plan.gradients || plan.compile => 10,
            Some(_) => 4,
            None => 1,
        };
        sweep_portable((runner, target), plan.budget / shares, &mut publisher, &mut swept)?;
    }
    if let Some(catalogue) = &plan.catalogue {
        swept.add(crate::operators::hunt((runner, target), start + plan.budget, catalogue, &mut publisher)?);
        let untried =
            catalogue.ops.iter().filter(|(name, _)| swept.covered.iter().all(|cell| cell.op != **name));
        let is_asked = |dtype: &&DType| {
            (plan.dtypes.is_empty() || plan.dtypes.contains(dtype)) && device.has_dtype(**dtype)
        };
        let why = |op: &Entry| match op.samples.first() {
            None => op.why_none.clone(),
            Some(_)
                if DType::ALL
                    .iter()
                    .filter(is_asked)
                    .any(|&dtype| op.samples.iter().any(|own| own.takes(dtype))) =>
            {
                NOT_REACHED.into()
            }
            Some(_) => "it has none of this sweep's dtypes".into(),
        };
        swept.untried = untried.map(|(name, op)| (name.clone(), why(op))).collect();
        swept.drawn_on.clone_from(&catalogue.drawn_on);
    }
    swept.seconds = (start.elapsed().as_secs_f64() * 10.0).round() / 10.0;
    record(Line::Sweep(Box::new(swept)))
}

pub const NOT_REACHED: &str = "the sweep ended before it got there";

impl Plan {
    /// Whether ops were named, and some of those are not portable.
    fn names_other_ops(&self) -> bool {
        let is_portable = |name: &String| self.ops.iter().any(|op| op.torch_name() == name);
        self.catalogue.iter().any(|own| !own.is_whole && !own.ops.keys().all(is_portable))
    }
}

fn sweep_portable(
    (runner, target): (&mut Runner, &Target),
    budget: Duration,
    publisher: &mut Publisher<'_, '_>,
    swept: &mut Sweep,
) -> Result<(), RunError> {
    let (start, plan, progress) = (Instant::now(), publisher.plan, publisher.progress);
    let generator = Generator::new(runner.options.seed, &plan.ops, &plan.dtypes);
    // Its programs are far quicker than those of the other ops, which they would outnumber.
    let most = if plan.names_other_ops() { generator.systematic() } else { u64::MAX };
    let mut feed =
        Feed::new(&generator, &target.device, plan.shard).up_to(plan.programs.unwrap_or(most).min(most));
    let mut hunt = Hunt {
        batches: BatchRunner::new(runner, target),
        plan,
        tally: Tally::default(),
        publisher,
        end: start + budget,
    };
    // The rest is for judging the last batch, and for looking into what it shows.
    let last_batch = hunt.end - (budget / 8).min(Duration::from_secs(10));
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
        let late = over || start.elapsed() > budget * 2 / 3;
        while Instant::now() < hunt.end
            && (late || shrinking < start.elapsed() / 2)
            && let Some(suspect) = hunt.tally.next_suspect(over || start.elapsed() > budget * 9 / 10)
        {
            let began = Instant::now();
            hunt.look_into(suspect)?;
            shrinking += began.elapsed();
        }
        if over {
            break;
        }
    }
    (swept.covered, swept.pairs_covered) = (hunt.tally.covered(), past_pairs >= 3);
    Ok(())
}

impl Hunt<'_, '_, '_> {
    fn look_into(&mut self, suspect: Suspect) -> Result<(), RunError> {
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
        let cases = self.confirm(&mut fault)?;
        if cases.is_empty() {
            self.tally.dismiss(&suspect);
            return Ok(());
        }
        let source = fault.source(self.publisher.device, self.publisher.seed);
        self.publisher.publish(fault.story(), &source, cases)?;
        self.tally.settle(suspect, Some(fault));
        Ok(())
    }

    /// Runs the fault's own file as `run` would. The dtypes in which it reproduces stay, and each one's case is returned.
    fn confirm(&mut self, fault: &mut Fault) -> Result<Vec<Case>, RunError> {
        // It has hung in a process of its own, and `run` would wait far longer.
        if fault.outcome == Outcome::Timeout {
            let backend = self.batches.target.device.backend;
            let mut case = Case::new([""; 3], Role::Trigger, backend, Some(fault.trial.dtype).into());
            case.detail = format!("it does not end in {:?}", self.batches.lab.batch_timeout());
            return Ok(vec![case; fault.dtypes.len()]);
        }
        let (runner, target) = (&mut *self.batches.lab, self.batches.target);
        let scenario =
            faultline_casefile::parse("finding.toml", &fault.source(&target.device, runner.options.seed));
        let selection = Selection::from(scenario.map_err(|error| RunError::Stopped(error.to_string()))?);
        let (mut cases, mut dtypes) = (Vec::new(), Vec::new());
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
                cases.push(*trigger);
                dtypes.push(dtype);
            }
        }
        if let Some(control) = fault.control.as_mut().filter(|control| fault.dtypes.contains(&control.dtype))
        {
            control.dtype = dtypes.first().copied().unwrap_or(control.dtype);
        }
        fault.trial.dtype = dtypes.first().copied().unwrap_or(fault.trial.dtype);
        fault.dtypes = dtypes;
        Ok(cases)
    }
}
