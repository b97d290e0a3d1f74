//! From a case that fails to a small one that fails alike. What a case is, how it can be edited and
//! how it is run are the caller's to say, as a [`Problem`].

use std::slice;
use std::time::Instant;

/// How many cases are run with several seeds at once, of which the first that fails is taken.
const AT_ONCE: usize = 8;
/// How many of the last cases are tried alone.
const LOOK_BACK: usize = 4;

/// With which inputs a case is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seeds {
    /// Those with which the failure was found.
    Own,
    /// Those, and after them some others.
    Several,
}

/// How a case failed with each seed, if it did.
pub type Runs<Failure> = Vec<Option<Failure>>;

pub trait Problem {
    type Case: Clone + PartialEq;
    type Edit;
    type Failure: Copy + PartialEq;
    type Error;

    /// The small changes that may make it simpler, the most wanted first.
    fn edits(&self, case: &Self::Case) -> Vec<Self::Edit>;

    /// `None` if that changes nothing, or makes a case that cannot be run. The edit may have been
    /// listed for the case as it was before some others.
    fn apply(&self, edit: &Self::Edit, case: &Self::Case) -> Option<Self::Case>;

    /// Whether both change the same thing, so that the later one would undo the earlier.
    fn are_rivals(&self, one: &Self::Edit, other: &Self::Edit) -> bool;

    /// Runs the cases, which may share a new process. One that there was no time for has not failed.
    fn run(&mut self, cases: &[Self::Case], seeds: Seeds) -> Result<Vec<Runs<Self::Failure>>, Self::Error>;

    /// Whether an edited case still shows the same fault.
    fn is_alike(&self, before: (&Self::Case, Self::Failure), after: (&Self::Case, Self::Failure)) -> bool {
        before.1 == after.1
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Shrunk<Case, Failure> {
    pub case: Case,
    pub failure: Failure,
    /// It fails with every seed that was tried, and not with its own alone.
    pub any_seed: bool,
    /// The time ran out first.
    pub cut_short: bool,
}

type Reached<P> = Shrunk<<P as Problem>::Case, <P as Problem>::Failure>;

/// The way in which all the runs fail.
pub fn steady_failure<Failure: Copy + PartialEq>(runs: &[Option<Failure>]) -> Option<Failure> {
    runs.first().copied().flatten().filter(|&first| runs.iter().all(|&run| run == Some(first)))
}

/// Shrinks a case that is known to fail so. At the deadline, what has been reached is returned.
pub fn shrink<P: Problem>(
    problem: &mut P,
    case: P::Case,
    failure: P::Failure,
    deadline: Instant,
) -> Result<Reached<P>, P::Error> {
    let fails = |problem: &mut P, case: &P::Case, seeds, failure| {
        Ok(steady_failure(&problem.run(slice::from_ref(case), seeds)?.concat()) == Some(failure))
    };
    let any_seed = fails(problem, &case, Seeds::Several, failure)?;
    let (mut met, mut reached) = (vec![case.clone()], Shrunk { case, failure, any_seed, cut_short: false });
    while Instant::now() <= deadline
        && let Some(smaller) = step(problem, &reached, &met)?
    {
        met.push(smaller.case.clone());
        reached = smaller;
    }
    reached.cut_short = Instant::now() > deadline;
    // The last steps may have been too bold for a new process, whose memory is cleaner.
    for case in met.into_iter().rev().take(LOOK_BACK) {
        if Instant::now() > deadline || fails(problem, &case, Seeds::Own, reached.failure)? {
            reached.case = case;
            break;
        }
    }
    Ok(reached)
}

/// Tries each edit alone, and then as many of the good ones together as still fail.
fn step<P: Problem>(
    problem: &mut P,
    from: &Reached<P>,
    met: &[P::Case],
) -> Result<Option<Reached<P>>, P::Error> {
    let alike = |problem: &P, case: &P::Case, runs: &[Option<P::Failure>]| {
        steady_failure(runs).filter(|&failure| {
            problem.is_alike((&from.case, from.failure), (case, failure)) && !met.contains(case)
        })
    };
    let edited = |edit| problem.apply(&edit, &from.case).map(|case| (edit, case));
    let (edits, cases): (Vec<_>, Vec<_>) = problem.edits(&from.case).into_iter().filter_map(edited).unzip();
    let runs = problem.run(&cases, Seeds::Own)?;
    let tried = edits.into_iter().zip(cases).zip(runs);
    let (edits, singly): (Vec<_>, Vec<_>) =
        tried.filter(|((_, case), runs)| alike(problem, case, runs).is_some()).map(|(good, _)| good).unzip();
    let (mut together, mut applied) = (Vec::new(), Vec::new());
    for edit in &edits {
        if !applied.iter().any(|&done| problem.are_rivals(done, edit))
            && let Some(next) = problem.apply(edit, together.last().unwrap_or(&from.case))
        {
            together.push(next);
            applied.push(edit);
        }
    }
    together.reverse();
    for choices in together.chunks(AT_ONCE).chain(singly.chunks(AT_ONCE)) {
        for (case, runs) in choices.iter().zip(problem.run(choices, Seeds::Several)?) {
            let steady = alike(problem, case, &runs);
            if let Some(failure) = steady.or(alike(problem, case, &runs[..1]).filter(|_| !from.any_seed)) {
                return Ok(Some(Shrunk {
                    case: case.clone(),
                    failure,
                    any_seed: steady.is_some(),
                    cut_short: false,
                }));
            }
        }
    }
    Ok(None)
}
