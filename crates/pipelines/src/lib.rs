//! Cases that run whole pipelines through the real diffusers and transformers. `docs/pipelines.md`
//! describes them. Each is a two-line script that calls the Python package which this crate embeds.

use faultline_scenario::program::DType;
use faultline_scenario::{Profile, Script, Setting};
use include_dir::{Dir, include_dir};

static PACKAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/python/pipelines");

/// What takes seconds to import.
const SLOW_IMPORTS: [&str; 3] = [
    "diffusers.pipelines.stable_diffusion_xl.pipeline_stable_diffusion_xl",
    "diffusers.pipelines.kandinsky2_2.pipeline_kandinsky2_2_prior",
    "diffusers.pipelines.kandinsky2_2.pipeline_kandinsky2_2",
];

/// How diffusers computes attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    Sdpa,
    Bmm,
    Sliced,
}

impl Processor {
    pub const ALL: [Self; 3] = [Self::Sdpa, Self::Bmm, Self::Sliced];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sdpa => "sdpa",
            Self::Bmm => "bmm",
            Self::Sliced => "sliced",
        }
    }
}

/// Whether a setting has pipelines. To stay short, a quick run has them in f16 alone, which all four reports name.
pub fn are_in(setting: Setting) -> bool {
    setting.profile == Profile::Full || setting.dtype == DType::F16
}

fn script(module: &str, settings: &str, packages: &[&str]) -> Script {
    let mut script =
        Script::new(&format!("import pipelines\n\npipelines.run(\"{module}\", {settings})\n")).warm();
    let sources = PACKAGE.files().filter(|file| file.path().extension() == Some("py".as_ref()));
    script.modules = sources
        .map(|file| {
            (format!("pipelines/{}", file.path().display()), String::from_utf8_lossy(file.contents()).into())
        })
        .collect();
    script.packages = packages.iter().map(|&package| package.into()).collect();
    script
}

fn diffusion(setting: Setting, module: &str, settings: &str) -> Script {
    // The width of an attention head, which sets that of every layer. SDXL's and Kandinsky's is 64.
    let (head, steps) = if setting.full_size { (64, 4) } else { (16, 2) };
    let mut script =
        script(module, &format!("head={head}, steps={steps}, {settings}"), &["diffusers", "transformers"]);
    (script.preload, script.takes_models) = (SLOW_IMPORTS.map(String::from).into(), true);
    script
}

fn flag(on: bool) -> &'static str {
    if on { "True" } else { "False" }
}

/// SDXL makes a picture of this width and height.
pub fn sdxl(setting: Setting, processor: Processor, size: (u32, u32)) -> Script {
    let settings =
        format!("processor=\"{}\", size={size:?}, brief={}", processor.name(), flag(!setting.full_size));
    diffusion(setting, "sdxl", &settings)
}

/// SDXL with `bmm` attention, and with or without the patches for half precision on MPS.
pub fn patched(setting: Setting, workarounds: bool) -> Script {
    let side = if setting.full_size { 512 } else { 64 };
    diffusion(setting, "patched", &format!("size=({side}, {side}), workarounds={}", flag(workarounds)))
}

/// SDXL makes one picture after another.
pub fn repeated(setting: Setting) -> Script {
    let (side, pictures) = if setting.full_size { (512, 36) } else { (64, 21) };
    let settings = format!("size=({side}, {side}), pictures={pictures}, brief={}", flag(!setting.full_size));
    diffusion(setting, "repeated", &settings)
}

/// What comes before Kandinsky 2.2's decoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Before {
    Nothing,
    /// Its prior, which is dropped.
    Prior,
    /// The same, and the cache is emptied.
    PriorAndEmptying,
}

pub fn kandinsky(setting: Setting, before: Before) -> Script {
    let (prior, emptying) = (flag(before != Before::Nothing), flag(before == Before::PriorAndEmptying));
    let side = if setting.full_size { 1024 } else { 64 };
    diffusion(setting, "kandinsky", &format!("side={side}, with_prior={prior}, empty_cache={emptying}"))
}

/// A language model or an image classifier from the Hugging Face Hub.
pub fn pretrained(id: &str, reads_text: bool) -> Script {
    script(
        "pretrained",
        &format!("name={id:?}, reads_text={}", flag(reads_text)),
        &["transformers", "pillow"],
    )
}
