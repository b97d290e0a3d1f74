//! Which levels of its factors each op has had together. Most bugs need two at once.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use faultline_program::{Argument, DType, Fill};

use super::values::Contents;
use super::variation::{Operand, Variation};
use crate::fault::kin;

#[derive(Default)]
pub struct Pairs(HashSet<u64>);

fn hash(level: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    level.hash(&mut hasher);
    hasher.finish()
}

fn values(own: &Operand) -> Option<u64> {
    let (contents, unusual) = own.fill?;
    let kind = match contents {
        Contents::Drawn(Fill::Constant { value }) => value.to_bits(),
        Contents::Drawn(Fill::Uniform { high, .. }) => hash(high < 0.0),
        Contents::Drawn(fill) => hash(std::mem::discriminant(&fill)),
        Contents::Among(..) => 1,
    };
    Some(hash((kind, unusual.map(|own| own as u8))))
}

/// Its size is not among them, or the dearest programs would be preferred.
fn levels(own: &Variation) -> [u64; 8] {
    let (first, rest) = (own.operands.first(), own.operands.get(1..).unwrap_or_default());
    let arrangement = |own: &Operand| (own.arrangement as u8, own.is_conjugated);
    let number = |(at, own): &(usize, Argument)| format!("{at} {own:?}");
    [
        hash(Arc::as_ptr(&own.sample)),
        hash((own.phase as u8, own.second)),
        hash((kin(own.dtype), own.dtype == DType::F64)),
        hash(first.map(values)),
        hash(rest.iter().find_map(values)),
        hash(first.map(arrangement)),
        hash((own.style as u8, own.target as u8)),
        hash(own.scalars.first().map(number)),
    ]
}

fn pairs(own: &Variation) -> impl Iterator<Item = u64> {
    let (op, levels) = (hash(&own.sample.op), levels(own));
    (0..levels.len())
        .flat_map(move |one| (0..one).map(move |other| hash((op, one, other, levels[one], levels[other]))))
}

impl Pairs {
    /// The first of those with the most pairs that are new, which then count as tried.
    pub fn take_the_newest(&mut self, all: impl DoubleEndedIterator<Item = Variation>) -> Option<Variation> {
        let newest = all.rev().max_by_key(|own| pairs(own).filter(|pair| !self.0.contains(pair)).count())?;
        self.0.extend(pairs(&newest));
        Some(newest)
    }
}
