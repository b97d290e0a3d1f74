//! From a trial's free sizes to its tensors' shapes.

use faultline_program::Op;

use super::Trial;

impl Trial {
    /// Of its arguments, before any is broadcast. `None` if they do not fit the op.
    pub fn shapes(&self) -> Option<Vec<Vec<usize>>> {
        let shapes = self.op.shapes_from(&self.sizes, self.operands.len())?;
        self.result_shape(&shapes).map(|_| shapes)
    }

    pub fn result_shape(&self, shapes: &[Vec<usize>]) -> Option<Vec<usize>> {
        self.op.result_shape(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>()).ok()
    }

    /// About what judging it costs, in elements. `None` if its shapes do not fit its op.
    pub fn work(&self) -> Option<usize> {
        /// Multiply-adds that take as long as one element does.
        const CHEAP: usize = 24;
        let (shapes, elements) = (self.shapes()?, |shape: &[usize]| shape.iter().product::<usize>());
        let result = elements(&self.result_shape(&shapes)?);
        let inside = match self.op {
            Op::Sdpa | Op::MaskedSdpa | Op::CausalSdpa => {
                elements(&self.sizes[..4]) * (1 + 2 * self.sizes[4] / CHEAP)
            }
            Op::Matmul | Op::Linear | Op::Addmm { .. } | Op::Baddbmm { .. } => elements(&self.sizes) / CHEAP,
            _ if let Some((_, rank)) = self.op.sliding() => {
                let taps = self.sizes[1] * elements(&self.sizes[3 + rank..]);
                result * taps / CHEAP + result / self.sizes[2].max(1) * taps / 4
            }
            _ => 0,
        };
        Some(shapes.iter().map(|shape| elements(shape)).sum::<usize>() + result + inside)
    }
}
