//! The pictures that a case left beside its results, as part of the page.

use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use faultline_record::{Attachment, Case, Problem, Role, plain_file};
use serde_json::{Value, json};

use super::Site;
use crate::Row;

const LARGEST: u64 = 2 << 20;

/// Results come from other machines, so only a PNG under their own folder is read.
fn read(folder: &Path, attachment: &Attachment) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(plain_file(folder, attachment.file.as_ref())?)?
        .take(LARGEST + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST {
        return Err(io::Error::other(format!("it is past a picture's limit of {} MiB", LARGEST >> 20)));
    }
    if bytes.starts_with(b"\x89PNG") { Ok(bytes) } else { Err(io::Error::other("it is not a PNG")) }
}

/// The cases whose pictures are shown, each with the folder of its results file.
fn shown<'a>(site: &Site<'a>, row: &'a Row) -> impl Iterator<Item = (&'a Path, &'a Case)> + use<'a> {
    let runs =
        if row.cases.iter().all(|case| case.attachments.is_empty()) { &[] } else { &site.history.runs[..] };
    let recorded = runs.iter().rfind(|run| (&run.id, &run.machine) == (&row.run.id, &row.run.machine));
    let folder = recorded.and_then(|run| run.file.parent());
    let cases = row.cases.iter().filter(|case| case.role == Role::Trigger || case.outcome.failed());
    cases.filter_map(move |case| Some((folder?, case)))
}

pub fn of<'a>(site: &Site<'a>, row: &'a Row) -> Vec<Value> {
    let set = |(folder, case): (&Path, &Case)| {
        let inline = |own: &Attachment| {
            Some(json!({"name": own.name, "data": BASE64_STANDARD.encode(read(folder, own).ok()?)}))
        };
        let pictures: Vec<Value> = case.attachments.iter().filter_map(inline).collect();
        let saved =
            case.attachments.iter().find(|attachment| attachment.name == "case").map(|saved| &saved.file);
        let title = format!(
            "{}/{} ({})",
            case.claim,
            case.case,
            super::wording::outcome(case.outcome).to_lowercase()
        );
        (!pictures.is_empty() || saved.is_some())
            .then(|| json!({"title": title, "pictures": pictures, "saved": saved}))
    };
    shown(site, row).filter_map(set).collect()
}

impl Site<'_> {
    /// The pictures that the pages leave out.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (folder, case) in self.matrix.rows.iter().flat_map(|row| shown(self, row)) {
            let problem = |own: &Attachment| {
                Some(Problem::of_reading(&folder.join(&own.file), &read(folder, own).err()?))
            };
            // A script may attach any file, and only one that is named as a picture is missed.
            let pictures = case.attachments.iter().filter(|own| own.file.to_lowercase().ends_with(".png"));
            problems.extend(pictures.filter_map(problem));
        }
        problems
    }
}
