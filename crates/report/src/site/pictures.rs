//! The pictures that a case left beside its results, as part of the page.

use std::io::Read;
use std::path::{Component, Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use faultline_record::{Attachment, Case};
use serde_json::{Value, json};

const LARGEST: u64 = 2 << 20;

/// Results come from other machines, so only a PNG under their own folder is read.
fn inline(folder: &Path, attachment: &Attachment) -> Option<Value> {
    let file = Path::new(&attachment.file);
    let path =
        file.components().all(|part| matches!(part, Component::Normal(_))).then(|| folder.join(file))?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(LARGEST).read_to_end(&mut bytes).ok()?;
    (bytes.starts_with(b"\x89PNG") && (bytes.len() as u64) < LARGEST)
        .then(|| json!({"name": attachment.name, "data": BASE64_STANDARD.encode(bytes)}))
}

/// `folder` holds the case's results file.
pub fn of(folder: &Path, case: &Case) -> Option<Value> {
    let pictures: Vec<Value> =
        case.attachments.iter().filter_map(|attachment| inline(folder, attachment)).collect();
    let saved = case.attachments.iter().find(|attachment| attachment.name == "case").map(|saved| &saved.file);
    let title = format!("{}/{} ({})", case.claim, case.case, case.outcome);
    (!pictures.is_empty() || saved.is_some())
        .then(|| json!({"title": title, "pictures": pictures, "saved": saved}))
}
