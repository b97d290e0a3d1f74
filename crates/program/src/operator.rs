//! Any of PyTorch's operators, by its name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::DType;

/// Where operators live. Whether a name in one of them is an operator, the installed torch says.
const MODULES: [&str; 7] = [
    "torch",
    "torch.Tensor",
    "torch.nn.functional",
    "torch.linalg",
    "torch.fft",
    "torch.special",
    "torch.signal.windows",
];
const LIBRARIES: [&str; 4] = ["torch.ops.aten", "torch.ops.prims", "torch.ops.quantized", "torch.ops.mkldnn"];
const SHORT_FORMS: [(&str, &str); 4] = [
    ("Tensor.", "torch.Tensor."),
    ("F.", "torch.nn.functional."),
    ("aten.", "torch.ops.aten."),
    ("prims.", "torch.ops.prims."),
];
const TOUCH_FILES: [&str; 3] = ["save", "load", "from_file"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Argument {
    Tensor(String),
    Integer(i64),
    Number(#[serde(with = "bits")] f64),
    Complex(#[serde(with = "bits")] f64, #[serde(with = "bits")] f64),
    Flag(bool),
    Text(String),
    Dtype(DType),
    /// As torch names it, such as `channels_last`.
    MemoryFormat(String),
    None,
    List(Vec<Argument>),
    /// The run's seed, plus this.
    Seed(u32),
}

/// JSON has one `null` for NaN and both infinities, which a hash has to tell apart.
mod bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(if value.is_nan() { f64::NAN } else { *value }.to_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(f64::from_bits)
    }
}

impl Argument {
    /// Itself, or all that a list holds.
    pub fn leaves(&self) -> Vec<&Self> {
        if let Self::List(items) = self { items.iter().flat_map(Self::leaves).collect() } else { vec![self] }
    }

    fn tensors(&self) -> impl Iterator<Item = &String> {
        self.leaves()
            .into_iter()
            .filter_map(|own| if let Self::Tensor(name) = own { Some(name) } else { None })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Operator {
    name: String,
    pub args: Vec<Argument>,
    pub kwargs: BTreeMap<String, Argument>,
    /// One name takes whatever it returns, and several take its results one by one.
    pub out: Vec<String>,
    /// In its case file.
    #[serde(skip)]
    pub line: Option<usize>,
}

impl Operator {
    /// With no arguments yet. It refuses a name that cannot be an operator's, whatever the release of torch.
    pub fn named(name: &str, out: Vec<String>) -> Result<Self, String> {
        let name = name.trim();
        let long =
            SHORT_FORMS.iter().find_map(|(short, long)| Some(format!("{long}{}", name.strip_prefix(short)?)));
        let full = long.unwrap_or(name.into());
        let is_word = |word: &str| {
            word.starts_with(|c: char| !c.is_ascii_digit())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if full.split('.').any(|word| TOUCH_FILES.contains(&word)) {
            return Err(format!(
                "`{name}` touches files, which steps never do; take a tensor from `file` in an `input`, or write a script"
            ));
        }
        let after = |home: &str| Some(full.strip_prefix(home)?.strip_prefix('.')?.split('.').count());
        let has_home = MODULES.iter().any(|home| after(home) == Some(1))
            || LIBRARIES.iter().any(|home| matches!(after(home), Some(1 | 2)));
        if has_home && full.split('.').all(is_word) {
            return Ok(Self::helper(&full, Vec::new(), out));
        }
        let words: Vec<&str> = full.split('.').collect();
        let with_last = |count: usize, home: &str| {
            let last = &words[words.len().saturating_sub(count)..];
            last.iter().copied().all(is_word).then(|| format!("{home}.{}", last.join(".")))
        };
        let likeness =
            |own: &String| strsim::normalized_damerau_levenshtein(&own.to_lowercase(), &full.to_lowercase());
        let homes = MODULES.iter().chain(&LIBRARIES).copied();
        let overloads = LIBRARIES.iter().filter(|_| words.len() > 3).filter_map(|home| with_last(2, home));
        let guesses = homes.clone().filter_map(|home| with_last(1, home)).chain(overloads);
        let nearest = guesses.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let guess = nearest.map(|nearest| format!("did you mean `{nearest}`? ")).unwrap_or_default();
        Err(format!("`{name}` is no operator; {guess}Operators are in {}", Vec::from_iter(homes).join(", ")))
    }

    /// One of the worker's own functions, into which a derivative is lowered.
    pub(crate) fn helper(name: &str, args: Vec<Argument>, out: Vec<String>) -> Self {
        Self { name: name.into(), args, kwargs: BTreeMap::new(), out, line: None }
    }

    /// In full, as Python writes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is torch's, and not one of the worker's helpers in a lowered program.
    pub fn is_torchs(&self) -> bool {
        self.name.starts_with("torch.")
    }

    /// Each time that an argument names one: first among `args`, and then among `kwargs`.
    pub(crate) fn tensors(&self) -> Vec<&String> {
        self.args.iter().chain(self.kwargs.values()).flat_map(Argument::tensors).collect()
    }

    /// Those that its name or its keywords say it overwrites.
    pub(crate) fn written(&self) -> Vec<&String> {
        let is_in_place = |word: &str| {
            let is_augmented = word.starts_with("__i") && word != "__invert__";
            (word.ends_with('_') && !word.ends_with("__")) || is_augmented || word == "__setitem__"
        };
        let in_place = self.name.split('.').any(is_in_place)
            || self.kwargs.get("inplace") == Some(&Argument::Flag(true));
        let first = self.args.first().filter(|_| in_place);
        first.into_iter().chain(self.kwargs.get("out")).flat_map(Argument::tensors).collect()
    }
}

/// A derivative of one result with respect to some earlier tensors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Derivative {
    /// `jvp`, and not `grad`.
    pub forward: bool,
    pub result: String,
    pub of: Vec<String>,
    /// The cotangent of `grad`, or a tangent for each of `of`. With none, they are seeded.
    pub directions: Vec<String>,
    /// One for each of `of`; for `jvp`, one.
    pub out: Vec<String>,
    /// In its case file.
    #[serde(skip)]
    pub line: Option<usize>,
}

impl Derivative {
    pub fn new(forward: bool, result: String, of: Vec<String>, out: Vec<String>) -> Self {
        Self { forward, result, of, directions: Vec::new(), out, line: None }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let (outs, directions) = if self.forward { (1, self.of.len()) } else { (self.of.len(), 1) };
        if self.of.is_empty() || (1..self.of.len()).any(|at| self.of[..at].contains(&self.of[at])) {
            Err("`of` has to name one tensor or more, each once".into())
        } else if self.out.len() != outs {
            Err(format!("`out` has {} names, and needs {outs}", self.out.len()))
        } else if ![0, directions].contains(&self.directions.len()) {
            Err(if self.forward { "it takes one tangent for each of `of`" } else { "it takes one cotangent" }
                .into())
        } else {
            Ok(())
        }
    }
}
