//! In which releases of a Python package, or commits of a project, a bug came and went.

mod commits;
mod probe;
mod search;

use std::collections::BTreeMap;

use faultline_envs::{Pin, Release, Version};
use faultline_program::DType;
use faultline_record::{Backend, Bisect, Expect, Span, Transition, Turn};
use faultline_runner::{Progress, RunError, Runner, Selection};

#[doc(hidden)]
pub use commits::bisect_commits;
use probe::Prober;
use search::{Answer, Search, State};

/// Installing a framework costs so much more than trying it that each gets several tries at once.
const TRIES_OF_TORCH: u32 = 3;

/// Older ones lack what the worker needs, or a Python that is still to be had.
fn oldest_torch() -> Version {
    Version::new([1, 13, 0])
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    pub selection: Selection,
    pub package: String,
    pub backend: Backend,
    /// None for all of the scenario's.
    pub dtypes: Vec<DType>,
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// How often each minor release is tried at first.
    pub tries: Option<u32>,
}

impl Question {
    /// Unless claims are selected, it follows those that are known to depend on the package.
    pub fn new(mut selection: Selection, package: String, backend: Backend) -> Self {
        let known = selection.scenario.expectations.iter().filter(|known| {
            known.expect == Expect::Fail && known.stack.names(&package) && known.stack.has_backend(backend)
        });
        if selection.claims.is_empty() && known.clone().all(|known| !known.claims.is_empty()) {
            selection.claims = known.flat_map(|known| known.claims.clone()).collect();
        }
        Self { selection, package, backend, dtypes: Vec::new(), from: None, to: None, tries: None }
    }

    fn is_base(&self) -> bool {
        faultline_adapters::is_base(self.backend, &self.package)
    }

    fn cells(&self) -> Vec<Option<DType>> {
        let own = &self.selection.scenario.dtypes;
        own.iter()
            .copied()
            .filter(|dtype| self.dtypes.is_empty() || self.dtypes.contains(dtype))
            .map(Some)
            .chain(own.is_empty().then_some(None))
            .collect()
    }

    fn refusal(&self, runner: &Runner) -> Option<String> {
        let (name, package) = (&self.selection.scenario.name, &self.package);
        Some(match () {
            () if faultline_adapters::is_linked(package) => {
                format!("bisect searches Python packages, and {package} is linked in")
            }
            () if !faultline_adapters::has_packages(self.backend) => {
                format!(
                    "{} has no Python packages; choose a torch backend, or another runtime's",
                    self.backend
                )
            }
            () if !self.selection.scenario.runs_on.has_backend(self.backend) => {
                format!("{name} does not run on {}", self.backend)
            }
            () if self.cells().is_empty() => format!("{name} does not run in that dtype"),
            () if runner.options.pins.iter().any(|pin| pin.package == *package) => {
                format!("--with pins {package}, which is what the search varies; use --from and --to")
            }
            () if self.is_base() && runner.options.python.is_some() => {
                format!("--python brings its own {package}, and is never changed; leave it out")
            }
            () if self.from.as_ref().zip(self.to.as_ref()).is_some_and(|(from, to)| from > to) => {
                "--from is later than --to; swap them".into()
            }
            () => return None,
        })
    }

    fn releases(&self, runner: &Runner) -> Result<Vec<Release>, RunError> {
        let mut releases = runner.envs.releases(&self.package)?;
        for bound in [&self.from, &self.to].into_iter().flatten() {
            runner.envs.check(&Pin { package: self.package.clone(), version: bound.clone() })?;
        }
        let from = self
            .from
            .clone()
            .or((self.package == "torch" && self.to.as_ref().is_none_or(|to| *to >= oldest_torch()))
                .then(oldest_torch));
        // Some packages have only ever had pre-releases.
        let any_stable = releases.iter().any(|release| release.version.is_stable());
        releases.retain(|release| {
            let (version, named) =
                (&release.version, [&self.from, &self.to].contains(&&Some(release.version.clone())));
            from.as_ref().is_none_or(|from| version >= from)
                && self.to.as_ref().is_none_or(|to| version <= to)
                && (named || (!release.yanked && (version.is_stable() || !any_stable)))
        });
        Ok(releases)
    }
}

