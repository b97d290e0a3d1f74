//! Every public item of every library, with its signature, from rustdoc's JSON.

mod items;
mod names;
mod spelling;
#[cfg(test)]
mod tests;

use serde_json::Value;

use super::facts::Facts;
use super::release::Release;
use super::{Subject, cargo, printed, read, root, target};
use crate::Outcome;

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// rustdoc writes an enum's value as its variant's name, or as an object with that one key.
fn variant(value: &Value) -> (&str, &Value) {
    let tagged = value.as_object().and_then(|object| object.iter().next());
    tagged.map_or((text(value), &Value::Null), |(name, inner)| (name, inner))
}

fn of_crates(crates: &[Value], released: &Facts) -> Facts {
    let (names, mut facts) = (names::Names::of(crates, released), Facts::default());
    for (path, export) in &names.exports {
        match (export.item, names.name(&export.definition)) {
            (Some((krate, item)), name) if name == *path => {
                items::describe(&mut facts, path, item, &spelling::Speller { krate, names: &names });
            }
            (_, name) => facts.add(path, format!("is {name}")),
        }
    }
    facts
}

pub fn gather(subject: &Subject, _: &Release, released: &Facts) -> Outcome<Facts> {
    let parse = |text: String| serde_json::from_str::<Value>(&text).map_err(|cause| cause.to_string());
    // The examples turn on the features that the tests do, so that clippy has checked every dependency.
    let mut document = cargo(&subject.workspace, &["doc", "--workspace", "--no-deps", "--lib", "--examples"]);
    printed(document.env("RUSTDOC", root().join(".ci/rustdoc-json")))?;
    let packages =
        parse(printed(&mut cargo(&subject.workspace, &["metadata", "--no-deps", "--format-version=1"]))?)?;
    let targets = list(&packages["packages"]).flat_map(|package| list(&package["targets"]));
    let crates = targets
        .filter(|one| one["kind"][0] == "lib")
        .map(|library| parse(read(&target().join(format!("doc/{}.json", text(&library["name"]))))?));
    let mut facts = of_crates(&crates.collect::<Outcome<Vec<_>>>()?, released);
    for package in list(&packages["packages"]) {
        for feature in package["features"].as_object().into_iter().flat_map(|all| all.keys()) {
            facts.add(text(&package["name"]), format!("has the feature {feature}"));
        }
    }
    Ok(facts)
}
