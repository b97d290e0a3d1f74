//! Where a tensor's elements lie in its storage.

use serde::{Deserialize, Serialize};

/// Another look at the same storage. A view never copies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum View {
    Permute {
        dims: Vec<usize>,
    },
    /// `len` elements of dimension `dim`, `step` apart, from `start`.
    Slice {
        dim: usize,
        start: usize,
        len: usize,
        step: usize,
    },
    Expand {
        shape: Vec<usize>,
    },
    /// Of a contiguous tensor only.
    Reshape {
        shape: Vec<usize>,
    },
}

impl View {
    pub fn narrow(dim: usize, start: usize, len: usize) -> Self {
        Self::Slice { dim, start, len, step: 1 }
    }

    pub fn permute(dims: &[usize]) -> Self {
        Self::Permute { dims: dims.into() }
    }
}

/// Strides and offset count elements.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub offset: usize,
}

impl Layout {
    pub fn contiguous(shape: &[usize]) -> Self {
        let strides = (0..shape.len()).map(|dim| shape[dim + 1..].iter().product()).collect();
        Self { shape: shape.into(), strides, offset: 0 }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_contiguous(&self) -> bool {
        let dense = Self::contiguous(&self.shape).strides;
        self.elements() == 0 || (0..dense.len()).all(|d| self.shape[d] == 1 || self.strides[d] == dense[d])
    }

    /// The storage position of every element, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let mut index = vec![0; self.shape.len()];
        let mut position = self.offset;
        (0..self.elements()).map(move |_| {
            let here = position;
            for dim in (0..index.len()).rev() {
                index[dim] += 1;
                position += self.strides[dim];
                if index[dim] < self.shape[dim] {
                    break;
                }
                position -= self.strides[dim] * index[dim];
                index[dim] = 0;
            }
            here
        })
    }

    /// The layout of `view`, or why there is none.
    pub fn view(&self, view: &View) -> Result<Self, String> {
        let from = &self.shape;
        match view {
            View::Permute { dims } => {
                if dims.len() != from.len() || !(0..from.len()).all(|dim| dims.contains(&dim)) {
                    return Err(format!("{dims:?} is not an order of the dimensions of {from:?}"));
                }
                let pick = |values: &[usize]| dims.iter().map(|&dim| values[dim]).collect();
                Ok(Self { shape: pick(from), strides: pick(&self.strides), offset: self.offset })
            }
            &View::Slice { dim, start, len, step } => {
                let end = len
                    .checked_sub(1)
                    .map_or(start, |last| last.saturating_mul(step).saturating_add(start).saturating_add(1));
                if step == 0 || from.get(dim).is_none_or(|&size| end > size || step > size.max(1)) {
                    return Err(format!(
                        "{len} elements from {start}, {step} apart, are not in dimension {dim} of {from:?}"
                    ));
                }
                let mut sliced = self.clone();
                sliced.offset += start * self.strides[dim];
                sliced.shape[dim] = len;
                sliced.strides[dim] *= step;
                Ok(sliced)
            }
            View::Expand { shape } => self.expand(shape),
            View::Reshape { shape } => {
                let elements = shape.iter().try_fold(1_usize, |n, &size| n.checked_mul(size));
                if !self.is_contiguous() || elements != Some(self.elements()) {
                    return Err(format!(
                        "only a contiguous tensor of the same size can be viewed as {shape:?}, and this is {from:?}"
                    ));
                }
                Ok(Self { offset: self.offset, ..Self::contiguous(shape) })
            }
        }
    }

    /// Repeats dimensions of size 1, and adds leading ones, to reach `shape`.
    pub fn expand(&self, shape: &[usize]) -> Result<Self, String> {
        if broadcast(&self.shape, shape)? != shape {
            return Err(format!("{:?} does not expand to {shape:?}", self.shape));
        }
        let added = shape.len() - self.shape.len();
        let stride = |dim: usize| match dim.checked_sub(added) {
            Some(own) if self.shape[own] == shape[dim] => self.strides[own],
            _ => 0,
        };
        Ok(Self { shape: shape.into(), strides: (0..shape.len()).map(stride).collect(), offset: self.offset })
    }
}

/// The shape that two operands share under NumPy's rules.
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>, String> {
    let rank = a.len().max(b.len());
    let size =
        |shape: &[usize], dim: usize| (dim + shape.len()).checked_sub(rank).map_or(1, |own| shape[own]);
    (0..rank)
        .map(|dim| match (size(a, dim), size(b, dim)) {
            (1, size) | (size, 1) => Ok(size),
            (x, y) if x == y => Ok(x),
            _ => Err(format!("{a:?} and {b:?} do not broadcast")),
        })
        .collect()
}
