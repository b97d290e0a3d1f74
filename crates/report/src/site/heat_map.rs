//! A wrong tensor's error, with its rows across and its heads down.

use faultline_record::Case;
use serde_json::{Value, json};

/// The class that colours an error, given as a multiple of the allowed one.
fn shade(ratio: Option<f32>) -> &'static str {
    match ratio {
        None => "nan",
        Some(..=1.0) => "right",
        Some(..=3.0) => "over",
        Some(..=30.0) => "far",
        Some(_) => "wild",
    }
}

pub fn draw(case: &Case) -> Option<Value> {
    let damage = case.damage.as_ref()?;
    let map = &damage.heat_map;
    let width = map.lines.first().map(Vec::len).filter(|&width| width > 0)?;
    let mut blocks = Vec::new();
    for (y, line) in map.lines.iter().enumerate() {
        let mut x = 0;
        for run in line.chunk_by(|a, b| shade(*a) == shade(*b)) {
            blocks.push(json!({"x": x, "y": y, "width": run.len(), "shade": shade(run[0])}));
            x += run.len();
        }
    }
    Some(json!({
        "title": format!("Where {}/{} is wrong", case.claim, case.case), "sentence": damage.to_string(), "blocks": blocks, "width": width, "height": map.lines.len(),
        "rows": width.saturating_mul(map.rows_per_bin), "matrices": map.lines.len().saturating_mul(map.heads_per_line),
    }))
}
