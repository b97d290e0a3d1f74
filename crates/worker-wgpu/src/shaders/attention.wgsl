// Fused attention with an online softmax: `a` is the queries, `b` the keys, `c` the values. A
// workgroup makes a 64x64 tile of the output from 64 keys at a time, and no score leaves it.
// sizes: queries, value width, first key, end of keys; all keys, head width. scalars: the scale.

// For each of 64 keys, the weights of 64 queries.
var<workgroup> weights: array<vec4f, 1024>;
// Two vectors, for its eight queries, from each invocation.
var<workgroup> exchange: array<vec4f, 128>;

// For an invocation's eight queries: the output so far, the largest score, and the sum of its own
// keys' weights. `d` keeps it between dispatches, 80 values for each invocation.
struct State { sum: Block, largest: mat2x4f, total: mat2x4f }

fn load_vector(at: u32) -> vec4f { return vec4f(d[at], d[at + 1u], d[at + 2u], d[at + 3u]); }
fn load_pair(at: u32) -> mat2x4f { return mat2x4f(load_vector(at), load_vector(at + 4u)); }
fn load_quarter(at: u32) -> mat4x4f {
    return mat4x4f(load_vector(at), load_vector(at + 4u), load_vector(at + 8u), load_vector(at + 12u));
}

fn save(at: u32, s: State) {
    var vectors = array(
        s.sum.ul[0], s.sum.ul[1], s.sum.ul[2], s.sum.ul[3], s.sum.ur[0], s.sum.ur[1], s.sum.ur[2], s.sum.ur[3],
        s.sum.ll[0], s.sum.ll[1], s.sum.ll[2], s.sum.ll[3], s.sum.lr[0], s.sum.lr[1], s.sum.lr[2], s.sum.lr[3],
        s.largest[0], s.largest[1], s.total[0], s.total[1],
    );
    for (var i = 0u; i < 80u; i++) { d[at + i] = vectors[i / 4u][i % 4u]; }
}

// The largest, or the sum, over the eight invocations that share these queries.
fn gather(lane: u32, own: mat2x4f, largest: bool) -> mat2x4f {
    exchange[lane * 2u] = own[0];
    exchange[lane * 2u + 1u] = own[1];
    workgroupBarrier();
    let first = lane / 8u * 16u;
    var upper = exchange[first];
    var lower = exchange[first + 1u];
    for (var i = first + 2u; i < first + 16u; i += 2u) {
        upper = select(upper + exchange[i], max(upper, exchange[i]), largest);
        lower = select(lower + exchange[i + 1u], max(lower, exchange[i + 1u]), largest);
    }
    return mat2x4f(upper, lower);
}

// From here on a matrix column holds one key's scores for four queries. Keys past the end repeat
// the last one, so they cannot change a maximum.
fn largest_of(m: mat4x4f, n: mat4x4f) -> vec4f {
    return max(max(max(m[0], m[1]), max(m[2], m[3])), max(max(n[0], n[1]), max(n[2], n[3])));
}

fn share_key(scores: vec4f, largest: vec4f, key: u32, quad: u32, keys: u32) -> vec4f {
    let weight = select(vec4f(), exp((scores - largest) * p.scalars.x), key < keys);
    weights[key * 16u + quad] = weight;
    return weight;
}

// Puts four keys' weights into workgroup memory, and returns their sum.
fn share(m: mat4x4f, largest: vec4f, key: u32, quad: u32, keys: u32) -> vec4f {
    return share_key(m[0], largest, key, quad, keys) + share_key(m[1], largest, key + 1u, quad, keys)
        + share_key(m[2], largest, key + 2u, quad, keys) + share_key(m[3], largest, key + 3u, quad, keys);
}

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let size = p.sizes[0];
    let tile = tile_of(p.first_group + group.x);
    let queries = Panel(locate(1u, tile.x), down(1u), across(1u), tile.y, size.x);
    let keys_start = locate(2u, tile.x);
    let values = Panel(locate(3u, tile.x), across(3u), down(3u), tile.z, size.y);
    let row = lane / 8u * 2u;
    let column = lane % 8u * 2u;

    let kept = ((p.first_group + group.x) * 64u + lane) * 80u;
    var s = State(Block(), mat2x4f(vec4f(LOWEST), vec4f(LOWEST)), mat2x4f());
    if size.z > 0u {
        let sum = Block(load_quarter(kept), load_quarter(kept + 16u), load_quarter(kept + 32u), load_quarter(kept + 48u));
        s = State(sum, load_pair(kept + 64u), load_pair(kept + 72u));
    }

    for (var first = size.z; first < size.w; first += 64u) {
        let count = min(64u, size.w - first);
        let by_query = product(queries, Panel(keys_start, down(2u), across(2u), first, size.w), 0u, p.sizes[1].y, lane);
        let scores = Block(transpose(by_query.ul), transpose(by_query.ur), transpose(by_query.ll), transpose(by_query.lr));
        let own = mat2x4f(max(s.largest[0], largest_of(scores.ul, scores.ur)), max(s.largest[1], largest_of(scores.ll, scores.lr)));
        let largest = gather(lane, own, true);
        let upper = exp((s.largest[0] - largest[0]) * p.scalars.x);
        let lower = exp((s.largest[1] - largest[1]) * p.scalars.x);
        let key = column * 4u;
        s.total = mat2x4f(
            s.total[0] * upper + share(scores.ul, largest[0], key, row, count) + share(scores.ur, largest[0], key + 4u, row, count),
            s.total[1] * lower + share(scores.ll, largest[1], key, row + 1u, count) + share(scores.lr, largest[1], key + 4u, row + 1u, count),
        );
        s.largest = largest;
        s.sum = scale_rows(s.sum, upper, lower);

        for (var start = 0u; start < count; start += 16u) {
            for (var slot = lane; slot < 256u; slot += 64u) {
                let j = positions(values, slot % 16u, min(first + start + slot / 16u, size.w - 1u));
                rights[slot] = vec4f(f32(c[j.x]), f32(c[j.y]), f32(c[j.z]), f32(c[j.w]));
            }
            workgroupBarrier();
            let stop = min(16u, count - start) * 16u;
            for (var k = 0u; k < stop; k += 16u) {
                let at = start * 16u + k + row;
                s.sum = add_term(s.sum, weights[at], weights[at + 1u], rights[k + column], rights[k + column + 1u]);
            }
            workgroupBarrier();
        }
    }

    if size.w < p.sizes[1].x {
        save(kept, s);
        return;
    }
    let total = gather(lane, s.total, false);
    store(corner_of(tile, lane), scale_rows(s.sum, 1.0 / total[0], 1.0 / total[1]), false);
}
