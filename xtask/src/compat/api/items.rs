//! What a user's code may rely on in one item.

use serde_json::Value;

use super::names::item;
use super::spelling::Speller;
use super::{Facts, list, text, variant};

/// rustdoc lists these too, and no stable program can name them.
const UNSTABLE: [&str; 3] = ["Freeze", "StructuralPartialEq", "UnsafeUnpin"];

pub fn describe(facts: &mut Facts, path: &str, own: &Value, speller: &Speller) {
    let (kind, inner) = variant(&own["inner"]);
    let members = |ids: &Value| list(ids).map(|id| item(speller.krate, id)).collect::<Vec<_>>();
    let names = |members: &[&Value]| {
        let mut names: Vec<&str> = members.iter().map(|member| text(&member["name"])).collect();
        names.sort_unstable();
        names.join(", ")
    };
    let exhaustive = !own["attrs"].to_string().contains("non_exhaustive");
    let generics = speller.generics(&inner["generics"]);
    let mut parts = Vec::new();
    match kind {
        "function" => {
            facts.add(path, speller.function(inner));
            if inner["header"]["is_const"] == true {
                facts.add(path, "const");
            }
        }
        "struct_field" => facts.add(path, format!("field: {}", speller.ty(inner))),
        "struct" | "variant" => {
            let (shape, fields) = variant(&inner["kind"]);
            facts.add(path, format!("{kind}{generics}"));
            parts = members(fields.get("fields").unwrap_or(fields));
            // A tuple's private field is null.
            if exhaustive && fields["has_stripped_fields"] != true && parts.iter().all(|part| !part.is_null())
            {
                facts.add(path, format!("is built, as {shape}, of [{}]", names(&parts)));
            }
        }
        "enum" => {
            facts.add(path, format!("enum{generics}"));
            parts = members(&inner["variants"]);
            if exhaustive {
                facts.add(path, format!("is matched by [{}]", names(&parts)));
            }
        }
        "trait" => {
            facts.add(path, format!("trait{generics}: [{}]", speller.bounds(&inner["bounds"])));
            if inner["is_dyn_compatible"] == true {
                facts.add(path, "can be dyn");
            }
            parts = members(&inner["items"]);
            let is_required = |member: &&&Value| match variant(&member["inner"]) {
                ("function", function) => function["has_body"] == false,
                ("assoc_const", constant) => constant["value"].is_null(),
                (_, other) => other["type"].is_null(),
            };
            facts.needs(path, parts.iter().filter(is_required).map(|member| text(&member["name"])));
        }
        _ => {
            let (ty, bounds) = (speller.ty(&inner["type"]), speller.bounds(&inner["bounds"]));
            facts.add(path, format!("{kind}{generics} {ty}{bounds}").trim_end());
        }
    }
    for block in members(inner.get("impls").unwrap_or(&inner["implementations"])) {
        let block = &block["inner"]["impl"];
        if block["trait"].is_null() {
            parts.extend(members(&block["items"]));
        } else if block["blanket_impl"].is_null() && block["is_negative"] == false {
            implementation(facts, path, block, speller);
        }
    }
    for part in parts.into_iter().filter(|part| !part.is_null()) {
        describe(facts, &format!("{path}::{}", text(&part["name"])), part, speller);
    }
}

fn implementation(facts: &mut Facts, path: &str, block: &Value, speller: &Speller) {
    let (name, target) = (speller.path(&block["trait"]), speller.ty(&block["for"]));
    if UNSTABLE.contains(&name.as_str()) {
        return;
    }
    let target = if target == path { String::new() } else { format!(" for {target}") };
    let mut fact = format!("impl{} {name}{target}", speller.generics(&block["generics"]));
    for member in list(&block["items"]).map(|id| item(speller.krate, id)) {
        if let ("assoc_type", assigned) = variant(&member["inner"]) {
            fact += &format!(", {} = {}", text(&member["name"]), speller.ty(&assigned["type"]));
        }
    }
    facts.add(path, fact);
}
