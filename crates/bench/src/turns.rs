//! Work that takes turns, so that whatever else the machine does falls on all alike.

use faultline_program::DType;
use faultline_record::{Case, Line};
use faultline_runner::{RunError, Runner, Selection, Target};

/// A scenario on one stack in one dtype, with what it has done so far.
#[derive(Debug, Clone)]
pub struct Entrant {
    pub selection: Selection,
    pub target: Target,
    pub dtype: Option<DType>,
    /// The cases of each round. Each ran in a new process.
    pub rounds: Vec<Vec<Case>>,
}

impl Entrant {
    pub fn new(selection: Selection, target: Target, dtype: Option<DType>) -> Self {
        Self { selection, target, dtype, rounds: Vec::new() }
    }

    /// Runs it once more.
    pub fn take_turn(&mut self, runner: &mut Runner) -> Result<(), RunError> {
        let mut cases = Vec::new();
        runner.forget();
        runner.cell(&self.selection, &self.target, self.dtype, &mut |line| {
            cases.extend(if let Line::Case(case) = line { Some(*case) } else { None });
            Ok(())
        })?;
        self.rounds.push(cases);
        Ok(())
    }
}

/// Gives each one turn. Every other round goes backwards, so that none is always the first.
pub fn play_round<'a>(
    runner: &mut Runner,
    entrants: impl IntoIterator<Item = &'a mut Entrant>,
) -> Result<(), RunError> {
    let mut entrants = Vec::from_iter(entrants);
    if entrants.first().is_some_and(|first| first.rounds.len() % 2 == 1) {
        entrants.reverse();
    }
    entrants.into_iter().try_for_each(|entrant| entrant.take_turn(runner))
}
