use faultline_program::{DType, Op, View};
use faultline_protocol::Failure;
use faultline_worker::Engine;

use super::products::{TILE, matmul};
use super::{GROUP, LOOP_PASSES, call};
use crate::launch::Launch;
use crate::{Gpu, Tensor};

/// Both as in `attention.wgsl`.
const WORKGROUP_BYTES: u32 = 26_624;
const STATE_PER_INVOCATION: usize = 80;

pub fn run(gpu: &mut Gpu, out: &Tensor, [q, k, v]: [&Tensor; 3]) -> Result<(), Failure> {
    let (outer, queries, dim, keys, width) = (q.leading(2), q.back(2), q.back(1), k.back(2), v.back(1));
    let scale = 1.0 / (dim as f64).sqrt();
    if !gpu.tuning.tiled {
        let scores = gpu.allocate(DType::F32, &[outer, &[queries, keys]].concat())?;
        let transposed = gpu.view(k, &View::permute(&[0, 1, 3, 2]))?;
        matmul(gpu, &scores, [q, &transposed], scale, None)?;
        let weights = call(gpu, &Op::Softmax, &[&scores], None)?;
        return matmul(gpu, out, [&weights, v], 1.0, None);
    }
    if gpu.limits.max_compute_workgroup_storage_size < WORKGROUP_BYTES
        || gpu.limits.max_storage_buffers_per_shader_stage < 5
    {
        return Err(Failure::Unsupported(
            "fused attention needs 26 KiB of workgroup memory and 5 storage buffers".into(),
        ));
    }
    let passes_per_block = 2 * (dim + TILE);
    if passes_per_block > LOOP_PASSES {
        return Err(Failure::TooLarge(format!("a head of {dim} is too wide for the WGSL attention")));
    }
    let stretch = (LOOP_PASSES / passes_per_block).min(gpu.tuning.terms_per_dispatch.div_ceil(TILE)) * TILE;
    let groups = outer.iter().product::<usize>() * queries.div_ceil(TILE) * width.div_ceil(TILE);
    let state =
        gpu.allocate(DType::F32, &[if keys > stretch { groups * GROUP * STATE_PER_INVOCATION } else { 1 }])?;
    let source = concat!(include_str!("../shaders/tile.wgsl"), include_str!("../shaders/attention.wgsl"));
    for start in (0..keys).step_by(stretch) {
        let end = keys.min(start + stretch);
        let launch =
            Launch::new(source, vec![out, q, k, v, &state], outer, &[queries, width, start, end, keys, dim]);
        Launch {
            scalars: [scale as f32, 0.0],
            groups,
            work_per_group: TILE * (end - start) * (dim + TILE),
            ..launch
        }
        .run(gpu)?;
    }
    Ok(())
}
