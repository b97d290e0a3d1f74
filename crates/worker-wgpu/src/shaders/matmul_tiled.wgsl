// sizes: rows, columns, first term, end of terms. scalars: alpha.

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let size = p.sizes[0];
    let tile = tile_of(p.first_group + group.x);
    let left = Panel(locate(1u, tile.x), down(1u), across(1u), tile.y, size.x);
    let right = Panel(locate(2u, tile.x), across(2u), down(2u), tile.z, size.y);
    let sum = product(left, right, size.z, size.w, lane);
    store(corner_of(tile, lane), scale_rows(sum, vec4f(p.scalars.x), vec4f(p.scalars.x)), ACCUMULATE);
}
