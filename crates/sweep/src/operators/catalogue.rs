//! Valid calls of every op, which the worker's `samples` package takes from torch's own OpInfo.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use faultline_program::{Argument, DType, Operator};
use faultline_record::UnknownName;
use faultline_runner::{Progress, RunError, Runner, Target};
use serde::Deserialize;
use serde_json::json;

/// An op whose sample crashes torch is left out, and the rest are drawn in a new process.
const TRIES: usize = 6;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Tensor {
    pub shape: Vec<usize>,
    /// `None` if it follows the call's.
    pub dtype: Option<DType>,
    /// The ends of its values, if it may hold any.
    pub range: Option<[f64; 2]>,
    /// Otherwise the bits of its own.
    #[serde(default)]
    pub values: Vec<u64>,
    pub has_grad: bool,
    pub is_written: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Output {
    pub shape: Vec<usize>,
    pub dtype: DType,
}

/// Sizes that can change together.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Axis {
    pub size: usize,
    /// Each as a tensor and one of its dimensions.
    pub dims: Vec<(usize, usize)>,
    /// The arguments that are this size change with it.
    pub with_numbers: bool,
    /// How much each size of each result rises when it doubles.
    pub rises: Vec<Vec<i64>>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Sample {
    /// As results name it.
    #[serde(default)]
    pub op: String,
    pub call: String,
    pub in_place: Option<String>,
    pub drawn: DType,
    pub dtypes: Vec<DType>,
    /// A tensor is named by its place among `tensors`.
    pub args: Vec<Argument>,
    pub kwargs: BTreeMap<String, Argument>,
    pub tensors: Vec<Tensor>,
    pub results: Vec<Output>,
    pub is_list: bool,
    pub axes: Vec<Axis>,
    /// The dispatcher's ops that it computes with.
    pub kernels: Vec<String>,
    pub is_elementwise: bool,
    pub has_out: bool,
    pub has_grad: bool,
    pub has_jvp: bool,
}

#[derive(Deserialize)]
struct Entry {
    samples: Vec<Sample>,
    why_none: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Names(Vec<String>),
    Begun(usize),
    Ended(usize, Entry),
}

#[derive(Debug, Default)]
pub struct Op {
    pub samples: Vec<Arc<Sample>>,
    /// If there is no sample.
    pub why_none: String,
    /// Models are made of such ops: it is portable, or in `torch.nn.functional`.
    pub is_common: bool,
}

/// By the op's name.
#[derive(Debug, Default)]
pub struct Catalogue {
    pub ops: BTreeMap<String, Op>,
    /// The release that the calls were drawn on, if it is not the one under test.
    pub drawn_on: Option<String>,
    /// No ops were named.
    pub is_whole: bool,
}

/// As the portable ops are named, where it is one of them.
fn short(name: &str) -> &str {
    let homes = ["nn.functional.", "torch.ops.aten.", "torch."];
    let own =
        homes.iter().fold(name.trim_end_matches(".default"), |name, home| name.trim_start_matches(home));
    if own == "linalg.vector_norm" { "vector_norm" } else { own }
}

/// The last word of a name that a user has typed.
fn last_word(typed: &str) -> String {
    let word = typed.trim().to_lowercase().replace('-', "_");
    let word = word.trim_end_matches(".default").rsplit('.').next().unwrap_or_default();
    match word {
        "sdpa" | "attention" => "scaled_dot_product_attention",
        word if word.ends_with("__") => word,
        word => word.trim_end_matches('_'),
    }
    .into()
}

fn lines(path: &Path) -> Vec<Line> {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The inner error says why this torch gives none. Those of all ops are kept in the cache.
fn draw(
    runner: &mut Runner,
    target: &Target,
    wanted: &[String],
    progress: &dyn Progress,
) -> Result<Result<Vec<Line>, String>, RunError> {
    let release = target.device.packages.get("torch").cloned().unwrap_or_default();
    let name = faultline_program::digest(
        format!("{release} {}", faultline_worker_torch::SAMPLES.concat()).as_bytes(),
    );
    let kept = runner.options.cache.join("samples").join(name);
    if kept.is_file() {
        return Ok(Ok(lines(&kept)));
    }
    progress.note(&format!(
        "taking valid calls from the tests of torch {release}; this is not part of the budget"
    ));
    let (folder, timeout) = (runner.folder()?, runner.options.timeout.take());
    let (path, mut begun) = (folder.path().join("samples"), Vec::new());
    let mut stopped = None;
    for _ in 0..TRIES {
        let arguments = json!([path.to_string_lossy(), wanted, begun]);
        let source = format!("from faultline_worker import samples\nsamples.write(run, *{arguments})\n");
        stopped = runner.judge_in_torch(target, source)?.stopped;
        begun = lines(&path)
            .iter()
            .filter_map(|own| if let Line::Begun(at) = own { Some(*at) } else { None })
            .collect();
        if stopped.is_none() || begun.is_empty() {
            break;
        }
    }
    runner.options.timeout = timeout;
    let found = stopped.map_or_else(|| Ok(lines(&path)), Err);
    if found.is_ok() && wanted.is_empty() {
        _ = fs::create_dir_all(runner.options.cache.join("samples")).and_then(|()| fs::rename(&path, kept));
    }
    Ok(found)
}

/// The same from the newest torch, for a release whose own tests do not load.
fn draw_on_the_newest(
    runner: &Runner,
    wanted: &[String],
    progress: &dyn Progress,
) -> Result<Result<Catalogue, String>, RunError> {
    let mut options = runner.options.clone();
    (options.pins, options.python) = (Vec::new(), None);
    let mut newest = Runner::open(options, std::rc::Rc::new(faultline_runner::Silent))?;
    Ok(match newest.targets(faultline_adapters::USUAL)? {
        Ok(targets) => draw(&mut newest, &targets[0], wanted, progress)?.map(|lines| Catalogue {
            drawn_on: targets[0].device.packages.get("torch").cloned(),
            ..Catalogue::read(lines)
        }),
        Err(missing) => Err(missing.why),
    })
}

impl Catalogue {
    /// Of the ops that `typed` name, or of all. The inner error says why there is none.
    pub fn of(
        runner: &mut Runner,
        target: &Target,
        typed: &[String],
        progress: &dyn Progress,
    ) -> Result<Result<Self, String>, RunError> {
        let wanted = Vec::from_iter(typed.iter().map(|name| last_word(name)));
        let mut catalogue = match draw(runner, target, &wanted, progress)? {
            Ok(lines) => Self::read(lines),
            Err(why) => {
                progress.note(&format!(
                    "this torch's tests do not load ({why:.200}), so the newest torch's calls are used"
                ));
                match draw_on_the_newest(runner, &wanted, progress)? {
                    Ok(found) => found,
                    Err(why) => return Ok(Err(why)),
                }
            }
        };
        let is_unknown = |name: &&String| {
            crate::ops_named(name).is_err()
                && catalogue.ops.keys().all(|own| last_word(own) != last_word(name))
        };
        if let Some(name) = typed.iter().find(is_unknown) {
            return Err(UnknownName::new("op", name, catalogue.ops.keys()).into());
        }
        // A whole name means that op alone, and not others that end in it.
        let (whole, parts): (Vec<_>, Vec<_>) =
            typed.iter().map(|name| short(name.trim())).partition(|name| catalogue.ops.contains_key(*name));
        let is_named =
            |name: &str| whole.contains(&name) || parts.iter().any(|part| last_word(part) == last_word(name));
        catalogue.ops.retain(|name, _| typed.is_empty() || is_named(name));
        Ok(Ok(Self { is_whole: typed.is_empty(), ..catalogue }))
    }

    fn read(lines: Vec<Line>) -> Self {
        let (mut names, mut ops) = (Vec::new(), BTreeMap::<String, Op>::new());
        let portable = Vec::from_iter(crate::ops().iter().map(faultline_program::Op::torch_name));
        for line in lines {
            match line {
                Line::Names(all) => names = all,
                Line::Begun(_) => {}
                Line::Ended(at, entry) => {
                    let Some(name) = names.get(at).map(|name| short(name)) else { continue };
                    let op = ops.entry(name.into()).or_default();
                    let is_named = |own: &Sample| Operator::named(&own.call, Vec::new()).is_ok();
                    let samples = entry.samples.into_iter().filter(is_named);
                    op.samples.extend(samples.map(|own| Arc::new(Sample { op: name.into(), ..own })));
                    op.why_none = entry.why_none;
                }
            }
        }
        for name in &names {
            let lost = || Op { why_none: "its own sample crashes torch".into(), ..Op::default() };
            ops.entry(short(name).into()).or_insert_with(lost).is_common |=
                name.starts_with("nn.functional.") || portable.contains(&short(name));
        }
        Self { ops, ..Self::default() }
    }
}
