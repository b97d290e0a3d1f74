//! What the release stored: its results, its case files, and the names of its scenarios and claims.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::facts::Facts;
use super::release::Release;
use super::{Subject, entries, output, printed, read, write};
use crate::Outcome;

/// So that no answer depends on today's date.
pub const FOR_EVER: [&str; 2] = ["--stale-after", "1000000"];

pub fn json_lines(text: &str) -> Outcome<Vec<Value>> {
    text.lines().map(|line| serde_json::from_str(line).map_err(|cause| format!("{cause}: {line}"))).collect()
}

fn files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let wanted =
        |path: &PathBuf| extensions.iter().any(|end| path.extension().is_some_and(|own| own == *end));
    entries(folder).into_iter().filter(wanted).collect()
}

/// Each results folder with its name: the committed one, and one for each frozen sample.
pub fn histories(release: &Release) -> Outcome<Vec<(String, PathBuf)>> {
    let mut all = vec![("results".to_owned(), release.files.join("results"))];
    for sample in files(&release.files.join("crates/record/tests"), &["jsonl"]) {
        let name = sample.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let folder = release.workspace.join(&name);
        write(&folder.join("sample/run.jsonl"), &read(&sample)?)?;
        all.push((name, folder));
    }
    Ok(all)
}

fn words(line: &Value, fields: &[&str]) -> String {
    fields.iter().filter_map(|field| line[field].as_str()).collect::<Vec<_>>().join(" ")
}

pub fn gather(subject: &Subject, release: &Release, _: &Facts) -> Outcome<Facts> {
    let folders = [
        "scenarios/corpus/cases",
        "scenarios/corpus/swept",
        "scenarios/get-backend/scripts",
        "crates/draft/src",
    ];
    let folders = folders.map(|folder| release.files.join(folder));
    // The corpus has a folder for each framework.
    let by_framework = entries(&folders[0]).into_iter().filter(|path| path.is_dir());
    let cases = by_framework.chain(folders).flat_map(|folder| files(&folder, &["toml", "py"]));
    let machines = entries(&release.files.join("results")).into_iter();
    let runs =
        machines.chain([release.files.join("crates/record/tests")]).flat_map(|one| files(&one, &["jsonl"]));
    let all: Vec<PathBuf> = cases.chain(runs).collect();
    let relative = all.iter().filter_map(|path| path.strip_prefix(&release.files).ok());
    let mut facts =
        Facts::parse(&printed(Command::new(&subject.opened).args(relative).current_dir(&release.files))?);

    let faultline = |args: [&str; 3]| {
        let mut command = Command::new(&subject.faultline);
        command.args(args).current_dir(&release.workspace);
        command
    };
    for (name, folder) in histories(release)? {
        let report =
            output(faultline(["report", "--format", "json"]).args(FOR_EVER).arg("--results").arg(folder))?;
        let said = String::from_utf8_lossy(&report.stderr).replace(['\n', '\t'], " ");
        facts.add(&name, format!("is reported with {}, and the warnings [{said}]", report.status));
        for line in json_lines(&String::from_utf8_lossy(&report.stdout))? {
            let cell = format!("{name}: {}", words(&line, &["scenario", "backend", "dtype"]));
            match line["kind"].as_str() {
                Some("verdict") => facts.add(&cell, words(&line, &["verdict"])),
                Some("case") => facts.add(&cell, words(&line, &["claim", "case", "outcome"])),
                _ => facts.add(&name, format!("has {}", words(&line, &["kind", "id", "name"]))),
            }
            for claim in line["claims"].as_array().into_iter().flatten() {
                facts.add(&cell, words(claim, &["claim", "verdict"]));
            }
        }
    }
    for line in json_lines(&printed(&mut faultline(["list", "--format", "json"]))?)? {
        for claim in line["claims"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            facts.add(&format!("scenario {}", words(&line, &["scenario"])), format!("has {claim}"));
        }
    }
    Ok(facts)
}
