//! References, kept while other backends or releases may ask for the same.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use faultline_program::{HostTensor, Program};

use crate::Expected;

const KEPT_BYTES: usize = 400 << 20;

/// A program's hash, and a seed.
type Key = (String, u64);

#[derive(Debug, Default)]
pub struct Cache {
    /// The oldest first.
    kept: VecDeque<(Key, Rc<[Expected]>)>,
}

impl Cache {
    /// As [`crate::expect`]. `streams` gives the program's own for this seed, and is called only if they are needed.
    pub fn of(
        &mut self,
        program: &Program,
        seed: u64,
        streams: impl FnOnce() -> BTreeMap<String, HostTensor>,
    ) -> Rc<[Expected]> {
        let key = (program.hash(), seed);
        if let Some((_, expected)) = self.kept.iter().find(|(known, _)| *known == key) {
            return expected.clone();
        }
        let expected: Rc<[Expected]> = crate::expect(program, &streams()).into();
        self.kept.push_back((key, expected.clone()));
        while self.kept.iter().flat_map(|(_, all)| all.iter()).map(Expected::bytes).sum::<usize>()
            > KEPT_BYTES
        {
            self.kept.pop_front();
        }
        expected
    }
}
