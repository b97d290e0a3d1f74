@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = locate(1u, p.first_group + group.x);
    let to = locate(0u, p.first_group + group.x);
    let width = p.sizes[0].x;
    var largest = LOWEST;
    for (var j = lane; j < width; j += 64u) { largest = max(largest, element(row, j)); }
    largest = reduce(lane, largest, true);
    var total = 0.0;
    for (var j = lane; j < width; j += 64u) { total += exp(element(row, j) - largest); }
    total = reduce(lane, total, false);
    for (var j = lane; j < width; j += 64u) {
        out[to + j * across(0u)] = Out(exp(element(row, j) - largest) / total);
    }
}