/// The answer, or why the backend cannot be had.
pub fn bisect(
    runner: &mut Runner,
    question: &Question,
    progress: &dyn Progress,
) -> Result<Result<Bisect, String>, RunError> {
    if let Some(why) = question.refusal(runner) {
        return Err(RunError::Usage(why));
    }
    let releases = question.releases(runner)?;
    if let Some(why) =
        faultline_runner::impossible(question.backend).filter(|_| runner.options.python.is_none())
    {
        return Ok(Err(why.into()));
    }
    let (mut start, mut prober) = (0, Prober::new(runner, question));
    let minor =
        |release: &Release| release.version.release().iter().copied().chain([0]).take(2).collect::<Vec<_>>();
    let range = |same: &[Release]| {
        start += same.len();
        start - same.len()..start
    };
    let minors: Vec<_> = releases.chunk_by(|a, b| minor(a) == minor(b)).map(range).collect();
    if !question.is_base() {
        let base = match prober.base(None)? {
            Ok(base) => base,
            Err(why) => return Ok(Err(why)),
        };
        // From the far end, to meet the search and not to race it.
        let pin = |minor: &std::ops::Range<usize>| Pin {
            package: question.package.clone(),
            version: releases[minor.start].version.clone(),
        };
        prober.runner.prefetch(&base, minors.iter().rev().map(pin).collect());
    }
    let mut told = std::collections::HashSet::new();
    let mut probe = |index: usize, care| {
        let name = format!("{} {}", question.package, releases[index].version);
        progress.case(&name);
        let answer = prober.probe(&releases[index], care)?;
        let word = in_a_word(&answer);
        if told.insert((index, word)) {
            progress.note(&format!("{name} {word}"));
        }
        Ok::<_, RunError>(answer)
    };
    let search = Search::run(
        &minors,
        question.tries.unwrap_or(if question.is_base() { TRIES_OF_TORCH } else { 1 }),
        &mut probe,
    )?;
    let mut found = Bisect::new(&question.selection.scenario.name, question.backend, &question.package);
    let versions = Vec::from_iter(releases.iter().map(|release| release.version.to_string()));
    conclude(&mut found, &search, &versions, &prober.examples);
    Ok(Ok(found))
}

fn in_a_word(answer: &Answer) -> &'static str {
    let has = |wanted: fn(&State) -> bool| answer.iter().flat_map(|states| states.values()).any(wanted);
    match () {
        () if has(|state| matches!(state, State::Bad(_))) => "fails",
        () if has(|state| *state == State::Good) => "passes",
        () => "cannot be judged",
    }
}

/// `examples` say how a failure first read, by its signature.
fn conclude(found: &mut Bisect, search: &Search, versions: &[String], examples: &BTreeMap<String, String>) {
    found.intermittent = search.intermittent;
    let version = |index: usize| versions[index].clone();
    let example = |signature: &String| examples[signature].clone();
    let (failing, all, nothing) = (search.failing(), search.subjects(), String::new());
    let followed = if !failing.is_empty() {
        failing
    } else if all.is_empty() {
        [&nothing].into()
    } else {
        all
    };
    let mut states: BTreeMap<usize, Vec<State>> = Default::default();
    for subject in followed {
        for [(from, earlier), (to, later)] in search.edges(subject) {
            let (change, signature) = match (&earlier, &later) {
                (State::Good, State::Bad(signature)) => (Turn::Broke, signature),
                (State::Bad(signature), State::Good) => (Turn::Fixed, signature),
                _ => continue,
            };
            match found.transitions.iter_mut().find(|known| {
                (&known.before, &known.after, known.change) == (&version(from), &version(to), change)
            }) {
                Some(known) => known.claims.push(subject.clone()),
                None => {
                    let mut transition = Transition::new(version(from), version(to), change);
                    (transition.claims, transition.signature, transition.between) =
                        (vec![subject.clone()], example(signature), (from + 1..to).map(version).collect());
                    found.transitions.push(transition);
                }
            }
        }
        search
            .states(subject)
            .into_iter()
            .for_each(|(index, state)| states.entry(index).or_default().push(state));
    }
    found.transitions.sort_by_key(|transition| versions.iter().position(|own| *own == transition.after));
    // A release is as bad as the worst of what is followed.
    let worst = |(index, states): (usize, Vec<State>)| {
        let rank = |state: &State| match state {
            State::Bad(_) => 0,
            State::Good => 1,
            State::Unjudged(_) => 2,
        };
        Some((index, states.into_iter().min_by_key(rank)?))
    };
    let tried: Vec<(usize, State)> = states.into_iter().filter_map(worst).collect();
    let words = |state: &State| {
        if let State::Unjudged(why) = state {
            State::Unjudged(
                why.split(" (").next().unwrap_or_default().chars().filter(|c| !c.is_ascii_digit()).collect(),
            )
        } else {
            state.clone()
        }
    };
    for alike in tried.chunk_by(|a, b| words(&a.1) == words(&b.1)) {
        let versions: Vec<String> = alike.iter().map(|(index, _)| version(*index)).collect();
        found.spans.push(match &alike[0].1 {
            State::Good => Span::new(versions, Some(false), String::new()),
            State::Bad(signature) => Span::new(versions, Some(true), example(signature)),
            State::Unjudged(why) => {
                found.unjudged.extend(versions.clone());
                Span::new(versions, None, why.clone())
            }
        });
    }
}
