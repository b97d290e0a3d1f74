//! What the newest sweeps covered and found: each op by backend and dtype.

use std::collections::BTreeSet;

use faultline_program::DType;
use faultline_record::Covered;
use serde_json::{Value, json};

use super::day;
use crate::history::{History, Swept};
use crate::words::plain;

fn anchor(swept: &Swept<'_>, file: &str) -> String {
    format!("finding-{}", &faultline_program::digest(format!("{} {file}", swept.run.machine).as_bytes())[..8])
}

fn cell(swept: &Swept<'_>, op: &str, dtype: DType) -> Value {
    let mut own = Covered::default();
    swept
        .sweep
        .covered
        .iter()
        .filter(|cell| cell.op == op && cell.dtype == dtype)
        .for_each(|cell| own.add(cell));
    if own.checked == 0 {
        return json!({"class": "not-run", "words": "not run"});
    }
    let finding = swept.findings.iter().find(|finding| finding.op == op && finding.dtype == dtype);
    let (class, words) = match own.failed + own.unconfirmed {
        0 if finding.is_some() => ("reproduced", format!("fails; {} pass", own.checked)),
        0 => ("not-reproduced", own.checked.to_string()),
        failed if finding.is_some() => ("reproduced", format!("{failed} of {}", own.checked)),
        failed => ("inconclusive", format!("{failed}? of {}", own.checked)),
    };
    let title = format!(
        "{} checked, {} failed, {} unconfirmed, {} doubtful; {} refused",
        own.checked, own.failed, own.unconfirmed, own.doubtful, own.refused
    );
    json!({"class": class, "words": words, "title": title, "link": finding.map(|finding| anchor(swept, &finding.file))})
}

fn machine(sweeps: &[Swept<'_>]) -> Value {
    let ops: BTreeSet<&str> =
        sweeps.iter().flat_map(|swept| &swept.sweep.covered).map(|own| &*own.op).collect();
    let line = |op: &&str| {
        let cells = sweeps.iter().flat_map(|swept| DType::FLOATS.map(|dtype| cell(swept, op, dtype)));
        json!({"op": op, "cells": cells.collect::<Vec<_>>()})
    };
    let column = |swept: &Swept<'_>| {
        let Swept { run, sweep, .. } = swept;
        let versions = sweep.packages.iter().map(|(package, version)| format!("{package} {version}"));
        let stack: Vec<String> = sweep.device.iter().cloned().chain(versions).collect();
        json!({"backend": sweep.backend, "stack": plain(&stack.join(", ")), "day": day(run.started), "seed": run.seed.to_string(),
            "checked": sweep.total(|own| own.checked), "seconds": sweep.seconds.round(), "pairs": sweep.pairs_covered})
    };
    let findings = sweeps.iter().flat_map(|swept| {
        crate::formats::sweep::files(&swept.findings).map(|file| {
            json!({"anchor": anchor(swept, &file[0].file), "summary": plain(&file[0].summary), "severity": file[0].severity, "backend": file[0].backend, "detail": plain(&file[0].detail),
                "dtypes": file.iter().map(|own| own.dtype).collect::<Vec<_>>(), "news": file.iter().any(|own| own.news), "source": file[0].source})
        })
    });
    json!({"name": sweeps[0].run.machine, "columns": sweeps.iter().map(column).collect::<Vec<_>>(),
        "lines": ops.iter().map(line).collect::<Vec<_>>(), "findings": findings.collect::<Vec<_>>()})
}

pub fn context(history: &History) -> Value {
    let sweeps = history.sweeps();
    json!({"dtypes": DType::FLOATS, "machines": sweeps.chunk_by(|a, b| a.run.machine == b.run.machine).map(machine).collect::<Vec<_>>()})
}
