//! Runs a project's checks on two of its revisions in turns, and says what changed. `docs/gate.md` describes it.
#![doc(hidden)]

mod revision;
mod weigh;

use std::time::{Duration, Instant};

use faultline_bench::turns::{Entrant, play_round};
use faultline_program::DType;
use faultline_record::{Case, Compared, Gate, GateVerdict, Standing};
use faultline_runner::{Progress, RunError, Runner, Selection, Target};

pub use revision::{Layout, Revision};
use weigh::{FEWEST_ROUNDS, Pair, Weighed, weigh};
pub use weigh::{Limits, cannot_run};

pub struct Plan<'a> {
    pub layout: &'a Layout,
    pub selections: Vec<Selection>,
    /// Without the project's code.
    pub targets: Vec<Target>,
    /// None for all.
    pub dtypes: Vec<DType>,
    pub limits: Limits,
    /// For the rounds after the fewest.
    pub budget: Duration,
    pub progress: &'a dyn Progress,
}

/// One check on one device in one dtype: the base, and the head.
struct Contest([Entrant; 2]);

impl Contest {
    fn weigh(&self, limits: Limits) -> Vec<Weighed> {
        let [base, head] = &self.0;
        let of_case = |first: &Case| {
            let is_it = |own: &&Case| (&own.claim, &own.case) == (&first.claim, &first.case);
            let rounds = base.rounds.iter().zip(&head.rounds);
            let pairs: Vec<Pair<'_>> = rounds
                .filter_map(|(base, head)| base.iter().find(is_it).zip(head.iter().find(is_it)))
                .collect();
            if pairs.is_empty() { Vec::new() } else { weigh(&pairs, limits) }
        };
        head.rounds.first().into_iter().flatten().flat_map(of_case).collect()
    }

    /// Keeps to the claims that another round could settle, and says whether there are any.
    fn narrow(&mut self, limits: Limits) -> bool {
        let open = self.weigh(limits).into_iter().filter(|(_, is_open)| *is_open);
        let claims: Vec<String> = open.map(|(own, _)| own.claim).collect();
        self.0.iter_mut().for_each(|own| own.selection.claims.clone_from(&claims));
        !claims.is_empty()
    }
}

/// What a comparison came to.
#[derive(Debug, Default)]
pub struct Comparison {
    pub compared: Vec<Compared>,
    /// The head's cases of the first round.
    pub head: Vec<Case>,
    pub problems: Vec<String>,
}

