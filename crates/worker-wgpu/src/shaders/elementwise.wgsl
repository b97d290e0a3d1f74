// sizes: elements.

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let i = (p.first_group + group.x) * 64u + lane;
    if i < p.sizes[0].x {
        out[locate(0u, i)] = Out(value(i));
    }
}
