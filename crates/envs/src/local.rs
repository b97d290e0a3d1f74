//! A project in a folder, as something to lay over an environment.

use std::fs;
use std::path::Path;

use crate::store::digest;
use crate::{EnvError, Envs, Overlay, Python, uv};

/// A project that is ready to be imported.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Local {
    /// What was built of it. `None` for a project that is no package, and is imported from its folder.
    pub built: Option<Overlay>,
    /// What it needs.
    pub requirements: Vec<String>,
}

fn is_package(folder: &Path) -> bool {
    let declares =
        |text: String| text.lines().any(|line| ["[project]", "[build-system]"].contains(&line.trim()));
    folder.join("setup.py").exists() || fs::read_to_string(folder.join("pyproject.toml")).is_ok_and(declares)
}

/// A hash of the names and the contents of its files.
fn contents(folder: &Path) -> String {
    let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let files =
        walk.filter_entry(|own| own.file_name() != ".git" && own.file_name() != "__pycache__").flatten();
    let entry = |file: walkdir::DirEntry| {
        let name = file.path().strip_prefix(folder).unwrap_or(file.path()).display().to_string();
        name + &faultline_program::digest(&fs::read(file.path()).unwrap_or_default())
    };
    digest(&[&files.map(entry).collect::<String>()])
}

fn requirements(installed: &Path) -> Vec<String> {
    let folders = fs::read_dir(installed).into_iter().flatten().flatten().map(|own| own.path());
    let texts =
        folders.filter_map(|folder| fs::read_to_string(folder.join("METADATA")).ok()).collect::<String>();
    let header = texts.lines().take_while(|line| !line.is_empty());
    header
        .filter_map(|line| line.strip_prefix("Requires-Dist: "))
        .filter(|own| !own.contains("extra =="))
        .map(String::from)
        .collect()
}

impl Envs {
    /// The build may leave files in `folder`, so that has to be a copy.
    #[doc(hidden)]
    pub fn local(&self, python: &Python, folder: &Path) -> Result<Local, EnvError> {
        if !is_package(folder) {
            let listed = fs::read_to_string(folder.join("requirements.txt")).unwrap_or_default();
            let is_named = |line: &&str| line.starts_with(|c: char| c.is_ascii_alphanumeric());
            let lines = listed.trim_start_matches('\u{feff}').lines().map(str::trim).filter(is_named);
            return Ok(Local { built: None, requirements: lines.map(String::from).collect() });
        }
        let name =
            format!("envs/overlay-{}", digest(&[&python.executable.to_string_lossy(), &contents(folder)]));
        let lease = self.lease(&name, |target| {
            let args =
                ["pip", "install", "--no-deps", "--no-sources", "--python"].map(Into::into).into_iter();
            let paths = [python.executable.as_path(), "--target".as_ref(), target, folder]
                .map(|own| own.as_os_str().to_owned());
            uv::run(&self.uv(args.chain(paths))?, "").map_err(EnvError::Build)?;
            Ok("a project of your own".into())
        })?;
        Ok(Local { requirements: requirements(&lease.folder), built: Some(Overlay::of_a_project(lease)) })
    }
}
