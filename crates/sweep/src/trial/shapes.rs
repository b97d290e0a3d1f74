//! From a trial's free sizes to its tensors' shapes.

use faultline_program::Op;

use super::Trial;

impl Trial {
    /// Of its arguments, before any is broadcast. `None` if they do not fit the op.
    pub fn shapes(&self) -> Option<Vec<Vec<usize>>> {
        use Op::*;
        let times = |by: usize, sizes: &[usize]| [&[sizes[0], sizes[1] * by], &sizes[2..]].concat();
        let mut shapes = match (&self.op, &self.sizes[..]) {
            (op, &[batch, inputs, outputs, ref rest @ ..]) if let Some((by, rank)) = op.sliding() => {
                let (size, kernel) = rest.split_at_checked(rank)?;
                let (all_inputs, all_outputs) = (inputs * by.groups, outputs * by.groups);
                let filters = if matches!(op, ConvTranspose2d(_)) {
                    [all_inputs, outputs]
                } else {
                    [all_outputs, inputs]
                };
                vec![[&[batch, all_inputs], size].concat(), [&filters, kernel].concat(), vec![all_outputs]]
            }
            (Matmul, &[ref batch @ .., m, k, n]) => {
                vec![[batch, &[m, k]].concat(), [batch, &[k, n]].concat()]
            }
            (Addmm { .. } | Baddbmm { .. }, &[ref batch @ .., m, k, n]) => {
                [[m, n], [m, k], [k, n]].map(|matrix| [batch, &matrix].concat()).into()
            }
            (Mv, &[m, k]) => vec![vec![m, k], vec![k]],
            (Linear, &[ref batch @ .., k, n]) => vec![[batch, &[k]].concat(), vec![n, k], vec![n]],
            (Sdpa | MaskedSdpa | CausalSdpa, &[batch, heads, queries, keys, dim]) => {
                let mut all = [queries, keys, keys].map(|tokens| vec![batch, heads, tokens, dim]).to_vec();
                all.push(vec![queries, keys]);
                all
            }
            (LayerNorm { .. } | RmsNorm { .. }, x @ &[.., width]) => vec![x.into(), vec![width], vec![width]],
            (BatchNorm { .. }, x @ &[_, channels, ..]) => vec![x.into(), vec![channels], vec![channels]],
            (&GroupNorm { groups, .. }, x @ [_, _, ..]) => vec![times(groups, x)],
            (&PixelShuffle { upscale_factor: by }, x @ [_, _, ..]) => vec![times(by * by, x)],
            (&Cat { dim }, &[ref first @ .., more]) => {
                let mut second = first.to_vec();
                *second.get_mut(dim)? = more;
                vec![first.into(), second]
            }
            (Matmul | Addmm { .. } | Baddbmm { .. } | Mv | Linear | Sdpa | MaskedSdpa | CausalSdpa, _) => {
                return None;
            }
            (op, _) if op.sliding().is_some() => return None,
            (_, x) => vec![x.into(); self.operands.len()],
        };
        shapes.truncate(self.operands.len());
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
