//! What can be timed: the built-in work, a case file's triggers, or an ONNX file.

use std::path::Path;
use std::{fs, io};

use faultline_program::{Builder, Fill, Op, Program, Sliding, View};
use faultline_record::{Profile, UnknownName};
use faultline_scenario::{Case, Claim, Scenario, Script, Setting, Stack};

/// For the samples of one round.
const SECONDS: f64 = 0.5;

/// Gives the work's sizes in words. `true` asks for SDXL's own.
type Write = fn(&mut Builder, bool) -> String;

pub const NAMES: [&str; 5] = ["attention", "matmul", "conv", "transformer-block", "unet-block"];
const WRITERS: [Write; 5] = [attention, matmul, conv, transformer_block, unet_block];

/// A scenario of one claim, whose `summary` says what it is.
#[derive(Debug, Clone)]
pub struct Workload {
    pub(crate) scenario: Scenario,
    /// Its dtype is the file's own.
    pub(crate) is_model: bool,
}

fn timed(p: &mut Builder, work: impl FnOnce(&mut Builder)) {
    p.bench("work", SECONDS, work).read("out");
}

/// Weights that keep the size of what they multiply.
fn weights(p: &mut Builder, name: &str, shape: &[usize]) {
    p.input(name, shape, Fill::normal((shape[1..].iter().product::<usize>() as f64).powf(-0.5)));
}

fn attention(p: &mut Builder, full: bool) -> String {
    let [batch, heads, tokens] = if full { [2, 10, 4096] } else { [1, 4, 1024] };
    ["q", "k", "v"]
        .into_iter()
        .for_each(|name| _ = p.input(name, &[batch, heads, tokens, 64], Fill::normal(1.0)));
    timed(p, |p| _ = p.op("out", Op::Sdpa, &["q", "k", "v"]));
    format!("self-attention, batch {batch}, {heads} heads of 64, {tokens} tokens")
}

fn matmul(p: &mut Builder, full: bool) -> String {
    let side = if full { 4096 } else { 512 };
    p.input("a", &[side, side], Fill::normal(1.0));
    weights(p, "b", &[side, side]);
    timed(p, |p| _ = p.op("out", Op::Matmul, &["a", "b"]));
    format!("the product of two {side}x{side} matrices")
}

const SAME_SIZE: Op = Op::GroupedConv2d(Sliding { padding: 1, stride: 1, dilation: 1, groups: 1 });

fn picture(p: &mut Builder, full: bool, kernels: &[&str]) -> String {
    let [batch, channels, side] = if full { [2, 320, 128] } else { [1, 64, 64] };
    p.input("x", &[batch, channels, side, side], Fill::normal(1.0));
    kernels.iter().for_each(|name| weights(p, name, &[channels, channels, 3, 3]));
    format!("batch {batch}, {channels} channels, {side}x{side}")
}

fn conv(p: &mut Builder, full: bool) -> String {
    let sizes = picture(p, full, &["w"]);
    timed(p, |p| _ = p.op("out", SAME_SIZE, &["x", "w"]));
    format!("a 3x3 convolution, {sizes}")
}

fn unet_block(p: &mut Builder, full: bool) -> String {
    let sizes = picture(p, full, &["w1", "w2"]);
    timed(p, |p| {
        for (from, kernel) in [("x", "w1"), ("h", "w2")] {
            p.op("h", Op::GroupNorm { groups: 32, eps: 1e-5 }, &[from]).op("h", Op::Silu, &["h"]);
            p.op("h", SAME_SIZE, &["h", kernel]);
        }
        p.op("out", Op::Add, &["x", "h"]).free(&["h"]);
    });
    format!("twice group norm, SiLU and a 3x3 convolution, with a skip; {sizes}")
}

