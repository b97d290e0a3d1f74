// scalars: epsilon.

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = locate(1u, p.first_group + group.x);
    let to = locate(0u, p.first_group + group.x);
    let width = p.sizes[0].x;
    let mean = row_sum(row, lane) / f32(width);
    var squares = 0.0;
    for (var j = lane; j < width; j += 64u) {
        let distance = element(row, j) - mean;
        squares += distance * distance;
    }
    let scale = inverseSqrt(reduce(lane, squares, false) / f32(width) + p.scalars.x);
    for (var j = lane; j < width; j += 64u) {
        out[to + j * across(0u)] = Out(affine((element(row, j) - mean) * scale, j));
    }
}
