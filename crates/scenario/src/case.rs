use std::collections::BTreeMap;
use std::path::PathBuf;

use faultline_program::Program;

use crate::Stack;

/// A Python file. It fails by exiting with anything but 0, and 77 means `unsupported`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Script {
    pub source: String,
    /// Where the user keeps it, so that it finds the files beside it.
    pub path: Option<PathBuf>,
    /// It does not matter to it that torch has been imported before it starts, which saves seconds.
    pub warm: bool,
    /// With `warm`, other modules that may have been imported before it starts.
    pub preload: Vec<String>,
    /// Files that are written beside a script without a `path`, each as its relative path and its text.
    pub modules: Vec<(String, String)>,
    /// Python packages that it needs and its scenario's other cases do not. Without them it is skipped.
    pub packages: Vec<String>,
    /// It loads what `--model` names, which makes it other work.
    pub takes_models: bool,
}

impl Script {
    pub fn new(source: &str) -> Self {
        Self {
            source: source.into(),
            path: None,
            warm: false,
            preload: Vec::new(),
            modules: Vec::new(),
            packages: Vec::new(),
            takes_models: source.contains("faultline.models"),
        }
    }

    #[must_use]
    pub fn warm(self) -> Self {
        Self { warm: true, ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Work {
    Program(Program),
    Script(Script),
}

impl From<Program> for Work {
    fn from(program: Program) -> Self {
        Self::Program(program)
    }
}

impl From<Script> for Work {
    fn from(script: Script) -> Self {
        Self::Script(script)
    }
}

/// How to tell that a workaround took effect. A patch that never fires looks like one that is not needed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proof {
    /// The inspected tensor has this dtype or layout: `f32`, `contiguous`.
    Inspected { tensor: String, is: String },
    /// This tensor was read back, and was right.
    Read(String),
    /// Emptying the cache lowered the memory held.
    Released,
    /// Memory grew by less than in the trigger.
    LessGrowth,
}

impl Proof {
    pub fn inspected(tensor: &str, is: &str) -> Self {
        Self::Inspected { tensor: tensor.into(), is: is.into() }
    }
}

/// One piece of work.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Case {
    pub name: String,
    pub work: Work,
    pub env: BTreeMap<String, String>,
    pub threads: Option<u32>,
    /// The backend of `torch.compile` under which its steps run.
    pub compile: Option<String>,
    pub proof: Option<Proof>,
    /// Where a control or a workaround makes sense. It is left out elsewhere.
    pub only: Stack,
    /// For a workaround: what a user does to get it, in a sentence.
    pub advice: String,
}

impl Case {
    pub fn new(name: &str, work: impl Into<Work>) -> Self {
        Self {
            name: name.into(),
            work: work.into(),
            env: BTreeMap::new(),
            threads: None,
            compile: None,
            proof: None,
            only: Stack::default(),
            advice: String::new(),
        }
    }

    #[must_use]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    #[must_use]
    pub fn proof(self, proof: Proof) -> Self {
        Self { proof: Some(proof), ..self }
    }

    #[must_use]
    pub fn only(self, only: Stack) -> Self {
        Self { only, ..self }
    }

    #[must_use]
    pub fn advice(self, advice: &str) -> Self {
        Self { advice: advice.into(), ..self }
    }

    /// Names the work, whatever its seed, its name and its budget.
    pub fn hash(&self) -> String {
        let work = match &self.work {
            Work::Program(program) => match &self.compile {
                Some(compiler) => {
                    faultline_program::digest(format!("{}\0{compiler}", program.hash()).as_bytes())
                }
                None => program.hash(),
            },
            Work::Script(script) => {
                let texts =
                    std::iter::once(&script.source).chain(script.modules.iter().map(|(_, text)| text));
                faultline_program::digest(
                    texts.map(|text| text.replace("\r\n", "\n")).collect::<String>().as_bytes(),
                )
            }
        };
        if self.env.is_empty() && self.threads.is_none() {
            return work;
        }
        let env: Vec<String> = self.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        faultline_program::digest(
            format!("{work}\0{}\0{}", env.join("\0"), self.threads.unwrap_or(0)).as_bytes(),
        )
    }
}
