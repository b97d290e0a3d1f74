//! Convolutions: one matrix product for each stretch of the output, over its unfolded patches.

use faultline_program::{Layout, Op, Sliding};
use rayon::prelude::*;

use super::Dense;
use crate::real::Real;

/// The places of the output that one task computes.
const STRETCH: usize = 128;

pub fn convolve<T: Real>(op: &Op, args: &[Dense<T>], shape: &[usize]) -> Vec<T> {
    let (x, weight) = (&args[0], &args[1]);
    let (Sliding { padding, stride, dilation, groups }, rank) = op.sliding().expect("a convolution");
    let transposed = matches!(op, Op::ConvTranspose2d(_));
    let [input, kernel, output] =
        [&x.shape[..], &weight.shape, shape].map(|all| Layout::contiguous(&all[2..]));
    let (channels, filters) = (x.shape[1] / groups, shape[1] / groups);
    let (plane, taps, places) = (input.elements(), kernel.elements(), output.elements());
    let inner = channels * taps;
    // Each filter's weights in a row.
    let weights: Vec<T> = (0..weight.data.len())
        .map(|at| {
            let (filter, channel) = (at / inner, at % inner / taps);
            let stored = (filter / filters * channels + channel) * filters + filter % filters;
            weight.data[if transposed { stored * taps + at % taps } else { at }]
        })
        .collect();
    // The input element that a tap meets at a place, unless that is padding.
    let source = |tap: usize, place: usize| {
        (0..rank).try_fold(0, |position, dim| {
            let at = place / output.strides[dim] % output.shape[dim];
            let reach = tap / kernel.strides[dim] % kernel.shape[dim] * dilation;
            let from = if transposed {
                (at + padding).checked_sub(reach).filter(|spread| spread % stride == 0)? / stride
            } else {
                (at * stride + reach).checked_sub(padding)?
            };
            (from < input.shape[dim]).then(|| position + from * input.strides[dim])
        })
    };
    let stretch = |first: usize| {
        let width = STRETCH.min(places - first);
        let sources: Vec<Option<usize>> =
            (0..taps * width).map(|at| source(at / width, first + at % width)).collect();
        let (mut out, mut patches) = (vec![T::zero(); shape[0] * shape[1] * width], Vec::new());
        for (index, out) in out.chunks_mut(filters * width).enumerate().filter(|_| inner > 0) {
            patches.clear();
            for channel in index * channels..(index + 1) * channels {
                patches
                    .extend(sources.iter().map(|at| at.map_or(T::zero(), |at| x.data[channel * plane + at])));
            }
            T::matmul(
                &weights[index % groups * filters * inner..][..filters * inner],
                &patches,
                inner,
                width,
                out,
            );
        }
        out
    };
    let stretches: Vec<Vec<T>> = (0..places).into_par_iter().step_by(STRETCH).map(stretch).collect();
    let (maps, mut out) = (shape[0] * shape[1], Vec::with_capacity(shape.iter().product()));
    for map in 0..maps {
        let bias = args.get(2).map_or(T::zero(), |bias| bias.data[map % shape[1]]);
        for stretch in &stretches {
            let width = stretch.len() / maps;
            out.extend(stretch[map * width..][..width].iter().map(|&sum| sum + bias));
        }
    }
    out
}
