//! A tensor inside a graph.

use std::rc::Rc;

use faultline_program::DType;

#[derive(Debug, Clone)]
pub struct Value {
    /// What the graph calls it.
    pub name: String,
    pub dtype: DType,
    /// One, or in a loop over shapes one for each pass.
    pub shapes: Rc<[Vec<usize>]>,
}

impl Value {
    pub fn rank(&self) -> usize {
        self.shapes[0].len()
    }

    /// The error is for a size that changes from pass to pass.
    pub fn size(&self, dim: usize) -> Result<usize, String> {
        let first = self.shapes[0][dim];
        let is_fixed = self.shapes.iter().all(|shape| shape[dim] == first);
        is_fixed.then_some(first).ok_or("this runtime needs fixed sizes for that op".into())
    }

    pub fn shape(&self) -> Result<Vec<usize>, String> {
        (0..self.rank()).map(|dim| self.size(dim)).collect()
    }

    pub fn width(&self) -> Result<usize, String> {
        self.size(self.rank().checked_sub(1).ok_or("this runtime needs a dimension for that op")?)
    }
}
