// A workgroup of 8x8 invocations makes a 64x64 tile of a product. Each invocation keeps an 8x8 block
// of it in registers, and the operands pass through workgroup memory 16 terms at a time.

// Four 4x4 quarters, upper and lower, left and right. A matrix column holds a row of the block.
struct Block { ul: mat4x4f, ur: mat4x4f, ll: mat4x4f, lr: mat4x4f }

// For each of 16 terms, 64 values in 16 vectors.
var<workgroup> lefts: array<vec4f, 256>;
var<workgroup> rights: array<vec4f, 256>;

fn outer_product(rows: vec4f, columns: vec4f) -> mat4x4f {
    return mat4x4f(columns * rows.x, columns * rows.y, columns * rows.z, columns * rows.w);
}

fn add_term(sum: Block, upper: vec4f, lower: vec4f, left: vec4f, right: vec4f) -> Block {
    return Block(
        sum.ul + outer_product(upper, left), sum.ur + outer_product(upper, right),
        sum.ll + outer_product(lower, left), sum.lr + outer_product(lower, right),
    );
}

// 64 lines of a matrix: where it starts, its strides, the first line taken and the lines it has.
struct Panel { start: u32, line_stride: u32, term_stride: u32, first: u32, lines: u32 }

// The positions of the `quad`th four lines at a term. Lines past the edge repeat the last one: what
// is made of them is never stored.
fn positions(panel: Panel, quad: u32, term: u32) -> vec4u {
    let lines = min(panel.first + quad * 4u + vec4u(0u, 1u, 2u, 3u), vec4u(panel.lines - 1u));
    return panel.start + lines * panel.line_stride + term * panel.term_stride;
}

// This invocation's block of `a`'s lines times `b`'s, over the terms from `first` to `end`.
fn product(left: Panel, right: Panel, first: u32, end: u32, lane: u32) -> Block {
    var sum: Block;
    let row = lane / 8u * 2u;
    let column = lane % 8u * 2u;
    for (var start = first; start < end; start += 16u) {
        for (var slot = lane; slot < 256u; slot += 64u) {
            let term = min(start + slot / 16u, end - 1u);
            let i = positions(left, slot % 16u, term);
            let j = positions(right, slot % 16u, term);
            lefts[slot] = vec4f(f32(a[i.x]), f32(a[i.y]), f32(a[i.z]), f32(a[i.w]));
            rights[slot] = vec4f(f32(b[j.x]), f32(b[j.y]), f32(b[j.z]), f32(b[j.w]));
        }
        workgroupBarrier();
        let stop = min(16u, end - start) * 16u;
        for (var k = 0u; k < stop; k += 16u) {
            sum = add_term(sum, lefts[k + row], lefts[k + row + 1u], rights[k + column], rights[k + column + 1u]);
        }
        workgroupBarrier();
    }
    return sum;
}

// The place in `out` of a block. sizes: rows, columns.
struct Corner { start: u32, row: u32, column: u32 }

fn store_value(corner: Corner, row: u32, column: u32, value: f32, accumulate: bool) {
    if corner.row + row < p.sizes[0].x && corner.column + column < p.sizes[0].y {
        let at = corner.start + (corner.row + row) * down(0u) + (corner.column + column) * across(0u);
        var total = value;
        if accumulate { total += f32(out[at]); }
        out[at] = Out(total);
    }
}

fn store(corner: Corner, block: Block, accumulate: bool) {
    var quads = array(
        block.ul[0], block.ur[0], block.ul[1], block.ur[1], block.ul[2], block.ur[2], block.ul[3], block.ur[3],
        block.ll[0], block.lr[0], block.ll[1], block.lr[1], block.ll[2], block.lr[2], block.ll[3], block.lr[3],
    );
    for (var i = 0u; i < 16u; i++) {
        let quad = quads[i];
        store_value(corner, i / 2u, i % 2u * 4u, quad.x, accumulate);
        store_value(corner, i / 2u, i % 2u * 4u + 1u, quad.y, accumulate);
        store_value(corner, i / 2u, i % 2u * 4u + 2u, quad.z, accumulate);
        store_value(corner, i / 2u, i % 2u * 4u + 3u, quad.w, accumulate);
    }
}

// The batch, first row and first column of a workgroup's tile.
fn tile_of(group: u32) -> vec3u {
    let tiles = (p.sizes[0].xy + 63u) / 64u;
    return vec3u(group / (tiles.x * tiles.y), group / tiles.y % tiles.x * 64u, group % tiles.y * 64u);
}

fn corner_of(tile: vec3u, lane: u32) -> Corner {
    return Corner(locate(0u, tile.x), tile.y + lane / 8u * 8u, tile.z + lane % 8u * 8u);
}

fn scale_rows(block: Block, upper: vec4f, lower: vec4f) -> Block {
    return Block(scale_quarter(block.ul, upper), scale_quarter(block.ur, upper), scale_quarter(block.ll, lower), scale_quarter(block.lr, lower));
}

fn scale_quarter(m: mat4x4f, by: vec4f) -> mat4x4f {
    return mat4x4f(m[0] * by.x, m[1] * by.y, m[2] * by.z, m[3] * by.w);
}
