//! A few packages laid over an environment, without changing it.

use std::ffi::OsString;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::store::{Lease, digest};
use crate::{EnvError, Envs, Pin, Python, normalise, uv};

/// A folder to put first on `sys.path`.
#[derive(Debug, Clone)]
pub struct Overlay {
    lease: Lease,
    /// It hides a package of the environment, so it has to be in place before torch is imported.
    pub shadows: bool,
}

impl Overlay {
    pub(crate) fn of_a_project(lease: Lease) -> Self {
        Self { lease, shadows: false }
    }

    pub fn folder(&self) -> &Path {
        &self.lease.folder
    }
}

/// Prints a package's version without the seconds that importing it takes.
const VERSION: &str = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))";
/// Their releases of years ago have no wheels for today's Python, and today's mostly serve.
const COMPILED: [&str; 5] = ["numpy", "pillow", "psutil", "pyyaml", "regex"];

/// torch, and what it imports: an older release of these would break it.
const TORCHS_OWN: [&str; 8] =
    ["torch", "filelock", "fsspec", "jinja2", "markupsafe", "networkx", "sympy", "typing-extensions"];

/// Their newest releases install beside any torch, and refuse an old one only when they are used.
const NEED_A_RECENT_TORCH: [&str; 2] = ["diffusers", "transformers"];
/// For this long after its release they have served a torch.
const SERVED: SignedDuration = SignedDuration::from_hours(365 * 24);

fn pip(python: &Python, args: &[&str]) -> Vec<OsString> {
    ["pip"]
        .iter()
        .chain(args)
        .map(OsString::from)
        .chain(["--python".into(), python.executable.clone().into()])
        .collect()
}

fn failed(what: &str) -> impl Fn(String) -> EnvError {
    |why| EnvError::Install { what: what.into(), why }
}

impl Envs {
    /// The user's own environment may have changed since the last run, so nothing is remembered of it.
    fn about(
        &self,
        python: &Python,
        question: &str,
        ask: impl FnOnce() -> Result<String, EnvError>,
    ) -> Result<String, EnvError> {
        if python.is_managed() {
            self.remembered(&[&python.executable.to_string_lossy(), question], |_| true, ask)
        } else {
            ask()
        }
    }

    /// The version of `package` in the environment itself.
    #[doc(hidden)]
    pub fn installed(&self, python: &Python, package: &str) -> Option<String> {
        let ask = || {
            Ok(uv::run(&duct::cmd!(&python.executable, "-B", "-c", VERSION, package), "")
                .ok()
                .and_then(|mut output| output.lines.pop())
                .unwrap_or_default())
        };
        self.about(python, &format!("version of {package}"), ask).ok().filter(|version| !version.is_empty())
    }

    /// Exactly these releases, one to a line, and none of their dependencies.
    fn lay(&self, python: &Python, pins: &str, shadows: bool) -> Result<Overlay, EnvError> {
        let what = pins.replace('\n', " ");
        let lease = self.lease(
            &format!("envs/overlay-{}", digest(&[&python.executable.to_string_lossy(), pins])),
            |folder| {
                let args = pip(python, &["install", "-r", "-", "--no-deps"])
                    .into_iter()
                    .chain(["--target".into(), folder.into()]);
                uv::run(&self.uv(args)?, pins).map_err(failed(&what))?;
                Ok(what.clone())
            },
        )?;
        Ok(Overlay { lease, shadows })
    }

    /// What `python` lacks of `requirements` and their dependencies; `None` if it lacks nothing.
    /// Its torch is never replaced.
    pub fn overlay(&self, python: &Python, requirements: &[String]) -> Result<Option<Overlay>, EnvError> {
        self.overlay_as_of(python, requirements, None)
    }

    /// As [`Self::overlay`], but where diffusers or transformers is wanted at any release and torch is
    /// over a year old, all come as they were when it was one year old.
    pub fn fitting_overlay(
        &self,
        python: &Python,
        requirements: &[String],
    ) -> Result<Option<Overlay>, EnvError> {
        let is_choosy =
            |name: &String| normalise(name).is_some_and(|name| NEED_A_RECENT_TORCH.contains(&&*name));
        let day = if requirements.iter().any(is_choosy) { self.last_day(python, requirements) } else { None };
        self.overlay_as_of(python, requirements, day)
    }

