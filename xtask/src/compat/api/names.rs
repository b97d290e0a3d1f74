//! The paths by which a user can name each item. Where it is defined is free to change.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{Facts, list, text, variant};

/// An item's kind, and its path through private modules too. It is the same in every crate's JSON.
pub type Definition = (String, Vec<String>);

pub struct Export<'a> {
    pub definition: Definition,
    /// The JSON of its crate, and its own, if it is of this workspace.
    pub item: Option<(&'a Value, &'a Value)>,
}

pub struct Names<'a> {
    pub exports: BTreeMap<String, Export<'a>>,
    defined: HashMap<Definition, (&'a Value, &'a Value)>,
    chosen: HashMap<Definition, String>,
}

pub fn item<'a>(krate: &'a Value, id: &Value) -> &'a Value {
    &krate["index"][id.to_string()]
}

pub fn definition(krate: &Value, id: &Value) -> Definition {
    summary(&krate["paths"][id.to_string()])
}

fn summary(entry: &Value) -> Definition {
    (text(&entry["kind"]).into(), list(&entry["path"]).map(|part| text(part).into()).collect())
}

impl<'a> Names<'a> {
    pub fn of(crates: &'a [Value], released: &Facts) -> Self {
        let mut names = Self { exports: BTreeMap::new(), defined: HashMap::new(), chosen: HashMap::new() };
        for krate in crates {
            let own =
                krate["paths"].as_object().into_iter().flatten().filter(|(_, entry)| entry["crate_id"] == 0);
            names.defined.extend(own.map(|(id, entry)| (summary(entry), (krate, &krate["index"][id]))));
        }
        for krate in crates {
            let top = item(krate, &krate["root"]);
            names.walk(krate, top, text(&top["name"]), released);
        }
        // Of an item's several paths, one that the release had, and of those one in its own crate.
        let old: HashSet<&str> = released.things().collect();
        let is_alias =
            |path: &str| released.about(path).any(|fact| fact.starts_with("is ") && fact.contains("::"));
        let mut paths: Vec<(&String, &Export)> =
            names.exports.iter().filter(|(_, one)| one.item.is_some()).collect();
        paths.sort_by_key(|(path, export)| {
            let at_home = path.split("::").next() == export.definition.1.first().map(String::as_str);
            (old.contains(path.as_str()), !is_alias(path), at_home)
        });
        names.chosen =
            paths.into_iter().map(|(path, export)| (export.definition.clone(), path.clone())).collect();
        names
    }

    fn walk(&mut self, krate: &'a Value, module: &'a Value, path: &str, released: &Facts) {
        for id in list(&module["inner"]["module"]["items"]) {
            let member = item(krate, id);
            let (name, id, is_glob) = match variant(&member["inner"]) {
                ("use", import) => (text(&import["name"]), &import["id"], import["is_glob"] == true),
                _ => (text(&member["name"]), id, false),
            };
            let (export, inside) = (self.find(krate, id), format!("{path}::{name}"));
            let was_alias = released.about(&inside).any(|fact| fact.starts_with("type_alias"));
            let Export { definition, item: found } =
                self.renamed(&export).filter(|_| !was_alias).unwrap_or(export);
            match found {
                Some((krate, module)) if is_glob => self.walk(krate, module, path, released),
                // Another crate as a whole has its own list.
                Some((krate, module)) if module["inner"]["module"]["is_crate"] == false => {
                    self.walk(krate, module, &inside, released);
                }
                _ => {
                    let item = found.filter(|_| definition.0 != "module");
                    self.exports.insert(inside, Export { definition, item });
                }
            }
        }
    }

    fn find(&self, krate: &'a Value, id: &Value) -> Export<'a> {
        let definition = definition(krate, id);
        let own = Some((krate, item(krate, id))).filter(|(_, own)| own["crate_id"] == 0);
        Export { item: own.or(self.defined.get(&definition).copied()), definition }
    }

    /// The struct of which this is a former name: a deprecated alias that hands on all its parameters. An alias
    /// cannot stand in for any other type, since it builds no tuple, and no variant can be imported through it.
    fn renamed(&self, export: &Export<'a>) -> Option<Export<'a>> {
        let (krate, alias) = export.item.filter(|(_, alias)| !alias["deprecation"].is_null())?;
        let alias = alias["inner"].get("type_alias")?;
        let path = alias["type"].get("resolved_path")?;
        let target = self.find(krate, &path["id"]);
        let fields = target.item?.1["inner"].get("struct")?;
        let parameters = |own: &'a Value| list(&own["generics"]["params"]).map(|one| text(&one["name"]));
        let arguments = list(&path["args"]["angle_bracketed"]["args"])
            .map(|one| text(one.get("lifetime").unwrap_or(&one["type"]["generic"])));
        let is_whole =
            parameters(alias).eq(arguments) && parameters(alias).count() == parameters(fields).count();
        (is_whole && variant(&fields["kind"]).0 == "plain").then_some(target)
    }

    pub fn name(&self, definition: &Definition) -> String {
        match (self.chosen.get(definition), &definition.1[..]) {
            (Some(path), _) => path.clone(),
            // The standard library moves its items between its crates and modules.
            (_, [first, .., last]) if ["std", "core", "alloc"].contains(&first.as_str()) => last.clone(),
            (_, [first, .., last]) => format!("{first}::{last}"),
            (_, whole) => whole.concat(),
        }
    }
}