impl Plan<'_> {
    /// `checks` is the revision that the selections are of. The inner error says what does not install.
    fn contests(
        &self,
        runner: &mut Runner,
        sides: [&Revision; 2],
        checks: &Revision,
        target: &Target,
    ) -> Result<Result<Vec<Contest>, String>, RunError> {
        let mut installed = Vec::new();
        for side in sides {
            self.progress.case(&format!("installing {:.10}", side.commit));
            match runner.with_code(target, &side.code)? {
                Ok(target) => installed.push(target),
                Err(why) => return Ok(Err(format!("{:.10} does not install: {why}", side.commit))),
            }
        }
        let (mut contests, backend) = (Vec::new(), target.device.backend);
        for selection in &self.selections {
            let mut scenario = selection.scenario.clone();
            let is_open = scenario.guessed_backends && faultline_adapters::is_base(backend, "torch");
            if !is_open && !scenario.runs_on.has_backend(backend) {
                continue;
            }
            let mut targets = Vec::new();
            for own in &installed {
                match runner.with_packages(own, &scenario.packages)? {
                    Ok(own) => targets.push(own),
                    Err(why) => return Ok(Err(format!("{} cannot run: {why}", scenario.name))),
                }
            }
            let on = |side: &Revision, scenario: &_| {
                let mut own = selection.clone();
                own.scenario = self.layout.placed(scenario, checks, side);
                own
            };
            if faultline_adapters::is_base(backend, "torch") {
                let reached = runner.reach(&on(sides[1], &scenario), &targets[1], &self.dtypes)?;
                (scenario.runs_on, scenario.dtypes) = (reached.runs_on, reached.dtypes);
            }
            let chosen =
                scenario.dtypes.iter().filter(|own| self.dtypes.is_empty() || self.dtypes.contains(own));
            let dtypes = chosen
                .copied()
                .filter(|&own| target.device.has_dtype(own))
                .map(Some)
                .chain(scenario.dtypes.is_empty().then_some(None));
            let contest = |dtype| {
                Contest([0, 1].map(|at| Entrant::new(on(sides[at], &scenario), targets[at].clone(), dtype)))
            };
            contests.extend(dtypes.filter(|_| scenario.runs_on.has_backend(backend)).map(contest));
        }
        Ok(Ok(contests))
    }

    /// Of the base and the head, which both have the checks of `checks`.
    pub fn compare(
        &self,
        runner: &mut Runner,
        sides: [&Revision; 2],
        checks: &Revision,
    ) -> Result<Comparison, RunError> {
        self.compare_until(runner, sides, checks, |_| false)
    }

    /// A settled finding that `suffices` spares the others their rounds after the fewest.
    fn compare_until(
        &self,
        runner: &mut Runner,
        sides: [&Revision; 2],
        checks: &Revision,
        suffices: impl Fn(&Compared) -> bool,
    ) -> Result<Comparison, RunError> {
        let (mut contests, mut comparison) = (Vec::new(), Comparison::default());
        for target in &self.targets {
            match self.contests(runner, sides, checks, target)? {
                Ok(more) => contests.extend(more),
                Err(why) => comparison.problems.push(why),
            }
        }
        let (mut open, mut end): (Vec<&mut Contest>, _) = (contests.iter_mut().collect(), None);
        for round in 1.. {
            if open.is_empty() || end.is_some_and(|end| Instant::now() > end) {
                break;
            }
            let count = open.len();
            for (done, contest) in open.iter_mut().enumerate() {
                self.progress.cell(
                    done,
                    count,
                    &format!("round {round}: {}", contest.0[0].selection.scenario.name),
                );
                play_round(runner, &mut contest.0)?;
            }
            let mut weighed = open.iter().flat_map(|own| own.weigh(self.limits));
            if weighed.any(|(own, is_open)| !is_open && suffices(&own)) {
                break;
            }
            open.retain_mut(|contest| contest.narrow(self.limits));
            end = end.or((round == FEWEST_ROUNDS).then(|| Instant::now() + self.budget));
        }
        comparison.compared =
            contests.iter().flat_map(|own| own.weigh(self.limits)).map(|(own, _)| own).collect();
        comparison.head = contests
            .into_iter()
            .flat_map(|Contest([_, head])| head.rounds.into_iter().next())
            .flatten()
            .collect();
        Ok(comparison)
    }

    /// `earlier` are the names of the base's own checks.
    pub fn gate(
        &self,
        runner: &mut Runner,
        base: &Revision,
        head: &Revision,
        earlier: &[String],
    ) -> Result<Gate, RunError> {
        self.layout.give_checks(head, base).map_err(runner.scratch_error())?;
        let Comparison { mut compared, problems, head: cases } =
            self.compare_until(runner, [base, head], head, |own| own.standing == Standing::Regressed)?;
        // A check that the head rewrote, as after a renaming, is not new, and nothing shows that it failed before.
        for own in
            compared.iter_mut().filter(|own| own.standing == Standing::New && earlier.contains(&own.scenario))
        {
            let is_it = |case: &&Case| {
                (&case.scenario, &case.claim, &case.case) == (&own.scenario, &own.claim, &own.case)
            };
            if cases.iter().filter(is_it).any(|case| case.outcome.failed()) {
                own.standing = Standing::Undecided;
            }
        }
        compared.sort_by_key(|own| (own.standing, own.what));
        let mut gate = Gate::default();
        let removed =
            earlier.iter().filter(|&name| self.selections.iter().all(|own| own.scenario.name != *name));
        gate.notes =
            removed.map(|name| format!("The check `{name}` was removed, so it did not run.")).collect();
        let has = |standing| compared.iter().any(|own| own.standing == standing);
        gate.problems = problems;
        if gate.problems.is_empty() && compared.iter().all(|own| own.standing == Standing::NotRun) {
            let why = compared.first().map_or("none is for these backends and dtypes", |own| &own.detail);
            gate.problems.push(format!("no check ran: {why}"));
        }
        gate.verdict = match () {
            () if has(Standing::Regressed) => GateVerdict::Regressed,
            () if has(Standing::Undecided) || !gate.problems.is_empty() => GateVerdict::Inconclusive,
            () => GateVerdict::Passed,
        };
        (gate.changes, gate.unchanged) =
            compared.into_iter().partition(|own| own.standing <= Standing::Improved);
        (gate.base, gate.head) = (base.commit.clone(), head.commit.clone());
        (gate.slower, gate.larger) = (self.limits.slower, self.limits.larger);
        Ok(gate)
    }
}
