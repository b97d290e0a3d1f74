//! The static site: plain HTML with inline SVG. It has no script, and fetches nothing.

mod backends;
mod chart;
mod checkups;
mod front;
mod heat_map;
mod pictures;
mod scenario;
mod sweeps;
mod watched;

use std::collections::BTreeMap;

use faultline_record::Verdict;
use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};

use crate::changes::{Findings, Series};
use crate::history::History;
use crate::{Matrix, Row, words};

const TEMPLATES: [(&str, &str); 9] = [
    ("checkups", include_str!("templates/checkups.html")),
    ("layout", include_str!("templates/layout.html")),
    ("parts", include_str!("templates/parts.html")),
    ("front", include_str!("templates/front.html")),
    ("scenario", include_str!("templates/scenario.html")),
    ("backends", include_str!("templates/backends.html")),
    ("sweeps", include_str!("templates/sweeps.html")),
    ("watched", include_str!("templates/watched.html")),
    ("badge", include_str!("templates/badge.svg")),
];

/// What a scenario says of itself, which results do not record.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct About {
    pub summary: String,
    pub url: String,
    pub reported_on: String,
    /// Each claim's meaning, by its name.
    pub claims: BTreeMap<String, String>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    pub history: &'a History,
    pub matrix: &'a Matrix,
    pub findings: &'a Findings,
    /// By scenario.
    pub about: BTreeMap<String, About>,
    pub built: Timestamp,
}

impl<'a> Site<'a> {
    pub fn new(history: &'a History, matrix: &'a Matrix, findings: &'a Findings) -> Self {
        Self { history, matrix, findings, about: BTreeMap::new(), built: Timestamp::now() }
    }

    /// Each file's text, by its path from the site's root.
    pub fn files(&self) -> BTreeMap<String, String> {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        TEMPLATES
            .into_iter()
            .for_each(|(name, text)| templates.add_template(name, text).expect("a valid template"));
        let render = |name: &str, mut context: Value| {
            context["built"] = day(self.built).into();
            templates
                .get_template(name)
                .and_then(|template| template.render(Serde(&context)))
                .expect("a template that fits its context")
        };
        let series = Series::all(self.history);
        let mut files = BTreeMap::from([
            ("style.css".into(), include_str!("templates/style.css").into()),
            ("index.html".into(), render("front", front::context(self))),
            ("backends.html".into(), render("backends", backends::context(self.matrix))),
            ("checkups.html".into(), render("checkups", checkups::context(self.history))),
            ("sweeps.html".into(), render("sweeps", sweeps::context(self.history))),
            ("watched.html".into(), render("watched", watched::context(self.history))),
            ("badges/faultline.svg".into(), render("badge", overall_badge(self))),
        ]);
        for rows in scenarios(self.matrix) {
            let name = &rows[0].cell.scenario;
            files.insert(page(name), render("scenario", scenario::context(self, rows, &series)));
            files
                .insert(format!("badges/scenario-{}.svg", slug(name)), render("badge", scenario_badge(rows)));
        }
        files
    }
}

fn scenarios(matrix: &Matrix) -> impl Iterator<Item = &[Row]> {
    matrix.rows.chunk_by(|a, b| a.cell.scenario == b.cell.scenario)
}

/// A name that is safe as a file's and in a link, and is no other name's.
fn slug(name: &str) -> String {
    let plain: String =
        name.chars().filter(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-').take(60).collect();
    if plain == name {
        plain
    } else {
        format!("{plain}-{}", &faultline_program::digest(name.as_bytes())[..8])
    }
}

fn page(scenario: &str) -> String {
    format!("scenario-{}.html", slug(scenario))
}

fn anchor(row: &Row) -> String {
    format!("cell-{}", &faultline_program::digest(format!("{:?}", row.order()).as_bytes())[..8])
}

fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// A cell, as the macro `verdict` draws it.
fn chip(row: &Row) -> Value {
    let cell = &row.cell;
    let rate = row.lead().and_then(|lead| words::its_per_sec(row, lead)).map(|its| format!("{its} it/s"));
    let part = cell.selected().map(|some| format!("only {} of {} claims", some.len(), cell.claims.len()));
    let figures: Vec<String> = rate
        .into_iter()
        .chain(cell.peak_bytes.map(|peak| peak.to_string()))
        .chain(part)
        .chain(row.file_label.clone())
        .chain(row.size_label.map(|size| format!("{size} profile")))
        .collect();
    json!({
        "class": if row.stale { "stale".into() } else { cell.verdict.to_string() },
        "words": words::verdict(row), "news": cell.news, "figures": figures, "reason": words::plain(&cell.reason),
        "kinship": Some(words::kinship(row)).filter(|kinship| kinship.starts_with("original")),
        "link": format!("{}#{}", page(&cell.scenario), anchor(row)),
    })
}

fn badge(label: &str, message: &str, colour: &str) -> Value {
    let width = |text: &str| text.chars().count() * 7 + 12;
    json!({"label": words::plain(label), "message": message, "colour": colour, "left": width(label), "right": width(message)})
}

const GREY: &str = "#6b7280";
const RED: &str = "#b42318";

/// Whether a row speaks for today.
fn counts(row: &Row) -> bool {
    !row.stale && row.cell.verdict != Verdict::NotRun
}

fn overall_badge(site: &Site<'_>) -> Value {
    match site.findings.alerts() {
        0 if site.findings.unread > 0 => badge("faultline", "unread results", GREY),
        0 if !site.matrix.rows.iter().any(|row| counts(row) && !row.is_not_checked()) => {
            badge("faultline", "no fresh results", GREY)
        }
        0 => badge("faultline", "no news", "#1a7f37"),
        alerts => badge("faultline", &format!("{alerts} to look at"), RED),
    }
}

fn scenario_badge(rows: &[Row]) -> Value {
    let (name, fresh) =
        (&rows[0].cell.scenario, || rows.iter().filter(|row| counts(row)).map(|row| row.cell.verdict));
    let Some(gravest) = fresh().min() else {
        return badge(name, if rows.iter().any(|row| row.stale) { "stale" } else { "not run" }, GREY);
    };
    let colour = match gravest {
        Verdict::Reproduced => RED,
        Verdict::NotReproduced => "#1a7f37",
        _ => "#9a6700",
    };
    // Green would say that the bug is gone.
    let only_analogues = gravest == Verdict::NotReproduced
        && !rows.iter().any(|row| counts(row) && row.cell.kinship == faultline_record::Kinship::Original);
    let message = format!(
        "{gravest} in {} of {}",
        fresh().filter(|&verdict| verdict == gravest).count(),
        fresh().count()
    );
    if only_analogues {
        badge(name, &format!("{message} analogues"), GREY)
    } else {
        badge(name, &message, colour)
    }
}
