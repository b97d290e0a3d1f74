use crate::mix;

/// Gives the same draws for a seed on every machine.
pub struct Dice {
    seed: u64,
    drawn: u64,
}

impl Dice {
    /// The dice that these numbers lead to from `seed`.
    pub fn at(seed: u64, path: &[u64]) -> Self {
        Self { seed: path.iter().fold(seed, |seed, &turn| mix(seed, turn)), drawn: 0 }
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.drawn += 1;
        (mix(self.seed, self.drawn) % count.max(1) as u64) as usize
    }

    /// Both ends included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below((high + 1).saturating_sub(low))
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }
}
