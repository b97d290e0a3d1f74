//! An op's parameters, chosen to fit its sizes.

use faultline_program::{DType, Op, Sliding};

use super::random::Random;

/// `op` with new parameters, and the count of its tensors.
pub fn draw(op: &Op, sizes: &[usize], dtype: DType, random: &mut Random) -> (Op, usize) {
    use Op::*;
    let (rank, mut op) = (sizes.len(), op.clone());
    let number = |random: &mut Random| random.pick(&[1.0, 1.0, 0.0, -1.0, 0.5, 2.0, 0.3, -3.0]);
    let indices = |len: usize, random: &mut Random| {
        (0..random.pick(&[0, 1, 2, 3, 8, 9, 33]).min(len * 4)).map(|_| random.below(len)).collect()
    };
    match &mut op {
        Scale { factor: value } | Addcmul { value } => *value = number(random),
        Lerp { weight } => {
            *weight = random.pick(&[None, None, Some(0.0), Some(0.3), Some(0.5), Some(1.0), Some(1.5)])
        }
        Softshrink { lambd } => *lambd = random.pick(&[0.5, 0.0, 2.0]),
        Cast { dtype: to } => {
            *to = random.pick(&DType::FLOATS.into_iter().filter(|&to| to != dtype).collect::<Vec<_>>())
        }
        Pow { exponent } => *exponent = random.pick(&[2.0, 3.0, 0.5, -0.5, -1.0, -2.0, 0.0, 1.0, 1.5]),
        Clamp { min, max } => (*min, *max) = random.pick(&[(-1.0, 1.0), (0.0, 6.0), (0.5, 0.5)]),
        LeakyRelu { negative_slope } => *negative_slope = random.pick(&[0.01, 0.2]),
        Baddbmm { beta, alpha } | Addmm { beta, alpha } => {
            (*beta, *alpha) = (random.pick(&[0.0, 1.0, 0.5]), random.pick(&[1.0, 1.0, 0.125, -2.0]));
        }
        Conv2d { padding, stride } => {
            (*padding, *stride) = (random.between(0, 2), random.pick(&[1, 1, 2, 3]))
        }
        Conv1d(by) | GroupedConv2d(by) | Conv3d(by) | ConvTranspose2d(by) => {
            let [padding, stride, dilation, groups] =
                [&[0, 0, 1, 2][..], &[1, 1, 2, 3], &[1, 1, 1, 2], &[1, 1, 2, 3, 16]]
                    .map(|from| random.pick(from));
            *by = Sliding { padding, stride, dilation, groups };
        }
        LayerNorm { weight, bias, .. } => {
            (*weight, *bias) = random.pick(&[(false, false), (true, false), (true, true), (true, true)])
        }
        GroupNorm { groups, .. } => *groups = random.pick(&[1, 2, 3, 8]),
        Sum { dims } | Mean { dims } | Var { dims } | Amax { dims } | Amin { dims } | Logsumexp { dims } => {
            *dims = some_dims(sizes, random);
        }
        Flip { dims } => *dims = some_dims(sizes, random),
        Norm { ord, dims } => (*ord, *dims) = (random.pick(&[2.0, 2.0, 1.0, 3.0]), some_dims(sizes, random)),
        AvgPool2d { kernel } | AvgPool3d { kernel } | MaxPool2d { kernel } => {
            let widest = sizes[2..].iter().copied().min().unwrap_or(1);
            *kernel = random.pick(&[1, 2, 2, 3, widest / 2, widest]).min(widest).max(1);
        }
        AdaptiveAvgPool2d { size } | AdaptiveAvgPool3d { size } => {
            let whole = random.one_in(4);
            let mut pooled = |len: usize| random.pick(&[1, 2, 3, len / 2, len, len + 1]).max(1);
            *size = sizes[2..].iter().map(|&len| if whole { 1 } else { pooled(len) }).collect();
        }
        Interpolate { size } | Bilinear { size } => {
            let resized =
                |&len: &usize| random.pick(&[len, len * 2, len * 2, len * 3, len / 2, len * 3 / 2, len + 1]);
            *size = sizes[2..].iter().map(resized).map(|len| len.max(1)).collect();
        }
        Topk { k } => *k = random.pick(&[1, 2, 5, sizes[rank - 1] / 2, sizes[rank - 1]]).min(sizes[rank - 1]),
        IndexSelect { dim, indices: own } | Gather { dim, indices: own } => {
            *dim = random.below(rank);
            *own = indices(sizes[*dim], random);
        }
        Embedding { indices: own } => *own = indices(sizes[0], random),
        Roll { shift, dim } => {
            *dim = random.below(rank);
            *shift = random.between(0, sizes[*dim] + 1);
        }
        Cat { dim } => *dim = random.below(rank - 1),
        Tril { diagonal } | Triu { diagonal } => *diagonal = random.pick(&[0, 0, 1, -1, 5, -5]),
        Pad { pad } | ReplicationPad { pad } => pad.fill_with(|| random.between(0, 3)),
        ReflectionPad { pad } => *pad = [3, 3, 2, 2].map(|dim| random.below(sizes[dim].min(4))),
        PixelShuffle { upscale_factor } => *upscale_factor = random.between(1, 3),
        _ => {}
    }
    let (fewest, most) = op.arity().into_inner();
    let count = random.between(fewest, most);
    (op, count)
}

/// Mostly the largest is among them, so that a long dimension makes a long reduction.
fn some_dims(sizes: &[usize], random: &mut Random) -> Vec<usize> {
    let largest = (0..sizes.len()).max_by_key(|&dim| sizes[dim]).unwrap_or(0);
    let (first, more) =
        (if random.one_in(4) { random.below(sizes.len()) } else { largest }, random.one_in(2));
    (0..sizes.len()).filter(|&dim| dim == first || (more && random.one_in(2))).collect()
}
