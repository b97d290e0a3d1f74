// One invocation for each output. sizes: rows, columns, first term, end of terms. scalars: alpha.

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let size = p.sizes[0];
    let groups = (size.x * size.y + 63u) / 64u;
    let batch = (p.first_group + group.x) / groups;
    let i = (p.first_group + group.x) % groups * 64u + lane;
    if i >= size.x * size.y { return; }
    let left = locate(1u, batch) + i / size.y * down(1u);
    let right = locate(2u, batch) + i % size.y * across(2u);
    let at = locate(0u, batch) + i / size.y * down(0u) + i % size.y * across(0u);
    let steps = vec2u(across(1u), down(2u));
    var total = 0.0;
    for (var k = size.z; k < size.w; k++) {
        total += f32(a[left + k * steps.x]) * f32(b[right + k * steps.y]);
    }
    total *= p.scalars.x;
    if ACCUMULATE { total += f32(out[at]); }
    out[at] = Out(total);
}
