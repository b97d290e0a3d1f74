//! github-action-benchmark's custom format, which takes one file for each direction.

use serde_json::{Value, json};

use crate::Matrix;

fn render(matrix: &Matrix, entry: impl Fn(&faultline_record::Case) -> Option<Value>) -> String {
    let named = super::benchmarks(matrix).filter_map(|(name, case)| {
        let mut entry = entry(case)?;
        entry["name"] = name.into();
        entry["extra"] = case
            .packages
            .iter()
            .map(|(package, version)| format!("{package} {version}"))
            .collect::<Vec<_>>()
            .join(", ")
            .into();
        Some(entry)
    });
    format!("{:#}\n", named.collect::<Value>())
}

/// For `customBiggerIsBetter`. The range is half the distance between the samples' quartiles.
pub fn rates(matrix: &Matrix) -> String {
    render(matrix, |case| {
        let mut entry = json!({"unit": "it/s", "value": case.its_per_sec?});
        if let Some((lower, upper)) = super::spread(case).filter(|(lower, upper)| upper > lower) {
            entry["range"] = format!("± {}", faultline_record::rate((upper - lower) / 2.0)).into();
        }
        Some(entry)
    })
}

/// For `customSmallerIsBetter`.
pub fn peaks(matrix: &Matrix) -> String {
    render(matrix, |case| Some(json!({"unit": "bytes", "value": case.peak_bytes?})))
}
