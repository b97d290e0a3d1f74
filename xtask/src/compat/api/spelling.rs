//! Types and signatures, much as Rust writes them. The names of parameters are left out.

use serde_json::Value;

use super::names::{Names, definition};
use super::{list, text, variant};

pub struct Speller<'a> {
    pub krate: &'a Value,
    pub names: &'a Names<'a>,
}

fn joined(parts: impl Iterator<Item = String>, between: &str) -> String {
    parts.collect::<Vec<_>>().join(between)
}

/// Nothing, if `inner` is nothing.
fn around(before: &str, inner: &str, after: &str) -> String {
    if inner.is_empty() { String::new() } else { format!("{before}{inner}{after}") }
}

impl Speller<'_> {
    pub fn path(&self, path: &Value) -> String {
        let arguments = match variant(&path["args"]) {
            ("parenthesized", call) => self.call(list(&call["inputs"]), &call["output"]),
            (_, angled) => {
                let bound = |one: &Value| format!("{} = {}", text(&one["name"]), self.ty(&one["binding"]));
                let all = list(&angled["args"])
                    .map(|one| self.ty(one))
                    .chain(list(&angled["constraints"]).map(bound));
                around("<", &joined(all, ", "), ">")
            }
        };
        self.names.name(&definition(self.krate, &path["id"])) + &arguments
    }

    fn call<'v>(&self, inputs: impl Iterator<Item = &'v Value>, output: &Value) -> String {
        format!(
            "({}){}",
            joined(inputs.map(|input| self.ty(input)), ", "),
            around(" -> ", &self.ty(output), "")
        )
    }

    pub fn bounds(&self, bounds: &Value) -> String {
        let mut all: Vec<String> = list(bounds).map(|bound| self.ty(bound)).collect();
        all.sort();
        all.join(" + ")
    }

    /// A type, a bound or a generic argument.
    pub fn ty(&self, ty: &Value) -> String {
        let (kind, inner) = variant(ty);
        let mutable = if inner["is_mutable"] == true { "mut " } else { "" };
        match kind {
            "resolved_path" => self.path(inner),
            "generic" | "primitive" | "lifetime" | "outlives" => text(inner).into(),
            "type" | "equality" => self.ty(inner),
            "const" | "constant" => text(&inner["expr"]).into(),
            "tuple" => format!("({})", joined(list(inner).map(|part| self.ty(part)), ", ")),
            "slice" => format!("[{}]", self.ty(inner)),
            "array" => format!("[{}; {}]", self.ty(&inner["type"]), text(&inner["len"])),
            "raw_pointer" => format!("*{mutable}{}", self.ty(&inner["type"])),
            "borrowed_ref" => {
                format!("&{}{mutable}{}", around("", text(&inner["lifetime"]), " "), self.ty(&inner["type"]))
            }
            "impl_trait" | "constraint" => format!("impl {}", self.bounds(inner)),
            "trait_bound" if inner["modifier"] == "maybe" => format!("?{}", self.path(&inner["trait"])),
            "trait_bound" => self.path(&inner["trait"]),
            "use" => format!("use<{}>", joined(list(inner).map(|one| text(variant(one).1).into()), ", ")),
            "dyn_trait" => {
                let traits = joined(list(&inner["traits"]).map(|one| self.path(&one["trait"])), " + ");
                format!("dyn {traits}{}", around(" + ", text(&inner["lifetime"]), ""))
            }
            "function_pointer" => self.function(inner),
            "qualified_path" => format!("{}::{}", self.ty(&inner["self_type"]), text(&inner["name"])),
            _ => kind.into(),
        }
    }

    pub fn generics(&self, generics: &Value) -> String {
        let parameter = |one: &Value| {
            let (_, facts) = variant(&one["kind"]);
            let (bounds, default) = (self.bounds(&facts["bounds"]), self.ty(&facts["default"]));
            // An `impl Trait` is spelled where it is used.
            (facts["is_synthetic"] != true).then(|| {
                format!("{}{}{}", text(&one["name"]), around(": ", &bounds, ""), around(" = ", &default, ""))
            })
        };
        let predicate = |one: &Value| {
            let (_, facts) = variant(one);
            format!("{}: {}", self.ty(&facts["type"]), self.bounds(&facts["bounds"]))
        };
        let all = list(&generics["params"])
            .filter_map(parameter)
            .chain(list(&generics["where_predicates"]).map(predicate));
        around("<", &joined(all, ", "), ">")
    }

    pub fn function(&self, function: &Value) -> String {
        let (header, signature) = (&function["header"], &function["sig"]);
        let mark = |key: &str, word| if header[key] == true { word } else { "" };
        let call = self.call(list(&signature["inputs"]).map(|input| &input[1]), &signature["output"]);
        let method = if signature["inputs"][0][0] == "self" { "method" } else { "fn" };
        let generics = self.generics(&function["generics"]);
        format!("{}{}{method}{generics}{call}", mark("is_async", "async "), mark("is_unsafe", "unsafe "))
    }
}
