//! The sweep of a catalogue on one target, within its budget.

use std::time::{Duration, Instant};

use faultline_program::DType;
use faultline_record::{Covered, Phase};
use faultline_runner::{Progress, RunError, Runner, Target};

use super::catalogue::Catalogue;
use super::edits::{self, Shrinking, ShrinkingCompiled};
use super::fault::{Fault, mark};
use super::generate::Generator;
use super::ledger::{Ledger, Suspect};
use super::screen::Screen;
use super::variation::Variation;
use crate::Plan;
use crate::judge::{self, Ruling};
use crate::publish::Publisher;
use crate::trial::Style;

/// A batch takes about this long, so that what it teaches comes soon, and a worker's start is a small part of it.
const BATCH: f64 = 6.0;
/// A worker takes so many times as long to start where it has to open a device, and to compile kernels.
const ON_A_DEVICE: u32 = 3;
/// The variations of one compiled graph.
const PACK: usize = 12;
/// So many draws without one to run mean that there are no more.
const BARREN: u64 = 50_000;
/// For one program with its references, unless the user has set a limit.
const SILENCE: Duration = Duration::from_secs(10);
/// Each worker would take up to a second to import these.
const PRELOADED: [&str; 5] = [
    "torch._dynamo",
    "torch._decomp.decompositions_for_jvp",
    "mpmath",
    "faultline_worker.batch",
    "faultline_worker.check.screen",
];

struct Hunt<'a, 'b, 'c> {
    screen: Screen<'a>,
    catalogue: &'a Catalogue,
    generator: Generator<'a>,
    plan: &'a Plan,
    progress: &'a dyn Progress,
    publisher: &'a mut Publisher<'b, 'c>,
    ledger: Ledger,
    drawn: u64,
    /// How many the next batch has.
    size: usize,
    /// They are right in eager mode, and wait to be compiled.
    to_compile: Vec<Variation>,
    end: Instant,
}

/// Each finding goes to `publisher` as soon as it is confirmed.
pub fn hunt(
    (runner, target): (&mut Runner, &Target),
    end: Instant,
    catalogue: &Catalogue,
    publisher: &mut Publisher<'_, '_>,
) -> Result<Vec<Covered>, RunError> {
    let (own_timeout, plan, progress) = (runner.options.timeout, publisher.plan, publisher.progress);
    let generator = Generator::new(runner.options.seed, catalogue, &plan.dtypes, plan.gradients);
    let target = &target.clone().preloading(&PRELOADED);
    let screen = Screen { runner, target, inputs: Default::default() };
    let (mut ledger, to_compile) = (Ledger::default(), Vec::new());
    ledger.earlier = publisher.told.iter().map(|(story, _)| story.clone()).collect();
    let mut hunt = Hunt {
        screen,
        catalogue,
        generator,
        plan,
        progress,
        publisher,
        ledger,
        drawn: 0,
        size: 64,
        to_compile,
        end,
    };
    let ended = hunt.run(own_timeout);
    hunt.screen.runner.options.timeout = own_timeout;
    ended.map(|()| hunt.ledger.covered())
}

