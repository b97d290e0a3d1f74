//! The seeded values of a batch. Its programs share them, and so do later batches.

use std::collections::{BTreeMap, HashMap};

use faultline_program::{Draws, Fill, HostTensor, Input, Program, Step};
use rayon::prelude::*;

/// Longer streams are rare, and are made anew, unless they are of the commonest fill.
const KEPT_ELEMENTS: usize = 1 << 16;
const KEPT_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Inputs {
    kept: HashMap<String, Vec<u8>>,
    draws: Draws,
}

/// What a batch needs of each stream: its longest reader, and the seed.
#[derive(Default)]
pub struct Needs(HashMap<String, (usize, Input, u64)>);

impl Needs {
    /// Points a program's inputs to the batch's streams. Their values are those that it has alone.
    /// A batch is not timed, so its laps go too.
    pub fn adopt(&mut self, program: &mut Program, seed: u64) {
        program.edit(|step| {
            if let Step::Lap { steps, .. } = step
                && steps.len() == 1
            {
                *step = steps.remove(0);
            }
            if let Step::Input(input) = step
                && input.fill.constant().is_none()
            {
                self.share(input, seed);
            }
        });
    }

    fn share(&mut self, input: &mut Input, seed: u64) {
        let shape = if matches!(input.fill, Fill::Window { .. }) { &input.shape[..] } else { &[] };
        let key = format!("{seed} {} {} {:?} {shape:?}", input.stream, input.dtype, input.fill);
        let count = self.0.len();
        let (number, longest, _) = self.0.entry(key).or_insert_with(|| (count, input.clone(), seed));
        if longest.elements() < input.elements() {
            longest.shape.clone_from(&input.shape);
        }
        input.stream = number.to_string();
    }
}

impl Inputs {
    pub fn streams(&mut self, needs: Needs) -> BTreeMap<String, HostTensor> {
        if self.kept.values().map(Vec::len).sum::<usize>() > KEPT_BYTES {
            self.kept.clear();
        }
        needs.0.values().for_each(|(_, input, seed)| self.draws.prepare(input, *seed));
        let stream = |(key, (number, input, seed)): (String, (usize, Input, u64))| {
            let (count, dtype) = (input.elements(), input.dtype);
            let cut = |all: &[u8]| {
                Some(HostTensor {
                    dtype,
                    shape: vec![count],
                    bytes: all.get(..count * dtype.bytes())?.into(),
                })
            };
            if let Some(values) = self.kept.get(&key).and_then(|kept| cut(kept)) {
                return (None, number, values);
            }
            let (values, common) = (input.values_with(seed, &self.draws), input.fill == Fill::normal(1.0));
            let kept =
                values.bytes.len().min(if common { usize::MAX } else { KEPT_ELEMENTS * dtype.bytes() });
            (Some((key, values.bytes[..kept].to_vec())), number, values)
        };
        let mut streams = BTreeMap::new();
        for (new, number, values) in needs.0.into_par_iter().map(stream).collect::<Vec<_>>() {
            self.kept.extend(new);
            streams.insert(number.to_string(), values);
        }
        streams
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_has_the_same_values_in_a_batch_as_alone() {
        let (generator, mut inputs) = (crate::Generator::new(3, &[], &[]), Inputs::default());
        for batch in [0..300, 300..600] {
            let alone: Vec<Program> = batch.filter_map(|index| generator.trial(index)?.program()).collect();
            let (mut needs, mut together) = (Needs::default(), alone.clone());
            together.iter_mut().for_each(|program| needs.adopt(program, 9));
            let streams = inputs.streams(needs);
            for (alone, together) in alone.iter().zip(&together) {
                let honest =
                    |program, streams| faultline_oracle::glance(program, streams).pop().unwrap().honest();
                assert_eq!(honest(alone, &alone.streams(9)), honest(together, &streams));
            }
        }
    }
}
