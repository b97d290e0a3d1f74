//! A reproduction that needs only the framework, and a report to paste upstream.

mod candle;
mod names;
mod python;
mod report;
mod rust;
mod script;
mod trial;

use std::collections::BTreeMap;

use faultline_program::DType;
use faultline_record::{Backend, Damage, Framework};
use faultline_scenario::{Claim, Scenario, Work};

pub use report::report;
pub use trial::{Export, export, usual_backend};

/// The claims of one cell whose triggers are exported.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Subject<'a> {
    pub scenario: &'a Scenario,
    /// One file holds several claims only if they are all programs that are judged by their values.
    /// Otherwise it holds the first.
    pub claims: Vec<Claim>,
    pub backend: Backend,
    pub dtype: Option<DType>,
    pub seed: u64,
    /// Where a run with this seed found each claim's trigger wrong, by the claim's name.
    pub damage: BTreeMap<String, Damage>,
}

/// A program that exits with 0 unless the bug is there.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standalone {
    /// `py` or `rs`.
    pub extension: &'static str,
    pub source: String,
}

impl<'a> Subject<'a> {
    /// # Panics
    /// Without a claim.
    pub fn new(
        scenario: &'a Scenario,
        mut claims: Vec<Claim>,
        backend: Backend,
        dtype: Option<DType>,
        seed: u64,
    ) -> Self {
        let joins = |claim: &Claim| {
            claim.measure == faultline_scenario::Measure::Values
                && matches!(claim.trigger.work, Work::Program(_))
                && claim.trigger.env.is_empty()
                && claim.trigger.threads.is_none()
        };
        if joins(&claims[0]) {
            claims.retain(joins);
        } else {
            claims.truncate(1);
        }
        Self { scenario, claims, backend, dtype, seed, damage: BTreeMap::new() }
    }

    /// The file, or why there can be none.
    pub fn standalone(&self) -> Result<Standalone, String> {
        match (self.backend.framework(), &self.claims[0].trigger.work) {
            (_, Work::Script(script)) if !script.modules.is_empty() || script.source.contains("faultline.trace") => {
                Err("a whole pipeline has no standalone form; export the case that `run` saves of the op that diverges".into())
            }
            (Framework::Torch, Work::Script(script)) => {
                Ok(Standalone { extension: "py", source: script::source(self, script) })
            }
            (Framework::Torch, _) => {
                python::source(self).map(|source| Standalone { extension: "py", source })
            }
            (Framework::Candle, Work::Program(_)) => {
                rust::source(self).map(|source| Standalone { extension: "rs", source })
            }
            _ => Err(format!(
                "{} runs faultline's own kernels, so there is no standalone form; the report has the command that reproduces it",
                self.backend
            )),
        }
    }

    /// What a file says of itself, as comments that start with `mark`.
    fn heading(&self, mark: &str) -> String {
        let signature = self.claims[0].symptoms.iter().find_map(|symptom| symptom.signature.as_ref());
        let promise = match (&self.claims[0].trigger.work, signature) {
            (Work::Script(_), Some(signature)) => {
                format!("The bug is a failure with \"{signature}\". Written by `faultline export`.")
            }
            (Work::Script(_), None) => "It fails where the bug is. Written by `faultline export`.".into(),
            _ => "Exits with 0 unless the bug is there. Written by `faultline export`.".into(),
        };
        let lines = [&self.scenario.name, &self.scenario.summary, &self.scenario.url, &promise];
        lines
            .iter()
            .filter(|line| !line.is_empty())
            .map(|line| format!("{mark} {}\n", faultline_report::plain(line)))
            .collect()
    }
}

fn template(text: &str, context: serde_json::Value) -> String {
    let mut templates = minijinja::Environment::new();
    templates.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .keep_trailing_newline(true)
            .build()
            .expect("valid settings"),
    );
    templates.render_str(text, minijinja::value::Serde(&context)).expect("a template that fits its context")
}