impl Hunt<'_, '_, '_> {
    fn run(&mut self, own_timeout: Option<Duration>) -> Result<(), RunError> {
        let start = Instant::now();
        let budget = self.end.saturating_duration_since(start);
        let last_batch = self.end - (budget / 8).min(Duration::from_secs(20));
        let (mut shrinking, mut compiling, mut compiles) =
            (Duration::ZERO, Duration::ZERO, self.plan.compile);
        loop {
            self.screen.runner.options.timeout = own_timeout.or(Some(SILENCE));
            let is_over = Instant::now() >= last_batch || !self.batch(last_batch)?;
            self.screen.runner.options.timeout = own_timeout;
            self.progress.case(&self.ledger.words());
            // Once every op has had its turn, compiling gets half of the time, and shrinking up to two fifths.
            // In the last quarter, shrinking gets all that it needs, since only that makes a finding of a failure.
            let is_late = is_over || start.elapsed() > budget * 3 / 4;
            let is_broad =
                is_over || self.drawn >= self.generator.first_pass() || start.elapsed() > budget / 2;
            while compiles
                && is_broad
                && !self.to_compile.is_empty()
                && Instant::now() < last_batch
                && (is_over || compiling < start.elapsed() / 2)
            {
                let began = Instant::now();
                compiles = self.compile(last_batch)?;
                compiling += began.elapsed();
            }
            while is_broad
                && Instant::now() < self.end
                && (is_late || shrinking < start.elapsed() * 2 / 5)
                && let Some(suspect) = self.ledger.next_suspect(self.catalogue)
            {
                let began = Instant::now();
                self.look_into(suspect, budget)?;
                shrinking += began.elapsed();
            }
            if is_over {
                return Ok(());
            }
        }
    }

    fn slowness(&self) -> u32 {
        if self.screen.target.device.host_memory { 1 } else { ON_A_DEVICE }
    }

    /// Returns whether there was any.
    fn batch(&mut self, deadline: Instant) -> Result<bool, RunError> {
        let (device, seed) = (&self.screen.target.device, self.screen.runner.options.seed);
        let last = self.plan.programs.unwrap_or(u64::MAX).min(self.drawn + BARREN);
        let (near, mut all) =
            (Vec::from_iter(self.ledger.faults.iter().map(|fault| &fault.variation)), Vec::new());
        while all.len() < self.size && self.drawn < last {
            let is_ours = self.plan.shard.is_none_or(|shard| shard.has(&format!("operator {}", self.drawn)));
            // Few can be compiled, so only those are chained.
            let is_chained = self.plan.compile && self.drawn.is_multiple_of(8);
            let drawn = is_ours.then(|| self.generator.variation(self.drawn, &near, is_chained)).flatten();
            if let Some(mut own) = drawn.filter(|own| device.has_dtype(own.dtype) && self.ledger.wants(own)) {
                own.threads = own.threads.filter(|_| device.host_memory).or(Some(1));
                all.push((own, is_chained));
            }
            self.drawn += 1;
        }
        let began = Instant::now();
        let screened =
            self.screen.eager(&Vec::from_iter(all.iter().map(|(own, _)| (own, seed))), deadline)?;
        self.size = ((all.len() as f64 * BATCH * f64::from(self.slowness()) / began.elapsed().as_secs_f64())
            as usize)
            .clamp(32, 4 * self.size);
        let any = !all.is_empty();
        for ((mut own, is_chained), screened) in all.into_iter().zip(screened) {
            let Some(screened) = screened else { continue };
            self.ledger.spend(&own, screened.took);
            let can_be_compiled = own.phase != Phase::ForwardMode
                && own.second.is_none()
                && own.style != Style::OutIsInput
                && own.work() < 1 << 16;
            if is_chained && can_be_compiled && matches!(screened.ruling, Ruling::Right(_)) {
                self.to_compile.push(Variation { is_compiled: true, ..own.clone() });
            }
            // In a chain, a fault may be any link's. Each is tried alone too.
            if own.chain.is_empty() {
                if screened.phase != own.phase {
                    own = edits::apply(edits::Edit::Forward, &own).unwrap_or(own);
                }
                self.ledger.add(own, &screened.ruling);
            }
        }
        Ok(any)
    }

    /// Returns whether this machine can compile.
    fn compile(&mut self, deadline: Instant) -> Result<bool, RunError> {
        let pack = Vec::from_iter(self.to_compile.drain(..PACK.min(self.to_compile.len())));
        self.to_compile.truncate(64 * PACK);
        let rulings = match self.screen.compiled(&pack, deadline) {
            Err(RunError::Stopped(why)) => {
                self.progress.note(&format!("warning: nothing more is compiled: {why}"));
                return Ok(false);
            }
            rulings => rulings?,
        };
        for (own, ruling) in pack.into_iter().zip(rulings) {
            match ruling {
                Some(ruling) => self.ledger.add(own, &ruling),
                None => self.to_compile.push(own),
            }
        }
        Ok(true)
    }

    fn look_into(&mut self, suspect: Suspect, budget: Duration) -> Result<(), RunError> {
        let own = suspect.variation.clone();
        let patience =
            if own.is_compiled { Duration::from_secs(60) } else { Duration::from_secs(15) * self.slowness() };
        let deadline = Instant::now()
            + patience.min(budget / 3).min(self.end.saturating_duration_since(Instant::now()) / 2);
        // What ended a batch's worker may have been a reference.
        if !suspect.outcome.is_wrong_result() && !own.is_compiled {
            let Some(case) = self.confirm(&mut Fault::new(own.clone(), suspect.outcome))?.pop() else {
                self.ledger.dismiss(&suspect);
                return Ok(());
            };
            if self.ledger.has_mark(mark(&case).as_ref()) {
                self.ledger.settle(suspect, None);
                return Ok(());
            }
        }
        let mut eager = Shrinking { screen: &mut self.screen, deadline };
        let shrunk = if own.is_compiled {
            let tried = vec![(own.clone(), Some(suspect.outcome))];
            faultline_shrink::shrink(&mut ShrinkingCompiled { eager, tried }, own, suspect.outcome, deadline)?
        } else {
            faultline_shrink::shrink(&mut eager, own, suspect.outcome, deadline)?
        };
        if self.ledger.explains(&shrunk.case, shrunk.failure) {
            self.ledger.settle(suspect, None);
            return Ok(());
        }
        let mut fault = Fault::new(shrunk.case, shrunk.failure);
        (fault.story.any_seed, fault.story.cut_short) = (shrunk.any_seed, shrunk.cut_short);
        self.complete(&mut fault)?;
        let cases = self.confirm(&mut fault)?;
        if cases.is_empty() {
            self.ledger.dismiss(&suspect);
            return Ok(());
        }
        let (device, seed) = (&self.screen.target.device, self.screen.runner.options.seed);
        fault.mark = mark(&cases[0]);
        if self.ledger.has_mark(fault.mark.as_ref()) {
            self.ledger.settle(suspect, None);
            return Ok(());
        }
        fault.story.is_common = self.catalogue.ops.get(&fault.story.op).is_some_and(|op| op.is_common);
        self.publisher.publish(fault.story.clone(), &fault.source(device, seed), cases)?;
        self.ledger.settle(suspect, Some(fault));
        Ok(())
    }

    /// Finds the other dtypes in which it fails, and the nearest variation that is right.
    fn complete(&mut self, fault: &mut Fault) -> Result<(), RunError> {
        let own = &fault.variation;
        if own.is_compiled {
            fault.control = Some(Variation { is_compiled: false, ..own.clone() });
            return Ok(());
        }
        let (device, seed) = (&self.screen.target.device, self.screen.runner.options.seed);
        // A file follows its cell's dtype only in the tensors that it draws.
        let follows =
            own.program("").is_some_and(|program| crate::fault::follows_its_dtype(&program, own.dtype));
        let is_other = |dtype: &DType| {
            *dtype != own.dtype
                && device.has_dtype(*dtype)
                && (self.plan.dtypes.is_empty() || self.plan.dtypes.contains(dtype))
                && (dtype.is_exact(), dtype.is_complex()) == (own.dtype.is_exact(), own.dtype.is_complex())
        };
        let others = own
            .sample
            .dtypes
            .iter()
            .copied()
            .filter(is_other)
            .map(|dtype| Variation { dtype, ..own.clone() });
        let plainer = edits::edits(own)
            .into_iter()
            .filter_map(|edit| edits::apply(edit, own))
            .filter(|near| near.phase == own.phase);
        let all = Vec::from_iter(plainer.chain(others));
        let screened = self.screen.eager(&Vec::from_iter(all.iter().map(|own| (own, seed))), self.end)?;
        for (near, screened) in all.into_iter().zip(screened) {
            match screened.map(|own| own.ruling) {
                Some(Ruling::Right(_)) => _ = fault.control.get_or_insert(near),
                Some(Ruling::Failed(_))
                    if follows && near.dtype != own.dtype && fault.story.dtypes.len() < 4 =>
                {
                    fault.story.dtypes.push(near.dtype)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs the fault's own file as `run` would. The dtypes in which it fails beyond doubt stay, and each one's case is returned.
    fn confirm(&mut self, fault: &mut Fault) -> Result<Vec<faultline_record::Case>, RunError> {
        let (mut cases, mut dtypes) = (Vec::new(), Vec::new());
        let source = fault.source(&self.screen.target.device, self.screen.runner.options.seed);
        let Ok(scenario) = faultline_casefile::parse("finding.toml", &source) else { return Ok(cases) };
        for &dtype in &fault.story.dtypes {
            let ran = self.screen.cell(scenario.clone(), Some(dtype), self.end)?;
            match ran.filter(|(case, _)| case.outcome == fault.story.outcome && !judge::is_marginal(case)) {
                Some((case, is_controlled)) => {
                    fault.control = fault.control.take().filter(|_| is_controlled);
                    cases.push(case);
                    dtypes.push(dtype);
                }
                None if dtypes.is_empty() => break,
                None => {}
            }
        }
        fault.story.dtypes = dtypes;
        Ok(cases)
    }
}
