// The one kernel whose loop is not split, to show whether a driver cuts it short.

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) group: vec3u) {
    let index = p.first_group + group.x;
    let row = locate(1u, index);
    let at = locate(0u, index);
    var total = 0.0;
    for (var j = 0u; j < p.sizes[0].x; j++) { total += f32(a[row + j * across(1u)]); }
    out[at] = Out(total);
}
