//! How far from the truth a right result may be.

use crate::Expected;
use crate::element::Standing;
use crate::origin::Origin;
pub use crate::rounding::{MULTIPLE, rounding};

/// One element may be this much further out than its row's root mean square.
pub const OUTLIER: f64 = 4.0;
/// The side of the squares that are judged besides the rows.
pub const TILE: usize = 16;
/// In fewer elements than this, the honest error may be small by luck.
pub const ENOUGH: usize = 32;
/// An allowed error from this share of the answer up lets almost anything pass.
pub const LOOSE: f64 = 0.5;
/// Within this factor of the limit, either way, other inputs may come to the other verdict.
pub const MARGIN: f64 = 4.0;

/// Whether a relative error that is past the limit is still one that a careless order of sums can give, in the two
/// dtypes whose limit is that tight.
#[doc(hidden)]
pub fn is_harmless(dtype: faultline_program::DType, error: Option<f64>) -> bool {
    error.is_some_and(|error| error < (2000.0 * dtype.unit_roundoff()).max(1e-11))
        && (1e-20..1e-6).contains(&dtype.unit_roundoff())
}

pub(crate) fn share(error: f64, allowed: f64) -> f64 {
    if error == 0.0 { 0.0 } else { (error / allowed).min(f64::from(f32::MAX)) }
}

/// Sums of squares over the measured elements of a row, a tile or a whole result.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Region {
    pub count: usize,
    pub worst_honest_error: f64,
    truth: f64,
    honest_error: f64,
    error: f64,
}

impl Region {
    #[inline]
    pub fn add(&mut self, [truth, honest, actual]: [f64; 3]) {
        self.count += 1;
        self.truth += truth * truth;
        self.honest_error += (honest - truth).powi(2);
        self.worst_honest_error = self.worst_honest_error.max((honest - truth).abs());
        self.error += (actual - truth).powi(2);
    }

    pub fn join(&mut self, part: &Self) {
        self.count += part.count;
        self.truth += part.truth;
        self.honest_error += part.honest_error;
        self.worst_honest_error = self.worst_honest_error.max(part.worst_honest_error);
        self.error += part.error;
    }

    fn root_mean(&self, sum: f64) -> f64 {
        (sum / self.count.max(1) as f64).sqrt()
    }

    pub fn error(&self) -> f64 {
        self.root_mean(self.error)
    }

    pub fn relative_error(&self) -> Option<f64> {
        Some((self.error / self.truth).sqrt()).filter(|error| error.is_finite())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Allowance {
    Usual,
    /// Also for luck in a result of any size, and for subnormal numbers that are flushed to zero.
    Utmost,
}

/// What all the limits of one result have in common. They are in units of `unit`.
pub(crate) struct Scale {
    /// What each value is multiplied by, so that the squares of f64's stay in range.
    pub unit: f64,
    /// The end of the dtype's range, not multiplied.
    pub largest: f64,
    rounding: f64,
    /// Below it, a rounding is no smaller.
    smallest: f64,
    /// Stands in for the honest error where that may be small by luck.
    spread: f64,
    /// The size of such an op's results in general.
    usual_size: f64,
}

impl Scale {
    pub fn of(expected: &Expected, allowance: Allowance) -> Self {
        let sizes = expected.truth.iter().map(|truth| truth.abs()).filter(|size| size.is_finite());
        let most = if expected.dtype.unit_roundoff() < 1e-10 { sizes.fold(0.0, f64::max) } else { 1.0 };
        let unit = if most == 0.0 || (1e-100..1e100).contains(&most) { 1.0 } else { 1.0 / most.max(1e-300) };
        let smallest = *expected.coarsest.normal_range().start();
        let spread = match allowance {
            Allowance::Usual if expected.is_few() => expected.spread,
            Allowance::Usual => 0.0,
            Allowance::Utmost => expected.spread.max(smallest / MULTIPLE),
        };
        Self {
            unit,
            largest: *expected.dtype.normal_range().end(),
            rounding: rounding(expected.coarsest),
            smallest: smallest * unit,
            spread: spread * unit,
            usual_size: expected.usual_size * unit,
        }
    }

    /// The root mean square error that this part of `whole` may have, by the honest one.
    pub fn usual(&self, part: &Region, whole: &Region) -> f64 {
        let relative = if whole.truth > 0.0 { (whole.honest_error / whole.truth).sqrt() } else { 0.0 };
        let pooled = if part.count < ENOUGH { whole.root_mean(whole.honest_error) } else { 0.0 };
        let size = part.root_mean(part.truth);
        let least = self.rounding * size.max(self.smallest);
        MULTIPLE * part.root_mean(part.honest_error).max(relative * size).max(least).max(pooled)
    }

    /// The same, with the allowance for luck.
    pub fn allowed(&self, part: &Region, whole: &Region) -> f64 {
        self.usual(part, whole).max(MULTIPLE * self.spread)
    }

    /// The error that one element may have, in a row whose [`Self::usual`] one is given.
    #[inline]
    pub fn for_element(&self, usual: f64, truth: f64, honest_error: f64) -> f64 {
        // The spread is an element's largest change already, where the usual error is a mean.
        OUTLIER * usual.max(self.spread) + MULTIPLE * (self.rounding * truth.abs()).max(honest_error)
    }

    fn size(&self, part: &Region, whole: &Region) -> f64 {
        let own = if part.truth > 0.0 { part } else { whole };
        own.root_mean(own.truth).max(self.usual_size)
    }

    /// What the result's own rounding explains.
    fn tight(&self, part: &Region, whole: &Region) -> f64 {
        MULTIPLE * self.rounding * self.size(part, whole).max(self.smallest)
    }

    /// Whether so much is allowed that passing says nothing.
    pub fn is_loose(&self, part: &Region, whole: &Region) -> bool {
        let allowed = self.allowed(part, whole);
        part.count > 0 && allowed >= LOOSE * self.size(part, whole) && allowed > 2.0 * self.tight(part, whole)
    }

    pub fn is_close(&self, part: &Region, whole: &Region) -> bool {
        part.error() <= self.tight(part, whole)
    }
}

/// The judge's limits as plain numbers, for a program that has to check a result without it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Of a row's root mean square error.
    pub row: f64,
    /// An element may be off by this, plus `relative` times its true value.
    pub absolute: f64,
    pub relative: f64,
}

impl Expected {
    /// Whether it has so few computed values that their error is a matter of luck.
    pub fn is_few(&self) -> bool {
        let computed = self.origin.iter().filter(|&&origin| origin == Origin::Computed);
        (1..ENOUGH).contains(&computed.take(ENOUGH).count())
    }

