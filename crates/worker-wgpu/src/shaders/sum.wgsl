@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let index = p.first_group + group.x;
    let total = row_sum(locate(1u, index), lane);
    if lane == 0u {
        out[locate(0u, index)] = Out(total);
    }
}
