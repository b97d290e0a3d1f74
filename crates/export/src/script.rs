//! A script case in one file: with the modules beside it, and a stand-in for faultline's own.

use std::path::Path;

use faultline_oracle::tolerance::{ENOUGH, LOOSE, MULTIPLE, OUTLIER, TILE, rounding};
use faultline_program::DType;
use faultline_scenario::{Measure, Script};
use faultline_worker_torch::spelling::{dtype, text};
use serde_json::{Value, json};

use crate::{Subject, python};

/// Each as its path from the script's folder, and its text.
fn modules(script: &Path) -> Result<Vec<(String, String)>, String> {
    let module = |file: std::path::PathBuf| {
        let parts = file.strip_prefix(script.parent().unwrap_or(script)).unwrap_or(&file).iter();
        let name = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let source =
            std::fs::read_to_string(&file).map_err(|cause| format!("cannot read {name}: {cause}"))?;
        Ok((name, source))
    };
    faultline_runner::imported_files(script).into_iter().map(module).collect()
}

/// For each dtype, its unit roundoff, the rounding that the judge allows, and its smallest normal number.
fn roundings() -> String {
    let entry = |&own: &DType| {
        let figures = (own.unit_roundoff(), rounding(own), own.normal_range().into_inner().0);
        format!("{}: {figures:?}", text(dtype(own)))
    };
    format!(
        "{{{}}}",
        DType::ALL.iter().filter(|own| !own.is_exact()).map(entry).collect::<Vec<_>>().join(", ")
    )
}

/// On a runtime other than torch, a script has no stand-in for faultline's module.
pub fn for_a_runtime(subject: &Subject<'_>, script: &Script) -> Result<String, String> {
    if script.source.contains("import faultline") || script.source.contains("from faultline") {
        return Err(format!(
            "on {}, a script that imports faultline has no standalone form",
            subject.backend
        ));
    }
    source(subject, script, ("", ""))
}

pub fn source(
    subject: &Subject<'_>,
    script: &Script,
    (import, device): (&str, &str),
) -> Result<String, String> {
    let (claim, modules) = (&subject.claims[0], script.path.as_deref().map_or(Ok(Vec::new()), modules)?);
    let mut in_header = false;
    let code = script.source.lines().filter(|line| {
        let was_in = in_header;
        in_header = line.trim_end().eq_ignore_ascii_case("# /// faultline")
            || (in_header && line.trim_end() != "# ///");
        !was_in && !in_header
    });
    let mut lines: Vec<&str> = code.collect();
    let all = lines
        .iter()
        .copied()
        .chain(modules.iter().map(|(_, source)| &**source))
        .collect::<Vec<_>>()
        .join("\n");
    let traces = all.contains("faultline.trace") || all.contains("faultline.rounded");
    if !script.modules.is_empty() || traces {
        return Err("a pipeline, or a script that traces its ops, has no standalone form; `faultline run` saves the wrong op as a file, so export that".into());
    }
    if claim.measure != Measure::Values {
        return Err(format!(
            "faultline itself measures the memory or time of `{}`, so that script has no standalone form",
            claim.name
        ));
    }
    // These have to stay first.
    let future: String = lines
        .extract_if(.., |line| line.starts_with("from __future__"))
        .flat_map(|line| [line, "\n"])
        .collect();
    let module = |(name, source): &(String, String)| json!({"name": text(name), "lines": source.lines().map(text).collect::<Vec<_>>()});
    let mut context = subject.endings(claim);
    let endings = context["endings"].as_str().unwrap_or_default().to_owned();
    context.as_object_mut().expect("an object").extend(
        [
            ("imports", Value::from(import)),
            ("device", device.into()),
            ("dtype", python::cell_dtype(subject).into()),
            ("seed", subject.seed_of(claim).into()),
            ("source", all.into()),
            ("modules", modules.iter().map(module).collect()),
            ("roundings", roundings().into()),
            ("multiple", MULTIPLE.into()),
            ("outlier", OUTLIER.into()),
            ("loose", LOOSE.into()),
            ("enough", ENOUGH.into()),
            ("tile", TILE.into()),
        ]
        .map(|(name, value)| (name.to_owned(), value)),
    );
    Ok(format!(
        "{}\n{future}{endings}{}\n{}{}\n",
        subject.heading("#"),
        python::settings(&claim.trigger),
        crate::template(include_str!("templates/helper.py.j2"), context),
        lines.join("\n").trim_start_matches('\n')
    ))
}