    /// Those of each row along the last dimension. No right result is past them.
    pub fn limits(&self) -> Vec<Limits> {
        let (scale, width) = (Scale::of(self, Allowance::Usual), self.matrix().1.max(1));
        let (mut rows, mut whole) = (vec![Region::default(); self.truth.len() / width], Region::default());
        for at in
            (0..self.truth.len()).filter(|&at| self.standing(at, 0.0, scale.largest) == Standing::Measured)
        {
            rows[at / width].add([self.truth[at], self.honest[at], 0.0].map(|value| value * scale.unit));
        }
        rows.iter().for_each(|row| whole.join(row));
        let limits = |row: &Region| {
            let worst = if self.clustered { whole.worst_honest_error } else { row.worst_honest_error };
            Limits {
                row: scale.allowed(row, &whole) / scale.unit,
                absolute: scale.for_element(scale.usual(row, &whole), 0.0, worst) / scale.unit,
                relative: MULTIPLE * scale.rounding,
            }
        };
        rows.iter().map(|row| if row.count > 0 { limits(row) } else { Limits::default() }).collect()
    }

    /// An absolute and a relative tolerance, within whose sum every element of a right result lies.
    /// It is for a check that has to be simple: [`Self::compare`] sees more.
    pub fn tolerance(&self) -> (f64, f64) {
        let widest = |(absolute, relative): (f64, f64), row: Limits| {
            (absolute.max(row.absolute), relative.max(row.relative))
        };
        self.limits().into_iter().fold((0.0, 0.0), widest)
    }

    /// Whether a right result has a finite value at this place, which the limits then decide.
    pub fn is_a_number(&self, at: usize) -> bool {
        self.origin[at] != Origin::Convention
            && self.dtype.nearest(self.truth[at]).is_finite()
            && self.honest[at].is_finite()
    }

    /// How many of a right result's values are NaN or infinite; `None` where right results may differ in that.
    pub fn nonfinite_values(&self) -> Option<usize> {
        let largest = *self.dtype.normal_range().end();
        (0..self.truth.len()).try_fold(0, |count, at| {
            let stored = if self.truth[at].abs() <= largest {
                self.truth[at]
            } else {
                self.dtype.nearest(self.truth[at])
            };
            let other = if stored.is_finite() { f64::INFINITY.copysign(stored) } else { 0.0 };
            (self.standing(at, other, largest) == Standing::Wrong)
                .then_some(count + usize::from(!stored.is_finite()))
        })
    }
}
