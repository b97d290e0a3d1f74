//! Where each thing is on the site. People link to these, so none may change.

use faultline_program::digest;

use crate::Row;

/// A name that is safe as a file's and in a link, and is no other name's.
pub fn slug(name: &str) -> String {
    let plain: String =
        name.chars().filter(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-').take(60).collect();
    if plain == name { plain } else { format!("{plain}-{}", short(name)) }
}

pub fn short(text: &str) -> String {
    digest(text.as_bytes())[..8].into()
}

pub fn scenario(name: &str) -> String {
    format!("scenario-{}.html", slug(name))
}

pub fn badge(scenario: &str) -> String {
    format!("badges/scenario-{}.svg", slug(scenario))
}

pub fn script(scenario: &str, extension: &str) -> String {
    format!("scripts/{}-repro.{}", slug(scenario), slug(extension))
}

pub fn machine(name: &str) -> String {
    format!("machine-{}.html", slug(name))
}

pub fn device(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!("device-{:.60}-{}.html", Vec::from_iter(words).join("-"), short(name))
}

pub fn anchor(row: &Row) -> String {
    format!("cell-{}", short(&format!("{:?}", row.order())))
}

pub fn result(row: &Row) -> String {
    format!("{}#{}", scenario(&row.cell.scenario), anchor(row))
}

/// Its anchor on the page of sweeps.
pub fn finding(machine: &str, file: &str) -> String {
    format!("finding-{}", short(&format!("{machine} {file}")))
}
