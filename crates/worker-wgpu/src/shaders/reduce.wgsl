// One workgroup for each row of `a`. sizes: the row's width.

var<workgroup> partial: array<f32, 64>;
var<workgroup> eighths: array<f32, 8>;

fn join(x: f32, y: f32, largest: bool) -> f32 {
    return select(x + y, max(x, y), largest);
}

// The sum, or the largest, of every invocation's `value`.
fn reduce(lane: u32, value: f32, largest: bool) -> f32 {
    partial[lane] = value;
    workgroupBarrier();
    if lane < 8u {
        var part = partial[lane];
        for (var i = 1u; i < 8u; i++) { part = join(part, partial[i * 8u + lane], largest); }
        eighths[lane] = part;
    }
    workgroupBarrier();
    var whole = eighths[0];
    for (var i = 1u; i < 8u; i++) { whole = join(whole, eighths[i], largest); }
    return whole;
}

fn element(row: u32, j: u32) -> f32 {
    return f32(a[row + j * across(1u)]);
}

fn row_sum(row: u32, lane: u32) -> f32 {
    var total = 0.0;
    for (var j = lane; j < p.sizes[0].x; j += 64u) { total += element(row, j); }
    return reduce(lane, total, false);
}
