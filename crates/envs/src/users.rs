//! The Python that a user runs their own programs with.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::Python;

/// A program that brings a Python of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum App {
    ComfyUi,
    A1111,
    InvokeAi,
}

/// The files by which each app's folder is known.
const MARKS: [(App, &[&str]); 3] = [
    (App::ComfyUi, &["comfy", "custom_nodes", "ComfyUI/main.py"]),
    (App::A1111, &["webui.py", "webui-user.bat", "webui-user.sh", "webui/webui.py"]),
    (App::InvokeAi, &["invokeai.yaml", "invoke.sh", "invoke.bat"]),
];
const ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
/// Where the Windows bundles of ComfyUI and A1111 keep theirs, in the app's folder or beside it.
const BUNDLED: [&str; 4] = ["python_embeded", "../python_embeded", "system/python", "../system/python"];
/// Under the home folder, where the apps' installers and guides put them.
const USUAL_FOLDERS: [&str; 5] =
    ["ComfyUI", "Documents/ComfyUI", "comfy/ComfyUI", "stable-diffusion-webui", "invokeai"];

/// A Python of the user's own that has torch.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Installed {
    #[serde(skip)]
    pub executable: PathBuf,
    /// The app that it belongs to.
    #[serde(skip)]
    pub app: Option<App>,
    /// torch's.
    pub version: String,
    /// Those that torch was built with, of `cuda`, `hip` and `xpu`.
    pub toolkits: Vec<String>,
    /// Those that have `torch` in their name.
    pub packages: Vec<String>,
}

fn app_in(folder: &Path) -> Option<App> {
    MARKS.iter().find(|(_, marks)| marks.iter().any(|mark| folder.join(mark).exists())).map(|(app, _)| *app)
}

/// The environments of the app that `folder` belongs to.
fn of_app(folder: &Path) -> Vec<PathBuf> {
    let roots = folder.ancestors().filter(|up| app_in(up).is_some());
    roots.flat_map(|root| ENVIRONMENTS.iter().chain(&BUNDLED).map(|name| root.join(name))).collect()
}

/// The likeliest first. conda's comes after the folder's, since many shells activate its base by themselves.
fn places() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let here = env::current_dir().unwrap_or_default();
    let mut places = Vec::from_iter(variable("VIRTUAL_ENV"));
    let of_this_app = Vec::from_iter(of_app(&here).into_iter().filter(|folder| folder.exists()));
    // If that is damaged, another torch's grades would be taken for the app's.
    if !of_this_app.is_empty() {
        return [places, of_this_app].concat();
    }
    places.extend(ENVIRONMENTS.map(|name| here.join(name)));
    // The environment that pip has installed faultline into.
    places.extend(env::current_exe().ok().and_then(|own| Some(own.parent()?.parent()?.to_owned())));
    places.extend(variable("CONDA_PREFIX").into_iter().chain(["python", "python3"].map(PathBuf::from)));
    let usual = dirs::home_dir().into_iter().flat_map(|home| USUAL_FOLDERS.map(|name| home.join(name)));
    places.extend(variable("INVOKEAI_ROOT").into_iter().chain(usual).flat_map(|folder| of_app(&folder)));
    places
}

impl Installed {
    /// The error says what is wrong with that Python.
    pub fn describe(executable: &Path, patience: Duration) -> Result<Self, String> {
        let command = duct::cmd!(executable, "-B", "-c", include_str!("describe.py"));
        let ended = faultline_process::output(&command, "", patience).map_err(|cause| cause.to_string())?;
        let found = ended.lines.iter().find_map(|line| serde_json::from_str::<Self>(line).ok());
        let why =
            || ended.errors.lines().last().map_or(format!("it ended with {}", ended.exit), String::from);
        let app = executable.ancestors().skip(1).take(3).find_map(app_in);
        Ok(Self { executable: executable.into(), app, ..found.ok_or_else(why)? })
    }

    /// The first Python with torch in the usual places. The error has those that were tried, each with what it lacks.
    pub fn find(deadline: Instant) -> Result<Self, Vec<(PathBuf, String)>> {
        let mut tried: Vec<(PathBuf, String)> = Vec::new();
        for place in places() {
            let Some(Python { executable, .. }) = Python::own(&place) else {
                tried.extend(place.join("pyvenv.cfg").exists().then(|| (place, "its Python is gone".into())));
                continue;
            };
            if tried.iter().all(|(known, _)| known.parent() != executable.parent()) {
                match Self::describe(&executable, deadline.saturating_duration_since(Instant::now()) / 2) {
                    Ok(found) => return Ok(found),
                    Err(why) => tried.push((executable, why)),
                }
            }
        }
        Err(tried)
    }
}
