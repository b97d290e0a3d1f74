//! The Bencher Metric Format. The bounds are the samples' quartiles.

use serde_json::{Map, Value, json};

use crate::Matrix;

/// Version 0, in which a benchmark is its measures.
pub fn render(matrix: &Matrix) -> String {
    document(matrix, Value::from)
}

/// Version 1, in which a benchmark is a list of variants: <https://bencher.dev/v1/bmf.json>.
pub fn render_v1(matrix: &Matrix) -> String {
    document(matrix, |measures| json!([{"measures": measures}]))
}

fn document(matrix: &Matrix, benchmark: impl Fn(Map<String, Value>) -> Value) -> String {
    let mut all = Map::new();
    for (name, case) in super::benchmarks(matrix) {
        let throughput = case.its_per_sec.map(|value| match super::spread(case) {
            Some((lower, upper)) => {
                json!({"value": value, "lower_value": lower.min(value), "upper_value": upper.max(value)})
            }
            None => json!({"value": value}),
        });
        let measures =
            [("throughput", throughput), ("peak-memory", case.peak_bytes.map(|peak| json!({"value": peak})))];
        let measures: Map<_, _> =
            measures.into_iter().filter_map(|(measure, metric)| Some((measure.into(), metric?))).collect();
        all.extend((!measures.is_empty()).then(|| (name, benchmark(measures))));
    }
    format!("{:#}\n", Value::from(all))
}