fn transformer_block(p: &mut Builder, full: bool) -> String {
    let [batch, tokens, heads] = if full { [2, 1024, 20] } else { [1, 256, 5] };
    let (width, norm) = (heads * 64, Op::LayerNorm { eps: 1e-5, weight: false, bias: false });
    p.input("x", &[batch, tokens, width], Fill::normal(1.0));
    ["wq", "wk", "wv", "wo"].into_iter().for_each(|name| weights(p, name, &[width, width]));
    weights(p, "up", &[4 * width, width]);
    weights(p, "down", &[width, 4 * width]);
    timed(p, |p| {
        p.op("h", norm.clone(), &["x"]);
        for (name, weight) in [("q", "wq"), ("k", "wk"), ("v", "wv")] {
            p.op(name, Op::Linear, &["h", weight]).view(
                name,
                name,
                View::Reshape { shape: vec![batch, tokens, heads, 64] },
            );
            p.view(name, name, View::permute(&[0, 2, 1, 3]));
        }
        p.op("h", Op::Sdpa, &["q", "k", "v"]).free(&["q", "k", "v"]).view(
            "h",
            "h",
            View::permute(&[0, 2, 1, 3]),
        );
        p.op("h", Op::Contiguous, &["h"]).view("h", "h", View::Reshape { shape: vec![batch, tokens, width] });
        p.op("h", Op::Linear, &["h", "wo"]).op("y", Op::Add, &["x", "h"]).op("h", norm.clone(), &["y"]);
        p.op("h", Op::Linear, &["h", "up"]).op("h", Op::Gelu, &["h"]).op("h", Op::Linear, &["h", "down"]);
        p.op("out", Op::Add, &["y", "h"]).free(&["y", "h"]);
    });
    format!(
        "self-attention and a GELU MLP, each after a layer norm; batch {batch}, {tokens} tokens, width {width}"
    )
}

impl Workload {
    pub fn built_in(name: &str, profile: Profile) -> Result<Self, UnknownName> {
        let at = NAMES.iter().position(|own| own.eq_ignore_ascii_case(name.trim()));
        let at = at.ok_or_else(|| UnknownName::new("workload", name, NAMES))?;
        let written = move |dtype| {
            let mut about = String::new();
            (Program::build(dtype, |p| about = WRITERS[at](p, profile == Profile::Full)), about)
        };
        let claims = move |setting: Setting| {
            vec![Claim::new("work", "", Case::new("timed", written(setting.dtype).0))]
        };
        Ok(Self {
            scenario: Scenario::new(NAMES[at], &written(Default::default()).1, "", claims),
            is_model: false,
        })
    }

    /// One for the trigger of each claim that `wanted` takes.
    pub fn of_scenario(whole: &Scenario, profile: Profile, wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let setting =
            Setting::new(whole.dtypes.first().copied(), profile, faultline_record::Kinship::Analogue);
        let names: Vec<String> = whole.claims(setting).into_iter().map(|claim| claim.name).collect();
        let one = |name: &String| {
            let (all, own) = (whole.clone(), name.clone());
            // Every device gets the same sizes.
            let claims = move |setting: Setting| {
                let setting = Setting::new(Some(setting.dtype), profile, faultline_record::Kinship::Analogue);
                let claims = all.claims(setting).into_iter().filter(|claim| claim.name == own);
                claims.map(|claim| Claim::new("work", "", claim.trigger)).collect()
            };
            let title = if names.len() == 1 { whole.name.clone() } else { format!("{}/{name}", whole.name) };
            let mut scenario = Scenario::new(&title, &whole.summary, "", claims);
            (scenario.runs_on, scenario.dtypes) = (whole.runs_on.clone(), whole.dtypes.clone());
            (scenario.guessed_backends, scenario.guessed_dtypes) =
                (whole.guessed_backends, whole.guessed_dtypes);
            scenario.packages.clone_from(&whole.packages);
            Self { scenario, is_model: false }
        };
        names.iter().filter(|name| wanted(name)).map(one).collect()
    }

    /// Its reference is kept in the folder `scratch`.
    pub fn of_model(path: &Path, scratch: &Path) -> io::Result<Self> {
        let digest = faultline_program::digest(&fs::read(path)?);
        let text =
            |path: &Path| std::path::absolute(path).map(|own| serde_json::Value::from(own.to_string_lossy()));
        let kept = scratch.join(&digest);
        fs::create_dir_all(&kept)?;
        let source = format!(
            "from faultline_worker.runtimes.models import timed\n\ntimed.main({}, {SECONDS}, {})\n",
            text(path)?,
            text(&kept)?
        );
        let claims = move |_| vec![Claim::new("work", "", Case::new("timed", Script::new(&source).warm()))];
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut scenario = Scenario::new(&name, &format!("an ONNX model whose hash is {digest}"), "", claims);
        scenario.dtypes.clear();
        scenario.runs_on = Stack::nothing();
        Ok(Self { scenario, is_model: true })
    }
}

#[cfg(test)]
mod tests {
    use faultline_scenario::Work;

    use super::*;

    #[test]
    fn every_workload_is_a_valid_portable_program() {
        for (name, profile) in NAMES.iter().flat_map(|name| [(name, Profile::Quick), (name, Profile::Full)]) {
            for claim in Workload::built_in(name, profile).unwrap().scenario.all_claims() {
                let Work::Program(program) = claim.trigger.work else { panic!("{name} is a script") };
                assert!(program.is_portable() && program.check().is_ok(), "{name}: {:?}", program.check());
            }
        }
    }
}
