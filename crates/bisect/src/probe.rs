//! Trying a scenario on one release.

use std::collections::BTreeMap;

use faultline_envs::{Envs, Pin, Release};
use faultline_program::mix;
use faultline_record::{Line, Precision, Role, Verdict};
use faultline_runner::{RunError, Runner, Target};
use faultline_scenario::{failure_kind, is_import_error};

use super::search::{Answer, Care, State};
use super::{Question, oldest_torch};

pub struct Prober<'a> {
    pub runner: &'a mut Runner,
    question: Question,
    /// The user's own pins.
    pins: Vec<Pin>,
    /// The last torch, with the scenario's packages, and the pin that chose it.
    base: Option<(Option<Pin>, Result<Target, String>)>,
    /// How a failure first read, by its signature.
    pub examples: BTreeMap<String, String>,
}

impl<'a> Prober<'a> {
    pub fn new(runner: &'a mut Runner, question: &Question) -> Self {
        runner.options.searched = Some(question.package.clone());
        Self {
            pins: runner.options.pins.clone(),
            runner,
            question: question.clone(),
            base: None,
            examples: BTreeMap::new(),
        }
    }

    /// The backend with this release of torch, or with the usual one.
    pub fn base(&mut self, torch: Option<Pin>) -> Result<Result<Target, String>, RunError> {
        if let Some((_, target)) = self.base.as_ref().filter(|(known, _)| *known == torch) {
            return Ok(target.clone());
        }
        // Lets go of the last environment, so that it can make room for this one.
        self.base = None;
        self.runner.rest();
        self.runner.options.pins = self
            .pins
            .iter()
            .filter(|pin| {
                torch.is_none() || !faultline_adapters::is_base(self.question.backend, &pin.package)
            })
            .cloned()
            .chain(torch.clone())
            .collect();
        let question = &self.question;
        let target = match self.runner.targets(question.backend)? {
            Ok(mut targets) => {
                let first = targets.swap_remove(0);
                let first = if question.is_base() { first.with_newest_packages() } else { first };
                self.runner.with_packages(&first, &question.selection.scenario.packages)?
            }
            Err(missing) => Err(missing.why),
        };
        // The newest release's dependencies serve most others. Without them, each gets its own day's.
        let wanted =
            [&question.selection.scenario.packages[..], std::slice::from_ref(&question.package)].concat();
        let target = match target {
            Ok(target) if !question.is_base() => {
                Ok(self.runner.with_packages(&target, &wanted)?.unwrap_or(target))
            }
            target => target,
        };
        self.base = Some((torch, target.clone()));
        Ok(target)
    }

    pub fn probe(&mut self, release: &Release, care: Care) -> Result<Answer, RunError> {
        let pin = Pin { package: self.question.package.clone(), version: release.version.clone() };
        self.runner.options.warm = care == Care::Quick;
        if self.question.is_base() {
            return self.base(Some(pin))?.map_or_else(|why| Ok(Err(why)), |target| self.judge(&target));
        }
        let plain = match self.base(None)?.and_then(|base| self.runner.with_release(&base, &pin)) {
            Ok(plain) => plain,
            Err(why) => return Ok(Err(why)),
        };
        let mut answer = self.judge(&plain)?;
        for compiled in [false, true].into_iter().filter(|&compiled| !compiled || care == Care::Careful) {
            if self.lacks_a_companion(&answer)
                && let Ok(older) = self.runner.with_companions(&plain, &pin, compiled)
            {
                answer = self.judge(&older)?;
            }
        }
        // The last resort takes gigabytes, so it is kept for a release that stands in the way.
        if care == Care::Careful
            && self.lacks_a_companion(&answer)
            && let Some(torch) = self.torch_of_the_day(release)
        {
            let older = self
                .base(Some(torch))?
                .and_then(|base| self.runner.with_release(&base, &pin))
                .and_then(|target| self.runner.with_companions(&target, &pin, true));
            answer = older.map_or(Ok(answer), |older| self.judge(&older))?;
        }
        Ok(answer)
    }

    /// Whether an import failed that is not of a name which the release simply does not have yet.
    fn lacks_a_companion(&self, answer: &Answer) -> bool {
        let module = self.question.package.replace('-', "_");
        let own = |why: &str| {
            !why.contains("Failed to import")
                && [format!("from '{module}"), format!("named '{module}")]
                    .iter()
                    .any(|words| why.contains(words))
        };
        answer
            .iter()
            .flat_map(BTreeMap::values)
            .any(|state| matches!(state, State::Unjudged(why) if is_import_error(why) && !own(why)))
    }

    fn torch_of_the_day(&self, release: &Release) -> Option<Pin> {
        let chosen = self.runner.options.python.is_some()
            || self.pins.iter().any(Envs::is_base)
            || !faultline_adapters::is_base(self.question.backend, "torch");
        let releases = self.runner.envs.releases("torch").ok().filter(|_| !chosen)?;
        let then = releases
            .into_iter()
            .filter(|torch| torch.uploaded <= release.uploaded && torch.version.is_stable())
            .map(|torch| torch.version)
            .max();
        Some(Pin { package: "torch".into(), version: Ord::max(then?, oldest_torch()) })
    }

    fn judge(&mut self, target: &Target) -> Result<Answer, RunError> {
        // A new seed each time, which also makes the runner do the work again.
        self.runner.options.seed = mix(self.runner.options.seed, 0) >> 32;
        self.question.selection.scenario =
            self.runner.reach(&self.question.selection, target, &self.question.dtypes)?;
        let (question, mut states) = (&self.question, BTreeMap::new());
        let declared: Vec<String> = question
            .selection
            .scenario
            .all_claims()
            .into_iter()
            .filter(|claim| !claim.symptoms.is_empty())
            .map(|claim| claim.name)
            .collect();
        for dtype in question.cells() {
            let mut triggers = Vec::new();
            let cell = self.runner.cell(&question.selection, target, dtype, &mut |line| {
                if let Line::Case(case) = line
                    && case.role == Role::Trigger
                {
                    triggers.push(*case);
                }
                Ok(())
            })?;
            for (claim, trigger) in cell
                .claims
                .iter()
                .filter_map(|claim| Some((claim, triggers.iter().find(|case| case.claim == claim.claim)?)))
            {
                let state = match claim.verdict {
                    Verdict::NotReproduced => State::Good,
                    Verdict::Reproduced => {
                        let signature = if declared.contains(&claim.claim) {
                            claim.claim.clone()
                        } else {
                            failure_kind(trigger)
                        };
                        self.examples.entry(signature.clone()).or_insert(trigger.detail.clone());
                        State::Bad(signature)
                    }
                    _ if is_import_error(&trigger.detail) => State::Unjudged(trigger.detail.clone()),
                    _ => State::Unjudged(claim.reason.clone()),
                };
                states.insert(
                    if dtype.is_some() {
                        format!("{} {}", claim.claim, Precision::from(dtype))
                    } else {
                        claim.claim.clone()
                    },
                    state,
                );
            }
        }
        Ok(Ok(states))
    }
}
