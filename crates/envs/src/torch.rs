//! The environment that holds one release of torch.

use std::path::{Path, PathBuf};

use duct::Expression;
use pep440_rs::Version;

use crate::store::{Lease, digest};
use crate::{EnvError, Envs, Pin, Wheels, uv, wheels};

/// An interpreter with torch.
#[derive(Debug, Clone)]
pub struct Python {
    pub executable: PathBuf,
    lease: Option<Lease>,
}

impl Python {
    /// The user's own environment, which is never changed. Takes an interpreter, its name on PATH,
    /// or the folder of a virtual environment.
    pub fn own(path: &Path) -> Option<Self> {
        let mut places = vec![path.to_owned(), uv::in_venv(path, "python"), path.join("python.exe")];
        if path.components().count() == 1 {
            let folders: Vec<PathBuf> =
                std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
            places.extend(
                folders
                    .iter()
                    .flat_map(|folder| [folder.join(path), folder.join(path).with_added_extension("exe")]),
            );
        }
        // Not `canonicalize`: following the link would leave the virtual environment.
        let executable = std::path::absolute(places.into_iter().find(|place| place.is_file())?).ok()?;
        Some(Self { executable, lease: None })
    }

    /// Whether faultline built it.
    pub fn is_managed(&self) -> bool {
        self.lease.is_some()
    }
}

fn from_source(command: Expression, source: &str) -> Expression {
    if source == wheels::DEFAULT {
        command.env_remove("UV_TORCH_BACKEND")
    } else {
        command.env("UV_TORCH_BACKEND", source)
    }
}

/// The package that decides an environment: `torch-directml` pins its own torch.
fn lead(wheels: Wheels) -> &'static str {
    if wheels == Wheels::DirectMl { "torch-directml" } else { "torch" }
}

impl Envs {
    /// Whether a pin chooses the environment itself, and is not laid over it.
    pub fn is_base(pin: &Pin) -> bool {
        ["torch", "torch-directml"].contains(&&*pin.package)
    }

    /// The environment for these wheels: at the release that `pins` name, or else the newest.
    pub fn torch(&self, wheels: Wheels, pins: &[Pin]) -> Result<Python, EnvError> {
        let base = pins.iter().filter(|pin| pin.package == "torch" || pin.package == lead(wheels));
        let mut wanted: Vec<String> = base.map(Pin::to_string).collect();
        if !pins.iter().any(|pin| pin.package == lead(wheels)) {
            wanted.push(lead(wheels).into());
        }
        let (source, chosen) = self.resolve(wheels, &wanted, pins)?;
        let torch = if wheels == Wheels::DirectMl {
            Version::new([2, 4])
        } else {
            chosen.version.clone().without_local()
        };
        let mut requirements = vec![chosen.to_string(), wheels::numpy(&torch).into()];
        requirements.extend(
            wanted
                .iter()
                .filter(|wanted| wheels == Wheels::DirectMl && wanted.starts_with("torch=="))
                .cloned(),
        );
        let name = format!(
            "envs/{}-{}-{}",
            chosen.package,
            chosen.version,
            digest(&[&source, &requirements.join(" ")])
        );
        let is_new = !self.root.join(&name).exists();
        let lease = self.lease(&name, |folder| {
            (self.tell)(&format!("installing {chosen}; this is done once, and can take minutes and 5 GB"));
            let failed = |why| EnvError::Install { what: chosen.to_string(), why };
            let python = wheels::pythons(&torch).map(|pythons| format!("--python={pythons}"));
            let make = [
                "venv".into(),
                "--no-project".into(),
                "--allow-existing".into(),
                folder.as_os_str().to_owned(),
            ];
            uv::run(&self.uv(make.into_iter().chain(python.map(Into::into)))?, "").map_err(failed)?;
            let install = ["pip", "install", "--only-binary=torch", "-r", "-", "--python"]
                .map(Into::into)
                .into_iter()
                .chain([folder.as_os_str().to_owned()]);
            uv::run(&from_source(self.uv(install)?, &source), &requirements.join("\n")).map_err(failed)?;
            Ok(format!("{chosen} ({source} wheels)"))
        })?;
        if is_new {
            self.keep_under_cap();
        }
        Ok(Python { executable: uv::in_venv(&lease.folder, "python"), lease: Some(lease) })
    }

    /// The first source that has what is wanted, and the release of the lead package that it gives.
    fn resolve(&self, wheels: Wheels, wanted: &[String], pins: &[Pin]) -> Result<(String, Pin), EnvError> {
        let pinned =
            pins.iter().find(|pin| pin.package == "torch").and_then(|pin| wheels::pythons(&pin.version));
        // Wheels are looked up for a Python that the release has, which need not be installed yet.
        let python = match pinned {
            Some(pythons) if pythons.ends_with("3.10") || pythons.ends_with("3.11") => Some("3.9"),
            Some(_) => Some("3.10"),
            None => (wheels == Wheels::DirectMl).then_some("3.10"),
        };
        let (sources, what) = (wheels.sources(), wanted.join(" "));
        let parse = |answer: &str| {
            answer
                .split_once(' ')
                .and_then(|(source, pin)| Some((source.to_owned(), pin.parse::<Pin>().ok()?)))
        };
        let answer = self.remembered(
            &[&sources.join(" "), &what],
            |answer| parse(answer).is_some(),
            || {
                let mut args = vec![
                    "pip",
                    "compile",
                    "-",
                    "--quiet",
                    "--no-header",
                    "--no-annotate",
                    "--only-binary=torch",
                ];
                args.extend(if wheels == Wheels::DirectMl { ["--prerelease=allow"] } else { ["--no-deps"] });
                args.extend(python.into_iter().flat_map(|python| ["--python-version", python]));
                let mut complaints = Vec::new();
                for source in &sources {
                    // An index that cannot be reached is not worth a wait when another is left to try.
                    let retries = if Some(source) == sources.last() { "2" } else { "0" };
                    match uv::run(
                        &from_source(self.uv(&args)?, source).env("UV_HTTP_RETRIES", retries),
                        &wanted.join("\n"),
                    ) {
                        Ok(output) => match output
                            .lines
                            .iter()
                            .find(|line| line.starts_with(&format!("{}==", lead(wheels))))
                        {
                            Some(line) => return Ok(format!("{source} {line}")),
                            None => complaints.push("uv chose no release".into()),
                        },
                        Err(why) => complaints.push(why),
                    }
                }
                Err(EnvError::Install { what: what.clone(), why: complaints.pop().unwrap_or_default() })
            },
        )?;
        parse(&answer).ok_or_else(|| EnvError::Install { what, why: format!("uv answered `{answer}`") })
    }
}
