//! The diagnosis of an ONNX file. The worker's `runtimes/models/search.py` does the search.

use std::fs;
use std::path::Path;
use std::time::Duration;

use faultline_record::{Backend, Blame, Diagnosis, Fault, Outcome};
use faultline_runner::{Ended, RunError, Runner, Target};
use serde::Deserialize;

type Files = Vec<(String, Vec<u8>)>;

/// What the worker knew when it ended.
#[derive(Default, Deserialize)]
struct Found {
    diagnosis: serde_json::Value,
    /// The nodes that the backend was running.
    running: Option<Fault>,
}

struct Searched {
    ended: Ended,
    diagnosis: Diagnosis,
    /// It said itself that it cannot tell.
    is_open: bool,
    /// The nodes in which the backend crashed.
    crash: Option<Fault>,
}

fn search(
    runner: &mut Runner,
    target: &Target,
    path: &Path,
    budget: Duration,
    skips_the_whole: bool,
) -> Result<Searched, RunError> {
    let source = format!(
        "from faultline_worker.runtimes.models.search import Search\nSearch(run, {}).run({}, bool({}))",
        serde_json::Value::from(path.to_string_lossy()),
        budget.as_secs_f64(),
        u8::from(skips_the_whole)
    );
    let ended = runner.run_python(target, source).map_err(|error| match error {
        RunError::Usage(why) => RunError::Usage(format!("{}: {why}", path.display())),
        error => error,
    })?;
    let read = fs::read(ended.folder.path().join("found.json")).ok();
    let found: Found = read.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    let crash = found.running.zip(ended.stopped.as_ref().filter(|own| own.0 == Outcome::Crash));
    let crash = crash.map(|(mut fault, (_, how))| {
        (fault.verdict, fault.detail) = (Blame::BackendFault, format!("It crashes: {how}"));
        fault
    });
    let is_open = found.diagnosis.get("verdict").is_some();
    Ok(Searched {
        diagnosis: serde_json::from_value(found.diagnosis).unwrap_or_default(),
        is_open,
        crash,
        ended,
    })
}

/// With the files for the folder `out`.
pub fn diagnose_model(
    runner: &mut Runner,
    backend: Backend,
    model: &Path,
    budget: Duration,
    out: &Path,
) -> Result<(Diagnosis, Files), RunError> {
    if !faultline_adapters::reads_onnx(backend) {
        return Err(RunError::Usage(format!(
            "{backend} does not read ONNX; name a backend of onnxruntime, openvino or iree"
        )));
    }
    let path = model.is_file().then(|| std::path::absolute(model).ok()).flatten();
    let path = path.ok_or_else(|| RunError::Usage(format!("there is no file {}", model.display())))?;
    let target = crate::checking::first_target(runner, backend).map_err(RunError::Stopped)?;
    let mut searched = search(runner, &target, &path, budget, false)?;
    if let Some(whole) = searched.crash.take() {
        searched = search(runner, &target, &path, budget, true)?;
        let mut node = searched.crash.take();
        node.iter_mut().for_each(|node| node.file = Some(String::new()));
        searched.diagnosis.faults.push(node.unwrap_or(whole));
    }
    let Searched { ended, mut diagnosis, is_open, .. } = searched;
    let stem = model.file_stem().unwrap_or_default().to_string_lossy();
    let small = |kind: &str| {
        Some((
            format!("{stem}-small.{kind}"),
            fs::read(ended.folder.path().join(format!("small.{kind}"))).ok()?,
        ))
    };
    let has_file = diagnosis.faults.iter().any(|fault| fault.file.is_some());
    let files: Files = ["onnx", "npz"].into_iter().filter(|_| has_file).filter_map(small).collect();
    let version =
        target.device.packages.iter().filter(|(name, _)| faultline_adapters::is_base(backend, name));
    let version = version.map(|(name, version)| format!(" with {name} {version}")).next().unwrap_or_default();
    diagnosis.name = format!("{stem}.onnx on {backend}{version}");
    for fault in &mut diagnosis.faults {
        (fault.backend, fault.source) = (Some(backend), Some(format!("{stem}.onnx")));
        fault.file =
            fault.file.as_ref().and(files.first()).map(|(name, _)| out.join(name).display().to_string());
    }
    diagnosis.notes.extend(
        ended.computed_in.map(|dtype| format!("The runtime computed it, or parts of it, in {dtype}.")),
    );
    diagnosis.notes.extend(
        ended
            .fallback
            .iter()
            .map(|why| format!("Some of it fell back to the CPU, which says nothing of the device: {why}.")),
    );
    let stopped = ended.stopped.filter(|_| diagnosis.faults.is_empty());
    diagnosis.verdict = match () {
        () if !diagnosis.faults.is_empty() => Blame::BackendFault,
        () if is_open || stopped.is_some() || diagnosis.checked == 0 => Blame::Inconclusive,
        () => Blame::Clean,
    };
    diagnosis.notes.extend(stopped.map(|(_, why)| format!("It did not run to its end: {why}")));
    Ok((diagnosis, files))
}