    /// `None` for a recent torch, and where the index gives no dates.
    fn last_day(&self, python: &Python, requirements: &[String]) -> Option<Timestamp> {
        let after = |pin: Pin, time: SignedDuration| {
            let (releases, version) = (self.releases(&pin.package).ok()?, pin.version.without_local());
            releases.into_iter().find(|release| release.version == version)?.uploaded?.checked_add(time).ok()
        };
        let torch =
            self.installed(python, "torch").and_then(|version| format!("torch=={version}").parse().ok());
        // What is pinned has to have come out by then.
        let pinned =
            requirements.iter().filter_map(|pin| after(pin.parse().ok()?, SignedDuration::from_hours(24)));
        let day = torch.and_then(|torch| after(torch, SERVED)).map(|day| pinned.fold(day, Ord::max));
        day.filter(|day| *day < Timestamp::now())
    }

    fn overlay_as_of(
        &self,
        python: &Python,
        requirements: &[String],
        day: Option<Timestamp>,
    ) -> Result<Option<Overlay>, EnvError> {
        let then = day.map(|day| format!(" as of {}, to suit this torch", day.strftime("%Y-%m-%d")));
        let what = requirements.join(" ") + &then.unwrap_or_default();
        let plan = self.about(python, &what, || {
            (self.tell)(&format!("getting {what}"));
            let held = self.installed(python, "torch").map(|version| format!("torch=={version}"));
            let wanted: Vec<String> = requirements.iter().cloned().chain(held).collect();
            let args = pip(python, &["install", "-r", "-", "--dry-run"]).into_iter();
            let args = args.chain(day.map(|day| format!("--exclude-newer={day}").into()));
            Ok(uv::run(&self.uv(args)?, &wanted.join("\n")).map_err(failed(&what))?.errors)
        })?;
        let changes = |sign: &str| {
            plan.lines()
                .filter_map(|line| line.trim().strip_prefix(sign)?.parse::<Pin>().ok())
                .map(|pin| pin.to_string())
                .collect::<Vec<_>>()
        };
        let added = changes("+ ").join("\n");
        (!added.is_empty()).then(|| self.lay(python, &added, !changes("- ").is_empty())).transpose()
    }

    /// One release alone, which takes a fraction of a second.
    pub fn release(&self, python: &Python, pin: &Pin) -> Result<Overlay, EnvError> {
        self.lay(python, &pin.to_string(), self.installed(python, &pin.package).is_some())
    }

    /// What a release would have brought with it on the day that it came out, apart from torch.
    /// With `compiled` that includes NumPy and the like, where they install.
    pub fn companions(
        &self,
        python: &Python,
        pin: &Pin,
        uploaded: Timestamp,
        compiled: bool,
    ) -> Result<Overlay, EnvError> {
        let what = format!("what {pin} came with");
        let day = format!(
            "--exclude-newer={}",
            uploaded.checked_add(SignedDuration::from_hours(24)).unwrap_or(uploaded)
        );
        let resolve = |left_out: &[&str]| {
            self.about(python, &format!("{what} without {left_out:?} {TORCHS_OWN:?}"), || {
                // A requirement that holds on no system is how uv is told to leave a package out.
                let never: String = left_out
                    .iter()
                    .chain(&TORCHS_OWN)
                    .map(|package| format!("{package}; sys_platform == 'never'\n"))
                    .collect();
                let overrides = self.root.join(format!("without-{}.txt", digest(&[&never])));
                crate::store::replace(&overrides, &never).map_err(crate::error::at(&self.root))?;
                let args = pip(
                    python,
                    &["compile", "-", "--quiet", "--no-header", "--no-annotate", "--only-binary=:all:", &day],
                )
                .into_iter()
                .chain(["--override".into(), overrides.into()]);
                // Old packages take `pkg_resources` for granted.
                let output =
                    uv::run(&self.uv(args)?, &format!("{pin}\nsetuptools")).map_err(failed(&what))?;
                Ok(output
                    .lines
                    .iter()
                    .filter(|line| line.parse::<Pin>().is_ok_and(|other| other.package != pin.package))
                    .cloned()
                    .collect::<Vec<_>>()
                    .join("\n"))
            })
        };
        let pins = if compiled { resolve(&[]).or_else(|_| resolve(&COMPILED)) } else { resolve(&COMPILED) }?;
        self.lay(python, &pins, compiled)
    }
}
