//! The random numbers behind seeded inputs.

use std::collections::HashMap;

use rayon::prelude::*;

/// The `index`th number of the SplitMix64 sequence that starts at `seed`. Stored seeds have to
/// give the same inputs in every release, which the `rand` distributions do not promise.
pub fn mix(seed: u64, index: u64) -> u64 {
    let mut z = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// From the low 32 bits, between 0 and 1 and neither.
pub fn unit(bits: u64) -> f64 {
    ((bits & 0xffff_ffff) as f64 + 0.5) / 4_294_967_296.0
}

/// A radius and a cosine, whose product is a standard normal number.
pub type Polar = [f64; 2];

/// With `libm`, because the platform's own logarithm and cosine differ in their last bit.
pub fn polar(stream: u64, index: usize) -> Polar {
    let bits = mix(stream, index as u64);
    [libm::sqrt(-2.0 * libm::log(unit(bits))), libm::cos(std::f64::consts::TAU * unit(bits >> 32))]
}

/// The costly part of normal values, which serves every mean, spread and dtype of a stream.
#[derive(Debug, Default)]
pub struct Draws(HashMap<u64, Vec<Polar>>);

impl Draws {
    const LONGEST: usize = 1 << 21;
    const MOST: usize = 4 * Self::LONGEST;

    /// Draws the first `count` of a stream, within a bound on memory.
    pub(crate) fn draw(&mut self, stream: u64, count: usize) {
        if self.0.values().map(Vec::len).sum::<usize>() > Self::MOST {
            self.0.clear();
        }
        let drawn = self.0.entry(stream).or_default();
        let missing = (drawn.len()..count.min(Self::LONGEST)).into_par_iter().with_min_len(1 << 12);
        drawn.par_extend(missing.map(|index| polar(stream, index)));
    }

    pub(crate) fn of(&self, stream: u64) -> &[Polar] {
        self.0.get(&stream).map_or(&[], Vec::as_slice)
    }
}
