//! Fills the templates. Every text goes through here, and comes out as text.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};

use super::survey::Survey;
use super::wording;
use crate::words::plain;

macro_rules! embedded {
    ($($name:literal $extension:literal),*) => {
        [$(($name, include_str!(concat!("templates/", $name, $extension)))),*]
    };
}

pub const ASSETS: [(&str, &str); 2] = embedded!("style.css" "", "site.js" "");

const TEMPLATES: &[(&str, &str)] = &embedded!(
    "backends" ".html", "badge" ".svg", "comparisons" ".html", "device" ".html", "devices" ".html",
    "evidence" ".html", "feed" ".xml", "figures" ".html", "front" ".html", "help" ".html", "layout" ".html",
    "machine" ".html", "machines" ".html", "matrix" ".html", "news" ".html", "parts" ".html",
    "scenario" ".html", "sweeps" ".html", "watched" ".html"
);

pub struct Renderer {
    templates: Environment<'static>,
    /// What every page knows, as `site`.
    site: Value,
}

/// Takes out what would reverse the text around it, or make the feed no XML. Lines and tabs stay.
fn tame(value: &mut Value) {
    match value {
        Value::String(text) if !text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) => {
            let line = |line: &str| Vec::from_iter(line.split('\t').map(plain)).join("\t");
            *text = Vec::from_iter(text.split('\n').map(line)).join("\n");
        }
        Value::Array(items) => items.iter_mut().for_each(tame),
        Value::Object(fields) => fields.values_mut().for_each(tame),
        _ => {}
    }
}

impl Renderer {
    pub fn new(survey: &Survey<'_>) -> Self {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        TEMPLATES
            .iter()
            .for_each(|(name, text)| templates.add_template(name, text).expect("a valid template"));
        let (history, is_project) = (survey.site.history, survey.project.is_some());
        let site = json!({
            "title": survey.project.unwrap_or("faultline"), "is_project": is_project,
            "thing": if is_project { "check" } else { "bug" }, "built": wording::minute(survey.site.built),
            "has_watched": history.runs.iter().any(|run| !run.watches.is_empty()),
            "has_sweeps": !survey.sweeps.is_empty(),
        });
        Self { templates, site }
    }

    pub fn render(&self, template: &str, mut context: Value) -> String {
        context["site"] = self.site.clone();
        tame(&mut context);
        let template = self.templates.get_template(template);
        template.and_then(|own| own.render(Serde(&context))).expect("a template that fits its context")
    }
}
