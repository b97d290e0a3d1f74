//! Inputs and their references, kept while other backends may ask for the same.

use std::collections::VecDeque;
use std::rc::Rc;

use faultline_oracle::Expected;
use faultline_program::Program;

const KEPT_BYTES: usize = 400 << 20;

/// A program's hash, and a seed.
type Key = (String, u64);

#[derive(Default)]
pub struct References {
    /// The oldest first.
    kept: VecDeque<(Key, Rc<[Expected]>)>,
}

impl References {
    pub fn of(&mut self, program: &Program, seed: u64) -> Rc<[Expected]> {
        let key = (program.hash(), seed);
        if let Some((_, expected)) = self.kept.iter().find(|(known, _)| *known == key) {
            return expected.clone();
        }
        let expected: Rc<[Expected]> = faultline_oracle::expect(program, &program.streams(seed)).into();
        self.kept.push_back((key, expected.clone()));
        while self.kept.iter().flat_map(|(_, all)| all.iter()).map(Expected::bytes).sum::<usize>()
            > KEPT_BYTES
        {
            self.kept.pop_front();
        }
        expected
    }
}
