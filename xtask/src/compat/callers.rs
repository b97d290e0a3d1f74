//! The release's own program, scenarios, tests and benchmarks, type-checked against today's libraries.
//! They show what a list of signatures cannot, such as a type that can no longer be inferred.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use super::release::{Release, manifest};
use super::{at, cargo, output, root, write};
use crate::Outcome;

/// Turns a crate of the release into a caller of today's. `false` if nothing of it is left.
fn make_caller(folder: &Path) -> Outcome<bool> {
    let (mut manifest, source) = (manifest(folder)?, folder.join("src"));
    if source.join("lib.rs").exists() {
        let name = manifest["package"]["name"].as_str().unwrap_or_default().to_owned();
        manifest["package"]["name"] = format!("released-{name}").into();
        if folder.parent().is_some_and(|parent| parent.ends_with("crates")) {
            // Its tests and benchmarks get today's library in place of this one.
            fs::remove_dir_all(&source).map_err(at(&source))?;
            let inherited = Table::from_iter([("workspace".into(), true.into())]);
            let dependencies = manifest.entry("dependencies").or_insert(Table::new().into());
            dependencies.as_table_mut().map(|all| all.insert(name, Value::Table(inherited)));
        }
    }
    write(&folder.join("Cargo.toml"), &manifest.to_string())?;
    Ok(["src", "tests", "benches"].iter().any(|part| folder.join(part).exists()))
}

pub fn check(release: &Release) -> Outcome<String> {
    let mut callers = Vec::new();
    for folder in release.crates() {
        callers.extend(make_caller(&folder)?.then_some(folder));
    }
    release.gather_into_workspace(&callers, root())?;
    let args = ["check", "--workspace", "--all-targets", "--keep-going", "--message-format=short"];
    let checked = output(&mut cargo(&release.workspace, &args))?;
    if checked.status.success() {
        return Ok(format!(
            "the release's code in {} crates builds against today's libraries",
            callers.len()
        ));
    }
    let said = String::from_utf8_lossy(&checked.stderr);
    let is_progress =
        |line: &&str| ["Checking ", "Compiling "].iter().any(|word| line.trim().starts_with(word));
    Err(said.lines().filter(|line| !is_progress(line)).map(|line| format!("  {line}\n")).collect())
}
