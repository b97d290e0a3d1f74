//! `faultline.toml`, or `[tool.faultline]` in `pyproject.toml`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use faultline_envs::Pin;
use serde::Deserialize;

const OWN_FILE: &str = "faultline.toml";
const SHARED_FILE: &str = "pyproject.toml";

/// What `--with` and `install` take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Wanted {
    Release(Pin),
    /// Absolute.
    Folder(PathBuf),
}

impl Wanted {
    fn from(text: &str, beside: &Path) -> Result<Self, String> {
        let folder = beside.join(text.trim().replace('\\', "/"));
        match text.parse() {
            Ok(pin) => Ok(Self::Release(pin)),
            Err(_) if folder.is_dir() && !text.trim().is_empty() => {
                std::fs::canonicalize(folder).map(Self::Folder).map_err(|cause| cause.to_string())
            }
            Err(why) if text.contains("==") => Err(why),
            Err(why) => Err(format!("there is no such folder; for a release, {why}")),
        }
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::from(text, Path::new("."))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    title: Option<String>,
    scenarios: Option<String>,
    #[serde(default)]
    install: Vec<String>,
    builtin: Option<bool>,
    slower: Option<f64>,
    larger: Option<f64>,
    #[serde(default)]
    preload: Vec<String>,
}

#[derive(Deserialize)]
struct Shared {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    faultline: Option<Written>,
    #[serde(flatten)]
    others: toml::Table,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Project {
    /// The folder of its file.
    pub root: PathBuf,
    pub title: String,
    /// The folder of its checks.
    pub scenarios: PathBuf,
    pub install: Vec<Wanted>,
    /// faultline's own scenarios run beside its checks.
    pub builtin: bool,
    /// In percent.
    pub slower: Option<f64>,
    pub larger: Option<f64>,
    /// Modules that may have been imported before a check starts.
    pub preload: Vec<String>,
}

/// What a file says of faultline, if anything.
fn read(file: &Path) -> Result<Option<Written>, String> {
    let text = faultline_casefile::read_text(file).map_err(|error| error.to_string())?;
    let place = |error: toml::de::Error| {
        let line = error.span().map(|span| format!(":{}", text[..span.start].matches('\n').count() + 1));
        format!("{}{}: {}", file.display(), line.unwrap_or_default(), error.message())
    };
    match file.ends_with(OWN_FILE) {
        true => toml::from_str(&text).map(Some).map_err(place),
        // Another project's mistakes are none of faultline's business.
        false if !text.to_lowercase().contains("fault") => Ok(None),
        false => {
            let tools = match toml::from_str::<Shared>(&text) {
                Err(_) if !text.contains("faultline") => None,
                shared => shared.map_err(place)?.tool,
            };
            let Some(tools) = tools else { return Ok(None) };
            let is_a_slip =
                |name: &&String| strsim::damerau_levenshtein(&name.to_lowercase(), "faultline") <= 1;
            match tools.others.keys().find(is_a_slip).filter(|_| tools.faultline.is_none()) {
                Some(name) => {
                    Err(format!("{}: `[tool.{name}]` should be `[tool.faultline]`", file.display()))
                }
                None => Ok(tools.faultline),
            }
        }
    }
}

impl Project {
    /// The nearest one, from `folder` upwards.
    pub fn find(folder: &Path) -> Result<Option<Self>, String> {
        let Ok(folder) = std::fs::canonicalize(folder) else { return Ok(None) };
        let files = folder.ancestors().flat_map(|up| [OWN_FILE, SHARED_FILE].map(|name| up.join(name)));
        for file in files.filter(|file| file.is_file()) {
            if let Some(written) = read(&file)? {
                return Self::of(written, &file)
                    .map(Some)
                    .map_err(|why| format!("{}: {why}", file.display()));
            }
        }
        Ok(None)
    }

    fn of(written: Written, file: &Path) -> Result<Self, String> {
        let root = file.parent().unwrap_or(file).to_owned();
        for (name, percent) in [("slower", written.slower), ("larger", written.larger)] {
            if percent
                .is_some_and(|own| !(own > 0.0 && (own < 100.0 || (name == "larger" && own.is_finite()))))
            {
                return Err(format!("`{name}` is a percentage above 0, such as 10"));
            }
        }
        let wanted =
            |text: &String| Wanted::from(text, &root).map_err(|why| format!("`{text}` in `install`: {why}"));
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            title: written.title.unwrap_or(name.into()),
            scenarios: root.join(written.scenarios.as_deref().unwrap_or("scenarios").replace('\\', "/")),
            install: written.install.iter().map(wanted).collect::<Result<_, _>>()?,
            builtin: written.builtin.unwrap_or(false),
            slower: written.slower,
            larger: written.larger,
            preload: written.preload,
            root,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, text: &str) -> Result<Option<Project>, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("app/deep")).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
        Project::find(&folder.path().join("app/deep"))
    }

    #[test]
    fn either_file_is_found_from_below_and_a_mistake_is_named() {
        let own = "scenarios = 'checks'\r\ninstall = ['app', 'torch==2.5.1']\r\nslower = 5\r\n";
        for project in [
            found(OWN_FILE, &format!("\u{feff}{own}")),
            found(SHARED_FILE, &format!("[tool.faultline]\n{own}")),
        ] {
            let project = project.unwrap().unwrap();
            let wanted =
                [Wanted::Folder(project.root.join("app")), Wanted::Release("torch==2.5.1".parse().unwrap())];
            assert_eq!((&project.install[..], project.slower), (&wanted[..], Some(5.0)));
            assert_eq!(project.scenarios, project.root.join("checks"));
        }
        assert_eq!(found(SHARED_FILE, "[project]\ndependencies = ['faultline-ml']"), Ok(None));
        assert!(found(SHARED_FILE, "[tool.faultlin]").unwrap_err().contains("should be `[tool.faultline]`"));
        for (text, words) in [
            ("\nsloweer = 5", "faultline.toml:2: unknown field `sloweer`"),
            ("slower = -5", "percentage above 0"),
            ("install = ['nowhere']", "no such folder"),
        ] {
            assert!(found(OWN_FILE, text).unwrap_err().contains(words), "{text}");
        }
    }
}
