//! A result near the limit is decided on fixed seeds, so that its verdict does not depend on the run's own.

use faultline_oracle::tolerance::MARGIN;

use crate::assess::Values;
use crate::{RunError, Runner};

const SEEDS: [u64; 4] = [1, 2, 3, 4];
/// A right result is about as far off as the honest one, which is a quarter of the limit. In a whole model, and in
/// `MANY` values, the worst error varies by far less than a factor of two with the seed.
const LEAST_OF_MANY: f64 = 0.5;
const MANY: u64 = 1 << 16;

/// What a case gave with one seed, and whatever else its caller keeps of that.
pub struct Tried<T> {
    pub seed: u64,
    pub values: Values,
    pub kept: T,
}

impl Values {
    fn is_near_the_limit(&self) -> bool {
        let reads = self.repeats.map_or(1, |runs| runs.of.max(1).into());
        let many = self.coverage.as_ref().is_some_and(|coverage| coverage.values / reads >= MANY);
        let least = if self.whole_model || (many && !self.few) { LEAST_OF_MANY } else { 1.0 / MARGIN };
        self.error_ratio.is_some_and(|ratio| ratio > least && ratio < MARGIN)
    }

    /// Whether another seed may give the other verdict. The error of a few values varies too much to tell from one draw.
    fn is_open(&self) -> bool {
        let races = self.repeats.is_some_and(|runs| runs.failed > 0 && runs.failed < runs.of);
        !races && (self.is_near_the_limit() || (self.few && self.damage.is_none()))
    }
}

impl Runner {
    /// It is wrong if it is wrong with any of the fixed seeds. The error of `large` work varies little, so that gets
    /// one. `again` does the work with the runner's seed, and gives `None` if it did not end.
    pub(crate) fn settle<T>(
        &mut self,
        mut own: Tried<T>,
        large: bool,
        mut again: impl FnMut(&mut Self) -> Result<Option<Tried<T>>, RunError>,
    ) -> Result<Tried<T>, RunError> {
        if !own.values.is_open() {
            return Ok(own);
        }
        let mut with_seed = |seed| {
            let usual = std::mem::replace(&mut self.options.seed, seed);
            let tried = again(self);
            self.options.seed = usual;
            tried
        };
        let (mut near, mut right) = (own.values.is_near_the_limit(), None);
        for &seed in &SEEDS[..if large { 1 } else { SEEDS.len() }] {
            let Some(mut tried) = with_seed(seed)? else { return Ok(own) };
            near |= tried.values.is_near_the_limit();
            if tried.values.damage.is_some() {
                tried.values.marginal = true;
                own.values.marginal = true;
                return Ok(if own.values.damage.is_some() { own } else { tried });
            }
            right = Some(tried);
        }
        // Inputs that were unlucky give the same error again. A race does not.
        if let Some(right) = right.filter(|_| own.values.damage.is_some())
            && with_seed(own.seed)?.is_some_and(|twice| twice.values.error_ratio == own.values.error_ratio)
        {
            own = right;
        }
        own.values.marginal = near;
        Ok(own)
    }
}
