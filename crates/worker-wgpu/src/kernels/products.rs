//! Matrix products and convolution.

use faultline_program::{DType, Op};
use faultline_protocol::Failure;

use super::{GROUP, LOOP_PASSES, call, elementwise};
use crate::launch::Launch;
use crate::{Gpu, Tensor};

/// The side of the block of outputs that a tiled workgroup makes.
pub const TILE: usize = 64;
/// With fewer rows or columns than this, most of a tile would be padding.
const THIN: usize = 12;

/// `out = alpha * (a @ b)`, plus `beta` times a tensor if `add` gives them.
pub fn matmul(
    gpu: &mut Gpu,
    out: &Tensor,
    [a, b]: [&Tensor; 2],
    alpha: f64,
    add: Option<(f64, &Tensor)>,
) -> Result<(), Failure> {
    let (inner, stretch) = (a.back(1), gpu.tuning.terms_per_dispatch);
    if inner <= stretch && add.is_none() {
        return multiply(gpu, [out, a, b], alpha, 0..inner, false);
    }
    // The partial sums stay in f32.
    let total = gpu.allocate(DType::F32, &out.layout.shape)?;
    if let Some((beta, input)) = add {
        elementwise::map(gpu, "x * p.scalars.x", beta as f32, &total, &[input])?;
    }
    for start in (0..inner).step_by(stretch) {
        multiply(gpu, [&total, a, b], alpha, start..inner.min(start + stretch), start > 0 || add.is_some())?;
    }
    call(gpu, &Op::Cast { dtype: out.dtype }, &[&total], Some(out)).map(drop)
}

fn multiply(
    gpu: &mut Gpu,
    tensors: [&Tensor; 3],
    alpha: f64,
    terms: std::ops::Range<usize>,
    accumulate: bool,
) -> Result<(), Failure> {
    let out = tensors[0];
    let (outer, rows, columns) = (out.leading(2), out.back(2), out.back(1));
    let (source, groups, outputs) = if gpu.tuning.tiled && rows.min(columns) >= THIN {
        let source =
            concat!(include_str!("../shaders/tile.wgsl"), include_str!("../shaders/matmul_tiled.wgsl"));
        (source, rows.div_ceil(TILE) * columns.div_ceil(TILE), TILE * TILE)
    } else {
        (include_str!("../shaders/matmul_naive.wgsl"), (rows * columns).div_ceil(GROUP), GROUP)
    };
    let launch = Launch::new(source, tensors.into(), outer, &[rows, columns, terms.start, terms.end]);
    let (defines, groups) =
        (format!("const ACCUMULATE = {accumulate};\n"), groups * outer.iter().product::<usize>());
    Launch { defines, scalars: [alpha as f32, 0.0], groups, work_per_group: outputs * terms.len(), ..launch }
        .run(gpu)
}

pub fn conv2d(
    gpu: &mut Gpu,
    out: &Tensor,
    x: &Tensor,
    weight: &Tensor,
    padding: usize,
) -> Result<(), Failure> {
    let taps: usize = weight.layout.shape[1..].iter().product();
    // Three nested loops, each of which counts one pass more than it has.
    if taps * 6 > LOOP_PASSES * weight.back(1).min(2) {
        return Err(Failure::TooLarge(format!(
            "{taps} weights for each output are too many for the WGSL convolution"
        )));
    }
    let sizes =
        [out.layout.elements(), x.back(3), x.back(2), x.back(1), weight.back(2), weight.back(1), padding];
    let launch =
        Launch::new(include_str!("../shaders/conv2d.wgsl"), vec![out, x, weight], &out.layout.shape, &sizes);
    Launch { groups: sizes[0].div_ceil(GROUP), work_per_group: GROUP * taps, ..launch }.run(gpu)
}
