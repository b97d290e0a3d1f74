//! Exports each corpus bug that was measured, and runs the file on its bad release and its good one.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::Outcome;
use crate::build::{self, cargo, succeeds};

/// `NAME==VERSION`s as faultline's flags.
fn with(pins: &Value) -> Vec<String> {
    pins.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .map(|pin| format!("--with={pin}"))
        .collect()
}

/// faultline only provides the environment here: the file is a plain script, with no header or helper.
fn python_fails(faultline: &Path, file: &Path, pins: &[String]) -> Outcome<bool> {
    let mut command = Command::new(faultline);
    command
        .arg("run")
        .arg(file)
        .args(pins)
        .args(["--backend=torch:cpu", "--format=json", "--results"])
        .arg(file.with_extension("results"));
    let output = command.output().map_err(|cause| cause.to_string())?;
    let last: Value = String::from_utf8_lossy(&output.stdout)
        .lines()
        .last()
        .and_then(|line| serde_json::from_str(line).ok())
        .unwrap_or_default();
    match last["verdict"].as_str() {
        Some("reproduced") => Ok(true),
        Some("not-reproduced") => Ok(false),
        _ => Err(format!("{} could not be judged: {}", file.display(), last["reason"])),
    }
}

/// Builds the file as an example of the candle worker, so that the candle that is built already serves.
fn rust_fails(file: &Path, built: &[&str], faultline: &Path) -> Outcome<bool> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/worker-candle/examples");
    fs::create_dir_all(&examples)
        .and_then(|()| fs::copy(file, examples.join("exported.rs")))
        .map_err(|cause| cause.to_string())?;
    let compiled = succeeds(cargo(&["build", "--quiet", "--example", "exported"]).args(built));
    _ = fs::remove_file(examples.join("exported.rs")).and_then(|()| fs::remove_dir(&examples));
    let output = Command::new(faultline.with_file_name("examples").join("exported"))
        .output()
        .ok()
        .filter(|_| compiled)
        .ok_or(format!("{} does not build", file.display()))?;
    Ok(String::from_utf8_lossy(&output.stdout).lines().last() == Some("reproduced")
        && !output.status.success())
}

/// With no `names`, all of them.
pub fn check(names: &[std::ffi::OsString]) -> Outcome {
    let (built, faultline) = (build::workspace()?, build::faultline()?);
    let (out, mut wrong) = (faultline.with_file_name("exported"), 0);
    let listed = Command::new(&faultline)
        .args(["list", "--format=json"])
        .args(names)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|cause| cause.to_string())?;
    let scenarios: Vec<Value> = String::from_utf8_lossy(&listed.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .filter(|scenario: &Value| scenario["seen"].is_object())
        .collect();
    _ = fs::remove_dir_all(&out);
    for scenario in &scenarios {
        let (name, bad, good) = (
            scenario["scenario"].as_str().unwrap_or_default(),
            with(&scenario["seen"]["bad"]),
            with(&scenario["seen"]["good"]),
        );
        let exported = Command::new(&faultline)
            .args(["export", name, "--out"])
            .arg(&out)
            .args(&bad)
            .output()
            .map_err(|cause| cause.to_string())?;
        let [python, rust] = ["py", "rs"].map(|extension| out.join(format!("{name}-repro.{extension}")));
        let report = fs::read_to_string(out.join(format!("{name}-report.md"))).unwrap_or_default();
        let (right, words) = match () {
            () if !exported.status.success() || !report.contains("this is **reproduced**") => {
                (false, "does not reproduce, or its script disagrees")
            }
            () if rust.exists() => {
                (rust_fails(&rust, &built, &faultline)?, "should fail on the linked candle")
            }
            () if !python.exists() => (true, "reproduces; wgpu has no standalone form"),
            () if good.is_empty() => {
                (python_fails(&faultline, &python, &bad)?, "should fail on its bad release; there is no fix")
            }
            () => (
                python_fails(&faultline, &python, &bad)? && !python_fails(&faultline, &python, &good)?,
                "should fail on its bad release and pass on its good one",
            ),
        };
        println!("{} {name}: {words}", if right { "ok   " } else { "WRONG" });
        wrong += usize::from(!right);
    }
    if wrong == 0 && !scenarios.is_empty() {
        Ok(())
    } else {
        Err(format!("{wrong} of {} exports are wrong; they are in {}", scenarios.len(), out.display()))
    }
}
