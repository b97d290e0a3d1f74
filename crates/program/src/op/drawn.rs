//! What a sweep draws for an op: how many sizes, the shapes that they make, and parameters that fit them.

use std::ops::RangeInclusive;

use super::facts::Family;
use crate::{DType, Dice, Op, Sliding};

impl Op {
    /// How many sizes describe its tensors. They are free of each other, so that any may shrink.
    pub fn free_sizes(&self) -> RangeInclusive<usize> {
        self.facts().sizes
    }

    /// The shapes of its first so many tensors. `None` if the sizes do not fit it.
    pub fn shapes_from(&self, sizes: &[usize], tensors: usize) -> Option<Vec<Vec<usize>>> {
        let mut shapes = self.sized(sizes)?;
        shapes.truncate(tensors);
        Some(shapes)
    }

    /// The same op with new parameters, for tensors of these sizes and this dtype.
    #[must_use]
    pub fn drawn(&self, sizes: &[usize], dtype: DType, dice: &mut Dice) -> Self {
        let mut op = self.clone();
        op.draw(&mut Draw { sizes, dtype, dice });
        op
    }

    pub(super) fn sized_in_family(&self, sizes: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(match (self.facts().family, sizes) {
            (Family::Convolution(by, rank), &[batch, inputs, outputs, ref rest @ ..]) => {
                let (size, kernel) = rest.split_at_checked(rank)?;
                let (all_inputs, all_outputs) = (inputs * by.groups, outputs * by.groups);
                let filters =
                    if self.facts().transposed { [all_inputs, outputs] } else { [all_outputs, inputs] };
                vec![[&[batch, all_inputs], size].concat(), [&filters, kernel].concat(), vec![all_outputs]]
            }
            (Family::Attention, &[batch, heads, queries, keys, dim]) => {
                let mut all = [queries, keys, keys].map(|tokens| vec![batch, heads, tokens, dim]).to_vec();
                all.push(vec![queries, keys]);
                all
            }
            (Family::Convolution(..) | Family::Attention, _) => return None,
            _ => vec![sizes.into(); *self.arity().end()],
        })
    }
}

/// The source of an op's parameters.
pub struct Draw<'a> {
    pub sizes: &'a [usize],
    dtype: DType,
    dice: &'a mut Dice,
}

impl Draw<'_> {
    pub fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        self.dice.pick(from)
    }

    /// Both ends included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        self.dice.between(low, high)
    }

    pub fn factor(&mut self) -> f64 {
        self.pick(&[1.0, 1.0, 0.0, -1.0, 0.5, 2.0, 0.3, -3.0])
    }

    pub fn beta_and_alpha(&mut self) -> (f64, f64) {
        (self.pick(&[0.0, 1.0, 0.5]), self.pick(&[1.0, 1.0, 0.125, -2.0]))
    }

    pub fn other_dtype(&mut self) -> DType {
        self.pick(&DType::FLOATS.into_iter().filter(|&to| to != self.dtype).collect::<Vec<_>>())
    }

    pub fn sliding(&mut self) -> Sliding {
        let [padding, stride, dilation, groups] =
            [&[0, 0, 1, 2][..], &[1, 1, 2, 3], &[1, 1, 1, 2], &[1, 1, 2, 3, 16]].map(|from| self.pick(from));
        Sliding { padding, stride, dilation, groups }
    }

    pub fn dim(&mut self) -> usize {
        self.dice.below(self.sizes.len())
    }

    /// Mostly the largest is among them, so that a long dimension makes a long reduction.
    pub fn some_dims(&mut self) -> Vec<usize> {
        let largest = (0..self.sizes.len()).max_by_key(|&dim| self.sizes[dim]).unwrap_or(0);
        let (first, more) = (if self.dice.one_in(4) { self.dim() } else { largest }, self.dice.one_in(2));
        (0..self.sizes.len()).filter(|&dim| dim == first || (more && self.dice.one_in(2))).collect()
    }

    pub fn indices(&mut self, dim: usize) -> Vec<usize> {
        let len = self.sizes[dim];
        (0..self.pick(&[0, 1, 2, 3, 8, 9, 33]).min(len * 4)).map(|_| self.dice.below(len)).collect()
    }

    pub fn kernel(&mut self) -> usize {
        let widest = self.sizes[2..].iter().copied().min().unwrap_or(1);
        self.pick(&[1, 2, 2, 3, widest / 2, widest]).min(widest).max(1)
    }

    pub fn pooled_size(&mut self) -> Vec<usize> {
        let (sizes, whole) = (self.sizes, self.dice.one_in(4));
        let mut pooled = |len: usize| self.pick(&[1, 2, 3, len / 2, len, len + 1]).max(1);
        sizes[2..].iter().map(|&len| if whole { 1 } else { pooled(len) }).collect()
    }

    pub fn scaled_size(&mut self) -> Vec<usize> {
        let sizes = self.sizes;
        let scaled =
            |&len: &usize| self.pick(&[len, len * 2, len * 2, len * 3, len / 2, len * 3 / 2, len + 1]);
        sizes[2..].iter().map(scaled).map(|len| len.max(1)).collect()
    }
}
