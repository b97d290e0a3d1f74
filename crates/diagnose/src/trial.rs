//! A call as a case file, and its run in a new process.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use faultline_program::Step;
use faultline_record::{Case, Line, Outcome};
use faultline_runner::{RunError, Runner, Selection, Target};
use serde_json::json;

use crate::call::Call;

/// Writes `NAME.toml`, and `NAME.safetensors` if it needs one. The first of `cases` is the trigger, and the rest are controls.
pub fn write(
    folder: &Path,
    name: &str,
    head: &str,
    cases: &[(&str, &Call)],
    is_timed: bool,
) -> std::io::Result<Vec<PathBuf>> {
    let (file, dtype) = (PathBuf::from(format!("{name}.safetensors")), cases[0].1.dtype());
    let (mut text, mut tensors) = (format!("{head}dtypes = [\"{dtype}\"]\n"), BTreeMap::new());
    for (at, (title, call)) in cases.iter().enumerate() {
        let program = call.program(&file, is_timed);
        for step in &program.steps {
            if let Step::Input(input) = step
                && let Some(given) = input.given.as_ref().filter(|given| given.file.is_some())
            {
                tensors.insert(input.name.clone(), given.tensor.clone());
            }
        }
        text += &if at == 0 {
            "\n[trigger]\n".into()
        } else {
            format!("\n[[control]]\nname = {}\n", json!(title))
        };
        text +=
            &call.compiler.as_ref().map(|name| format!("compile = {}\n", json!(name))).unwrap_or_default();
        text += &format!("steps = {}\n", faultline_casefile::write_steps(&program, dtype));
    }
    let mut files = vec![folder.join(format!("{name}.toml"))];
    fs::write(&files[0], text)?;
    if !tensors.is_empty() {
        files.push(folder.join(file));
        faultline_protocol::tensors::save(&files[1], tensors.iter().map(|(name, tensor)| (name, &**tensor)))?;
    }
    Ok(files)
}

/// How the call ends on `target`. The inner error says why it is no case.
pub fn run(
    runner: &mut Runner,
    target: &Target,
    call: &Call,
    is_timed: bool,
) -> Result<Result<Case, String>, RunError> {
    let folder = runner.folder()?;
    let files = write(folder.path(), "trial", "", &[("", call)], is_timed).map_err(runner.scratch_error())?;
    let scenario = match faultline_casefile::load(&files[0]) {
        Ok(scenario) => scenario,
        Err(why) => {
            return Ok(Err(why
                .to_string()
                .rsplit_once(".toml")
                .map_or("", |(_, why)| why)
                .trim_matches([',', ':', ' '])
                .into()));
        }
    };
    let mut found = Err("it did not run".into());
    runner.cell(&Selection::from(scenario), target, Some(call.dtype()), &mut |line| {
        if let Line::Case(case) = line {
            found = Ok(*case);
        }
        Ok(())
    })?;
    Ok(found)
}

/// As a case file's `symptom` names it.
pub fn failure(case: &Case) -> Option<Outcome> {
    let is_fault = matches!(case.outcome, Outcome::Wrong | Outcome::NonFinite | Outcome::Crash);
    (is_fault && case.fallback.is_none()).then_some(case.outcome)
}
