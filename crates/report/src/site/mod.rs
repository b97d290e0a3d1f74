//! The static site: HTML with inline SVG, and one script for search and filters. It fetches nothing.

mod about;
mod addresses;
mod advice;
mod backends;
mod badges;
mod bars;
mod bug;
mod chart;
mod comparisons;
mod devices;
mod evidence;
mod front;
mod grid;
mod heat_map;
mod machines;
mod news;
mod pictures;
mod plots;
mod releases;
mod render;
mod scenario;
mod search;
mod state;
mod survey;
mod sweeps;
mod trail;
mod watched;
mod wording;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use serde_json::json;

use crate::Matrix;
use crate::changes::Findings;
use crate::history::History;
pub use about::About;
use render::Renderer;
use survey::Survey;

#[derive(Debug)]
#[non_exhaustive]
pub struct Site<'a> {
    pub history: &'a History,
    pub matrix: &'a Matrix,
    pub findings: &'a Findings,
    /// By scenario. One without results gets a page too.
    pub about: BTreeMap<String, About>,
    pub built: Timestamp,
    /// A machine that has not run since then is silent.
    pub fresh_since: Timestamp,
}

impl<'a> Site<'a> {
    pub fn new(history: &'a History, matrix: &'a Matrix, findings: &'a Findings) -> Self {
        let built = Timestamp::now();
        let fresh_since = built - SignedDuration::from_hours(48);
        Self { history, matrix, findings, about: BTreeMap::new(), built, fresh_since }
    }

    /// Each file's text, by its path from the site's root.
    pub fn files(&self) -> BTreeMap<String, String> {
        let survey = Survey::of(self);
        let (renderer, devices) = (Renderer::new(&survey), devices::Device::all(&survey));
        let file = |address: String, template: &str, context| (address, renderer.render(template, context));
        let single = [
            ("index.html", "front", front::context(&survey, &devices)),
            ("news.html", "news", news::context(&survey)),
            ("feed.xml", "feed", news::feed(&survey)),
            ("matrix.html", "matrix", json!({"grid": grid::of(&survey, None)})),
            ("machines.html", "machines", machines::overview(&survey)),
            ("checkups.html", "devices", devices::overview(&survey, &devices)),
            ("comparisons.html", "comparisons", comparisons::context(&survey)),
            ("backends.html", "backends", backends::context(&survey)),
            ("sweeps.html", "sweeps", sweeps::context(&survey)),
            ("watched.html", "watched", watched::context(self.history)),
            ("help.html", "help", json!({})),
            ("badges/faultline.svg", "badge", badges::overall(&survey)),
        ];
        let mut files = BTreeMap::from(render::ASSETS.map(|(name, text)| (name.into(), text.into())));
        files.extend(single.map(|(address, template, context)| file(address.into(), template, context)));
        files.par_extend(survey.bugs.par_iter().flat_map_iter(|bug| {
            let script = bug.about.script.as_ref();
            let pages = [
                file(addresses::scenario(bug.name), "scenario", scenario::context(&survey, bug)),
                file(addresses::badge(bug.name), "badge", badges::scenario(bug)),
            ];
            pages
                .into_iter()
                .chain(script.map(|own| (addresses::script(bug.name, &own.extension), own.source.clone())))
        }));
        files.par_extend(
            survey
                .machines
                .par_iter()
                .map(|own| file(addresses::machine(own.name), "machine", own.context(&survey))),
        );
        files.par_extend(
            devices.par_iter().map(|own| file(addresses::device(own.name), "device", own.context(&survey))),
        );
        files
    }
}
