//! Exports measured bugs, and runs each file on its bad release and its good one.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use crate::Outcome;
use crate::build::{self, cargo, succeeds};

fn output(command: &mut Command) -> Outcome<Output> {
    command.output().map_err(|cause| format!("cannot start {}: {cause}", command.get_program().display()))
}

fn json_lines(output: &Output) -> Vec<Value> {
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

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
    command.arg("run").arg(file).args(pins).args(["--backend=torch:cpu", "--format=json", "--results"]);
    let last = json_lines(&output(command.arg(file.with_extension("results")))?).pop().unwrap_or_default();
    match last["verdict"].as_str() {
        Some("reproduced") => Ok(true),
        Some("not-reproduced") => Ok(false),
        // Where a refusal is the fix, the script ends well before its checks.
        _ if last["reason"].as_str().is_some_and(|why| why.contains("reached none of its checks"))
            && fs::read_to_string(file).is_ok_and(|text| text.contains("unless_refused")) =>
        {
            Ok(false)
        }
        _ => Err(format!("{} could not be judged: {}", file.display(), last["reason"])),
    }
}

/// Builds the files as the modules of one example of the candle worker, so that the candle that is
/// built already serves, and is linked once.
fn rust_fail(files: &[PathBuf], built: &[&str], faultline: &Path) -> Outcome<Vec<bool>> {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/worker-candle/examples");
    let (mut modules, mut mains) = (String::new(), String::new());
    for (index, file) in files.iter().enumerate() {
        let source = fs::read_to_string(file).map_err(|cause| cause.to_string())?;
        modules += &format!("mod file{index} {{\n{}\n}}\n", source.replace("\nfn main()", "\npub fn main()"));
        mains += &format!("file{index}::main, ");
    }
    let main = format!("fn main() {{ [{mains}][std::env::args().count() - 1]() }}");
    let written =
        fs::create_dir_all(&examples).and_then(|()| fs::write(examples.join("exported.rs"), modules + &main));
    let compiled =
        written.is_ok() && succeeds(cargo(&["build", "--quiet", "--example", "exported"]).args(built));
    _ = fs::remove_file(examples.join("exported.rs")).and_then(|()| fs::remove_dir(&examples));
    let fails = |index: usize| {
        let ran = output(
            Command::new(faultline.with_file_name("examples").join("exported")).args(vec!["next"; index]),
        )?;
        let says_so =
            String::from_utf8_lossy(&ran.stdout).lines().any(|line| line.starts_with("reproduced: "));
        Ok(ran.status.code() == Some(1) && says_so)
    };
    if compiled {
        (0..files.len()).map(fails).collect()
    } else {
        Err("the exported Rust files do not build".into())
    }
}

/// Each subject as `export` takes it, with its scenario's description. A scenario with several
/// claims that were each measured is tried one claim at a time.
fn subjects(faultline: &Path, names: &[OsString]) -> Outcome<Vec<(OsString, Value)>> {
    let list = |names: &[OsString]| {
        output(Command::new(faultline).args(["list", "--format=json"]).args(names).stderr(Stdio::inherit()))
    };
    let (files, names): (Vec<OsString>, Vec<OsString>) =
        names.iter().cloned().partition(|name| Path::new(name).is_file());
    let mut all = Vec::new();
    for file in &files {
        all.extend(
            json_lines(&list(std::slice::from_ref(file))?)
                .into_iter()
                .map(|scenario| (file.clone(), scenario)),
        );
    }
    let listed = if names.is_empty() && !files.is_empty() { Vec::new() } else { json_lines(&list(&names)?) };
    for scenario in listed.into_iter().filter(|scenario| scenario["seen"].is_object()) {
        let name = scenario["scenario"].as_str().unwrap_or_default();
        let claims = scenario["claims"].as_array().into_iter().flatten().filter_map(Value::as_str);
        all.extend(claims.map(|claim| (format!("{name}/{claim}").into(), scenario.clone())));
    }
    Ok(all)
}

/// `names` are scenarios, or case files such as a sweep writes. With none, all that were measured.
pub fn check(names: &[OsString]) -> Outcome {
    let (built, faultline) = (build::workspace()?, build::faultline()?);
    let (root, subjects) = (faultline.with_file_name("exported"), subjects(&faultline, names)?);
    _ = fs::remove_dir_all(&root);
    let (mut wrong, mut for_candle) = (0, Vec::new());
    let mut tell = |subject: &OsString, right: bool, words: &str| {
        println!("{} {}: {words}", if right { "ok   " } else { "WRONG" }, subject.display());
        wrong += usize::from(!right);
    };
    for (index, (subject, scenario)) in subjects.iter().enumerate() {
        let (name, out) = (scenario["scenario"].as_str().unwrap_or_default(), root.join(index.to_string()));
        let (bad, good) = (with(&scenario["seen"]["bad"]), with(&scenario["seen"]["good"]));
        let exported =
            output(Command::new(&faultline).arg("export").arg(subject).arg("--out").arg(&out).args(&bad))?;
        let [python, rust] = ["py", "rs"].map(|extension| out.join(format!("{name}-repro.{extension}")));
        let report = fs::read_to_string(out.join(format!("{name}-report.md"))).unwrap_or_default();
        match () {
            () if !exported.status.success() || !report.contains("this is **reproduced**") => {
                tell(subject, false, "does not reproduce, or its script disagrees");
            }
            () if rust.exists() => for_candle.push((subject, rust)),
            () if !python.exists() => tell(subject, true, "reproduces; wgpu has no standalone form"),
            // `export` has run the script on this release.
            () if good.is_empty() => tell(subject, true, "should fail on its bad release; no fix is known"),
            () => tell(
                subject,
                !python_fails(&faultline, &python, &good)?,
                "should fail on its bad release and pass on its good one",
            ),
        }
    }
    let (candle_subjects, files): (Vec<_>, Vec<_>) = for_candle.into_iter().unzip();
    let failed = if files.is_empty() { Vec::new() } else { rust_fail(&files, &built, &faultline)? };
    candle_subjects
        .into_iter()
        .zip(failed)
        .for_each(|(subject, fails)| tell(subject, fails, "should fail on the linked candle"));
    if wrong == 0 && !subjects.is_empty() {
        Ok(())
    } else {
        Err(format!("{wrong} of {} exports are wrong; they are in {}", subjects.len(), root.display()))
    }
}
