//! Trials whose right answer a backend has never promised.

use faultline_program::{Fill, Op};
use faultline_record::Device;

use super::{Style, Trial};
use crate::traits::{Trait, of_fill};

/// Whether f32, f64 and whole numbers all pick the same source for each pixel. Kernels use all three, and ONNX divides by the scale.
fn nearest_is_clear(from: usize, to: usize) -> bool {
    (0..to).all(|at| {
        let exact = at * from / to;
        (at as f32 * (from as f32 / to as f32)) as usize == exact
            && (at as f32 / (to as f32 / from as f32)) as usize == exact
            && (at as f64 * (from as f64 / to as f64)) as usize == exact
    })
}

impl Trial {
    pub fn is_fair(&self, device: &Device) -> bool {
        use Op::*;
        let holds = |wanted: &[Trait]| {
            let mut fills = self.operands.iter().filter_map(|operand| of_fill(operand.fill, 0));
            fills.any(|own| wanted.contains(&own))
        };
        let promises = faultline_adapters::promises(device.backend);
        let promised = (promises.non_finite || (!holds(&[Trait::Nan, Trait::Infinite]) && self.magnitude() < 1e9))
            && (promises.comparisons_keep_nan || !((self.op.compares() || matches!(self.op, Softshrink { .. })) && holds(&[Trait::Nan])))
            && (promises.empty_means || !(matches!(self.op, Mean { .. }) && self.sizes.contains(&0)))
            && (promises.writes || !self.style.form().overwrites())
            && faultline_adapters::of(device.backend.framework()).is_none_or(|own| !own.composes(&self.op))
            // A longer one would take all the time.
            && (promises.linear_cumsum || self.op != Cumsum || self.sizes.last() <= Some(&1100));
        let (smallest, largest) = self.dtype.normal_range().into_inner();
        let flushes = !device.host_memory || device.software || !promises.subnormals;
        let subnormal = self.operands.iter().any(|operand| {
            Some(crate::traits::magnitude(operand.fill, 0))
                .is_some_and(|size| size > 0.0 && size < smallest * 1e2)
        });
        let clear = match &self.op {
            // A neighbour whose weight is 0 may be read or not.
            Bilinear { .. } | Lerp { .. } => !holds(&[Trait::Nan]),
            // Without input channels, PyTorch returns no output channels, and others return zeros.
            // Transforms and padded kernels spread a NaN beyond its own windows.
            op if op.sliding().is_some() => {
                self.sizes[1] > 0 && !matches!(self.operands[0].fill, Fill::Spiked { .. })
            }
            // Whether a square overflows or is flushed, and whether a masked key's NaN counts, is the kernel's choice.
            Dot | Sdpa | CausalSdpa if self.style == Style::Twice => {
                !holds(&[Trait::Large, Trait::Tiny, Trait::Nan])
            }
            // Equal values normalise to the rounding of their mean, which a plain sum of this many makes large.
            LayerNorm { .. } | GroupNorm { .. } => {
                !matches!(self.operands[0].fill, Fill::Constant { .. })
                    || self.sizes.iter().product::<usize>() <= 1 << 14
            }
            Interpolate { size } => {
                self.sizes[2..].iter().zip(size).all(|(&from, &to)| nearest_is_clear(from, to))
            }
            _ => true,
        };
        let has = |dtype| device.dtypes.contains(&dtype);
        promised
            && clear
            && !(flushes && subnormal)
            && self.magnitude() <= largest
            && has(self.dtype)
            && has(self.op.result_dtype(self.dtype))
    }

    fn magnitude(&self) -> f64 {
        self.operands.iter().map(|operand| crate::traits::magnitude(operand.fill, 0)).fold(0.0, f64::max)
    }
}
