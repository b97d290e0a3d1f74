//! A reproduction that needs only the framework, and a report to paste upstream.

mod alone;
mod endings;
mod graphs;
mod inputs;
mod limits;
mod names;
mod python;
mod report;
mod rust;
mod script;
mod spots;
mod trial;
mod untried;

use std::collections::BTreeMap;

use faultline_adapters::Standalone as Form;
use faultline_program::DType;
use faultline_record::{self as record, Backend, Damage, Device};
use faultline_scenario::{Claim, Scenario, Work};

pub use report::report;
pub use trial::{Export, export, usual_backend};
#[doc(hidden)]
pub use untried::untried;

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
    /// How each claim's trigger ran, by the claim's name.
    triggers: BTreeMap<String, record::Case>,
    /// As its worker described it, if one ran.
    device: Option<Device>,
}

/// A program that exits with 0 unless the bug is there.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standalone {
    /// `py` or `rs`.
    pub extension: &'static str,
    pub source: String,
}

/// Whether one file can hold the claim beside others.
fn joins(claim: &Claim) -> bool {
    claim.measure == faultline_scenario::Measure::Values
        && matches!(&claim.trigger.work, Work::Program(program) if program.is_portable())
        && claim.trigger.compile.is_none()
        && !claim.refusal_passes
        && claim.trigger.env.is_empty()
        && claim.trigger.threads.is_none()
}

/// How a script for a runtime that takes graphs is written, and how it opens its device.
fn graphs_of(backend: Backend) -> Option<(faultline_worker_runtimes::Language, String)> {
    faultline_adapters::of(backend.framework())?.graphs(&Device::new(backend, String::new()))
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
        if joins(&claims[0]) && graphs_of(backend).is_none() {
            claims.retain(joins);
        } else {
            claims.truncate(1);
        }
        Self {
            scenario,
            claims,
            backend,
            dtype,
            seed,
            damage: BTreeMap::new(),
            triggers: BTreeMap::new(),
            device: None,
        }
    }

    /// The seed that decided the claim.
    fn seed_of(&self, claim: &Claim) -> u64 {
        self.triggers.get(&claim.name).map_or(self.seed, |trigger| trigger.seed)
    }

    /// What every template needs to end as `claim` should.
    fn endings(&self, claim: &Claim) -> serde_json::Value {
        endings::context(claim, self.triggers.get(&claim.name))
    }

    /// The language of its file, and how that opens the device.
    fn form(&self) -> Option<Form> {
        let device = self.device.clone().unwrap_or(Device::new(self.backend, String::new()));
        faultline_adapters::of(self.backend.framework())?.standalone(&device)
    }

    /// The file, or why there can be none.
    pub fn standalone(&self) -> Result<Standalone, String> {
        let python = |source| Standalone { extension: "py", source };
        match (graphs_of(self.backend), &self.claims[0].trigger.work) {
            (Some(_), Work::Script(script)) => return script::for_a_runtime(self, script).map(python),
            (Some((language, set_up)), _) => return graphs::source(self, language, &set_up).map(python),
            _ => {}
        }
        match (self.form(), &self.claims[0].trigger.work) {
            (Some(Form::Torch { set_up, device }), Work::Script(script)) => {
                script::source(self, script, (&set_up, &device)).map(python)
            }
            (Some(Form::Torch { set_up, device }), _) => python::source(self, (&set_up, &device)).map(python),
            (_, Work::Program(program))
                if !program.is_portable() || self.claims[0].trigger.compile.is_some() =>
            {
                Err("these steps run on torch backends only".into())
            }
            (Some(Form::Candle { device, feature }), Work::Program(_)) => {
                rust::source(self, (device, feature)).map(|source| Standalone { extension: "rs", source })
            }
            _ => Err(format!(
                "on {} this work needs faultline's own code, so there is no standalone form; the report has the command that reproduces it",
                self.backend
            )),
        }
    }

    fn is_rust(&self) -> bool {
        matches!(self.form(), Some(Form::Candle { .. }))
    }

    /// Whether a Rust program can spell its steps. One claim that it cannot must not take the others with it.
    fn is_writable(&self) -> bool {
        !self.is_rust() || self.standalone().is_ok()
    }

    /// What a file says of itself, as comments that start with `mark`.
    fn heading(&self, mark: &str) -> String {
        // Python reads an encoding from the first two lines, so nobody else's text stands there.
        let own = [
            "Written by `faultline export`.",
            "It exits with 1 where the bug is, with 0 where it is not, and with 3 if it cannot tell.",
        ];
        let lines = [own[0], own[1], &self.scenario.name, &self.scenario.summary, &self.scenario.url];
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
