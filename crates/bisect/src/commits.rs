//! Which of a project's commits brought a failure, a slowdown or a higher peak. Each is compared with the first.

use std::collections::{BTreeMap, HashMap, HashSet};

use faultline_gate::{Comparison, Plan, Revision, cannot_run};
use faultline_project::Commit;
use faultline_record::{Aspect, Bisect, Compared, Outcome, Precision, Standing};
use faultline_runner::{RunError, Runner};

use crate::search::{Answer, Search, State};

struct Prober<'a, 'p> {
    runner: &'a mut Runner,
    plan: &'a mut Plan<'p>,
    checks: &'a Revision,
    /// How a failure first read, by its signature.
    examples: BTreeMap<String, String>,
}

fn subject(own: &Compared) -> String {
    let case = if own.case == "trigger" { String::new() } else { format!("/{}", own.case) };
    let dtype = if own.dtype == Precision::Any { String::new() } else { format!(" {}", own.dtype) };
    let what = if own.what == Aspect::Verdict { String::new() } else { format!(" {}", own.what) };
    format!("{}{case}{dtype}{what}", own.claim)
}

impl Prober<'_, '_> {
    fn revision(&self, commit: &Commit) -> Result<Revision, RunError> {
        let revision = self.plan.layout.commit(self.runner, &commit.hash)?;
        self.plan.layout.give_checks(self.checks, &revision).map_err(self.runner.scratch_error())?;
        Ok(revision)
    }

    fn bad(&mut self, signature: String, words: String) -> State {
        self.examples.entry(signature.clone()).or_insert(words);
        State::Bad(signature)
    }

    fn state(&mut self, own: &Compared, comparison: &Comparison) -> State {
        let head = comparison
            .head
            .iter()
            .find(|case| (&case.claim, &case.case, case.dtype) == (&own.claim, &own.case, own.dtype));
        match (own.what, own.standing, head) {
            (_, Standing::Undecided, _) | (.., None) => {
                State::Unjudged(format!("it is undecided: {}", own.detail))
            }
            (Aspect::Verdict, _, Some(case)) if case.outcome == Outcome::Pass => State::Good,
            // What the first commit passes, a later one has no excuse for.
            (Aspect::Verdict, standing, Some(case))
                if cannot_run(case) && standing != Standing::Regressed =>
            {
                State::Unjudged(case.detail.clone())
            }
            (Aspect::Verdict, _, Some(case)) => {
                self.bad(faultline_scenario::failure_kind(case), format!("{}: {}", case.outcome, case.detail))
            }
            (what, Standing::Regressed, _) => {
                self.bad(what.to_string(), faultline_report::formats::gate::size(own))
            }
            _ => State::Good,
        }
    }

    fn probe(&mut self, first: &Revision, commit: &Commit) -> Result<(Answer, Vec<Compared>), RunError> {
        let is_first = commit.hash == first.commit;
        let other = (!is_first).then(|| self.revision(commit)).transpose()?;
        let comparison =
            self.plan.compare(self.runner, [first, other.as_ref().unwrap_or(first)], self.checks)?;
        if let Some(why) = comparison.problems.first() {
            return Ok((Err(why.clone()), Vec::new()));
        }
        let mut states = BTreeMap::new();
        for own in &comparison.compared {
            let state = if is_first && own.what != Aspect::Verdict {
                State::Good
            } else {
                self.state(own, &comparison)
            };
            // A case may time several stages, and is as slow as the worst.
            if !matches!(states.get(&subject(own)), Some(State::Bad(_))) {
                states.insert(subject(own), state);
            }
        }
        Ok((Ok(states), comparison.compared))
    }

    /// Each commit has all of a change or none of it, so halfway is where the two are most quickly told apart.
    fn aim_halfway(&mut self, compared: &[Compared]) {
        let ratios = |what| {
            compared
                .iter()
                .filter(move |own| (own.what, own.standing) == (what, Standing::Regressed))
                .filter_map(|own| own.ratio)
        };
        let limits = &mut self.plan.limits;
        limits.slower = ratios(Aspect::Speed)
            .reduce(f64::max)
            .map_or(limits.slower, |ratio| 100.0 * (1.0 - ratio.sqrt()));
        limits.larger = ratios(Aspect::Memory)
            .reduce(f64::min)
            .map_or(limits.larger, |ratio| 100.0 * (ratio.sqrt() - 1.0));
    }
}

/// `plan` has one scenario and one target, and `checks` is the revision that the scenario is of.
pub fn bisect_commits(
    runner: &mut Runner,
    plan: &mut Plan<'_>,
    checks: &Revision,
    commits: &[Commit],
) -> Result<Bisect, RunError> {
    let mut found = Bisect::new(&plan.selections[0].scenario.name, plan.targets[0].device.backend, "git");
    let (progress, mut answers) = (plan.progress, HashMap::<usize, Answer>::new());
    let mut prober = Prober { runner, plan, checks, examples: BTreeMap::new() };
    let (mut first, mut told) = (None, HashSet::new());
    let mut probe = |index: usize, _| {
        // The first that installs is what the others are held against.
        while first.is_none() && answers.len() < commits.len() {
            let (at, revision) = (answers.len(), prober.revision(&commits[answers.len()])?);
            let answer = prober.probe(&revision, &commits[at])?.0;
            first = answer.is_ok().then_some(revision);
            answers.insert(at, answer);
        }
        // A comparison repeats itself, so none is made twice.
        if let Some(first) = first.as_ref().filter(|_| !answers.contains_key(&index)) {
            let (answer, compared) = prober.probe(first, &commits[index])?;
            prober.aim_halfway(if index + 1 == commits.len() { &compared } else { &[] });
            answers.insert(index, answer);
        }
        let Commit { hash, subject } = &commits[index];
        if told.insert(index) {
            progress.note(&format!("{hash:.10} {}: {subject}", crate::in_a_word(&answers[&index])));
        }
        Ok::<_, RunError>(answers[&index].clone())
    };
    let search = Search::run_between(commits.len(), &mut probe)?;
    let hashes = Vec::from_iter(commits.iter().map(|own| own.hash.clone()));
    crate::conclude(&mut found, &search, &hashes, &prober.examples);
    let named = commits.iter().filter(|own| found.spans.iter().any(|span| span.versions.contains(&own.hash)));
    found.commits = named.map(|own| (own.hash.clone(), own.subject.clone())).collect();
    Ok(found)
}
