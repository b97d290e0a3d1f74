// One invocation for each output.
// sizes: outputs, channels, height, width; kernel height, kernel width, padding.

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = (p.first_group + group.x) * 64u + lane;
    if i >= p.sizes[0].x { return; }
    let shape = p.outer[0];
    let at = vec4u(i / (shape.y * shape.z * shape.w), i / (shape.z * shape.w) % shape.y, i / shape.w % shape.z, i % shape.w);
    let to = locate(0u, i);
    let padding = p.sizes[1].z;
    var total = 0.0;
    for (var channel = 0u; channel < p.sizes[0].y; channel++) {
        for (var ky = 0u; ky < p.sizes[1].x; ky++) {
            for (var kx = 0u; kx < p.sizes[1].y; kx++) {
                // In the padding these wrap round to huge values.
                let y = at.z + ky - padding;
                let x = at.w + kx - padding;
                if y < p.sizes[0].z && x < p.sizes[0].w {
                    let pixel = a[offset(1u) + dot(p.slots[1].strides[0], vec4u(at.x, channel, y, x))];
                    let weight = b[offset(2u) + dot(p.slots[2].strides[0], vec4u(at.y, channel, ky, kx))];
                    total += f32(pixel) * f32(weight);
                }
            }
        }
    }
    out[to] = Out(total);
}
