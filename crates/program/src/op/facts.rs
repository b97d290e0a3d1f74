//! What an op is called, which parameters it has, and what kind of work it does.

use std::ops::RangeInclusive;

use strum::IntoEnumIterator;

use super::torch::Home;
use crate::{DType, Op, Sliding};

/// The ops of a family share a rule for their shapes.
#[derive(Clone, Copy, PartialEq)]
pub enum Family<'a> {
    Elementwise,
    Activation,
    Indexing,
    Reduction(&'a [usize]),
    /// Along the last dimension, which it keeps.
    Rows,
    Attention,
    /// With the count of dimensions that it slides over.
    Convolution(Sliding, usize),
    Other,
}

pub struct Facts<'a> {
    pub family: Family<'a>,
    pub home: Home,
    pub sizes: RangeInclusive<usize>,
    pub transposed: bool,
    /// Its parameters are such as it can take.
    pub valid: bool,
    tensors: RangeInclusive<usize>,
    torch_name: Option<&'static str>,
    parameters: Option<&'static [&'static str]>,
    compares: bool,
    ignores_first: bool,
}

pub fn other(tensors: usize, home: Home) -> Facts<'static> {
    Facts {
        family: Family::Other,
        home,
        sizes: 1..=4,
        transposed: false,
        valid: true,
        tensors: tensors..=tensors,
        torch_name: None,
        parameters: None,
        compares: false,
        ignores_first: false,
    }
}

pub fn elementwise(tensors: usize, home: Home) -> Facts<'static> {
    Facts { family: Family::Elementwise, ..other(tensors, home) }
}

pub fn activation(home: Home) -> Facts<'static> {
    Facts { family: Family::Activation, ..other(1, home) }
}

pub fn indexing(tensors: usize, home: Home) -> Facts<'static> {
    Facts { family: Family::Indexing, ..other(tensors, home) }
}

pub fn reduction(dims: &[usize], home: Home) -> Facts<'_> {
    Facts { family: Family::Reduction(dims), ..other(1, home) }
}

pub fn rows(home: Home) -> Facts<'static> {
    Facts { family: Family::Rows, ..other(1, home) }
}

pub fn attention(tensors: usize) -> Facts<'static> {
    let facts = other(tensors, Home::Functional).named("scaled_dot_product_attention").sizes(5..=5);
    Facts { family: Family::Attention, ..facts }
}

pub fn convolution(by: Sliding, rank: usize) -> Facts<'static> {
    let facts = other(2, Home::Functional).tensors(2..=3).sizes(3 + 2 * rank..=3 + 2 * rank);
    Facts { family: Family::Convolution(by, rank), ..facts }
        .with_parameters(&["padding", "stride", "dilation", "groups"])
}

impl Facts<'_> {
    /// Where PyTorch's name is not the variant's.
    pub fn named(self, name: &'static str) -> Self {
        Self { torch_name: Some(name), ..self }
    }

    pub fn tensors(self, tensors: RangeInclusive<usize>) -> Self {
        Self { tensors, ..self }
    }

    /// Where a caller does not choose just the variant's fields.
    pub fn with_parameters(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters: Some(parameters), ..self }
    }

    /// How many sizes a sweep draws for it.
    pub fn sizes(self, sizes: RangeInclusive<usize>) -> Self {
        Self { sizes, ..self }
    }

    /// With such parameters it takes no tensor at all.
    pub fn unless(self, invalid: bool) -> Self {
        Self { valid: !invalid, ..self }
    }

    pub fn comparing(self) -> Self {
        Self { compares: true, ..self }
    }

    pub fn ignoring_first(self, ignores_first: bool) -> Self {
        Self { ignores_first, ..self }
    }

    pub fn transposed(self) -> Self {
        Self { transposed: true, ..self }
    }
}

impl Op {
    /// Over the last dimension.
    pub const SUM: Self = Self::Sum { dims: Vec::new() };

    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// PyTorch's name, which several ops may share.
    pub fn torch_name(&self) -> &'static str {
        self.facts().torch_name.unwrap_or(self.name())
    }

    /// Every op, with PyTorch's default parameters where it has any.
    pub fn all() -> Vec<Self> {
        Self::iter().map(Self::with_defaults).collect()
    }

    /// The fields that a caller chooses, as they are serialised.
    pub fn parameters(&self) -> &'static [&'static str] {
        self.facts().parameters.unwrap_or(self.fields())
    }

    /// How many tensors it takes.
    pub fn arity(&self) -> RangeInclusive<usize> {
        self.facts().tensors
    }

    /// The dtype of the result, given that of the arguments.
    pub fn result_dtype(&self, args: DType) -> DType {
        if let Self::Cast { dtype } = self { *dtype } else { args }
    }

    /// Whether the op returns its argument itself, as frameworks do where there is nothing to do.
    pub fn is_identity(&self, dtype: DType, contiguous: bool) -> bool {
        *self == Self::Cast { dtype } || (*self == Self::Contiguous && contiguous)
    }

    /// For a reduction of a tensor of this rank, the dimensions that go.
    pub fn reduced(&self, rank: usize) -> Option<Vec<usize>> {
        let Family::Reduction(dims) = self.facts().family else { return None };
        Some(if dims.is_empty() { vec![rank.checked_sub(1)?] } else { dims.to_vec() })
    }

    /// Whether each element of the result comes from the arguments' elements in the same place.
    pub fn is_elementwise(&self) -> bool {
        matches!(self.facts().family, Family::Elementwise | Family::Activation)
    }

    /// Whether it is a smooth activation, or `erf`. Kernels get those right to a rounding of 1, and not of
    /// the tiny value in a tail.
    pub fn is_activation(&self) -> bool {
        self.facts().family == Family::Activation
    }

    /// Whether it only moves elements to other places, and fills the rest with zeros.
    pub fn is_indexing(&self) -> bool {
        self.facts().family == Family::Indexing
    }

    /// Whether it chooses among values by comparing them, and adds none up.
    pub fn compares(&self) -> bool {
        self.facts().compares
    }

    /// Whether it promises not to read its first tensor's values.
    pub fn ignores_first(&self) -> bool {
        self.facts().ignores_first
    }

    /// For a convolution, its parameters and the count of dimensions that it slides over.
    pub fn sliding(&self) -> Option<(Sliding, usize)> {
        if let Family::Convolution(by, rank) = self.facts().family { Some((by, rank)) } else { None }
    }
}
