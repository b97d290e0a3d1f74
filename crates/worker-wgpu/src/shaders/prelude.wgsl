// Shared by every kernel. Tensors are known by slot: 0 is `out`, 1 to 4 are `a` to `d`.

struct Slot {
    strides: array<vec4u, 2>,
    // The offset, then the strides of the last two dimensions.
    matrix: vec4u,
}

struct Params {
    // A long launch is dispatched in pieces.
    first_group: u32,
    rank: u32,
    scalars: vec2f,
    sizes: array<vec4u, 2>,
    outer: array<vec4u, 2>,
    slots: array<Slot, 5>,
}

@group(0) @binding(0) var<uniform> p: Params;

fn offset(slot: u32) -> u32 { return p.slots[slot].matrix.x; }
fn down(slot: u32) -> u32 { return p.slots[slot].matrix.y; }
fn across(slot: u32) -> u32 { return p.slots[slot].matrix.z; }

// Where the `index`th element, row or matrix of the outer shape starts.
fn locate(slot: u32, index: u32) -> u32 {
    var rest = index;
    var at = offset(slot);
    for (var dim = p.rank; dim > 1u; dim--) {
        let size = p.outer[(dim - 1u) / 4u][(dim - 1u) % 4u];
        at += rest % size * p.slots[slot].strides[(dim - 1u) / 4u][(dim - 1u) % 4u];
        rest /= size;
    }
    return at + rest * p.slots[slot].strides[0].x;
}

// Below any score, yet finite: WGSL may assume that there are no infinities.
const LOWEST = -3.0e38;
