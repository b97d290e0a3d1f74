//! Which release of torch to install, from where, and for which Pythons. uv's resolver is asked for
//! each Python by its number, so the answer does not depend on those that are installed.

use duct::Expression;

use crate::wheels::{self, Source};
use crate::{EnvError, Envs, Pin, Wheels, uv};

/// The worker needs Python 3.8.
const OLDEST_PYTHON: i16 = 8;

/// The minor versions of Python 3, the newest first. One comes out each autumn, 3.14 in 2025.
fn pythons() -> impl Iterator<Item = i16> {
    (OLDEST_PYTHON..=jiff::ZonedDateTime::now().year() - 2011).rev()
}

/// What uv chose of the package that decides an environment.
struct Choice {
    pin: Pin,
    index: String,
}

/// Why there is no choice.
enum Refusal {
    /// The index answered, and has nothing that fits.
    NoSolution(String),
    Failed(String),
}

impl Refusal {
    fn words(self) -> String {
        let (Self::NoSolution(why) | Self::Failed(why)) = self;
        why
    }
}

impl Envs {
    /// Makes a command of uv take torch from `source`.
    pub(crate) fn sourced(&self, command: Expression, source: &str) -> Result<Expression, String> {
        Ok(match Source::of(source) {
            Source::Own => command.env_remove("UV_TORCH_BACKEND"),
            Source::Named => command.env("UV_TORCH_BACKEND", source),
            Source::Beside(named) => {
                let ask = || {
                    let choice = self.newest("torch", named, "torch", "0");
                    let failed = |why| EnvError::Index { package: format!("torch for {named}"), why };
                    choice.map(|choice| choice.index).map_err(failed)
                };
                let index =
                    self.remembered(&["index of", named], |_| true, ask).map_err(|why| why.to_string())?;
                command.env_remove("UV_TORCH_BACKEND").env("UV_INDEX", index.replace(named, source))
            }
        })
    }

    fn choose(
        &self,
        lead: &str,
        source: &str,
        wanted: &str,
        python: i16,
        retries: &str,
    ) -> Result<Choice, Refusal> {
        let python = format!("--python-version=3.{python}");
        let (built, depth) = match lead {
            "torch" => ("--only-binary=torch", "--no-deps"),
            "torch-directml" => ("--only-binary=torch", "--prerelease=allow"),
            _ => ("--only-binary=:all:", "--no-deps"),
        };
        let args =
            ["pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", "--emit-index-annotation"];
        let command = self.uv(args.into_iter().chain([built, depth, &python]));
        let command =
            command.map_err(|error| error.to_string()).and_then(|command| self.sourced(command, source));
        let output = uv::run(&command.map_err(Refusal::Failed)?.env("UV_HTTP_RETRIES", retries), wanted)
            .map_err(|why| {
                if why.contains("No solution") { Refusal::NoSolution(why) } else { Refusal::Failed(why) }
            })?;
        let pin = |line: &str| line.parse::<Pin>().ok().filter(|pin| pin.package == lead);
        let choice = output.lines.iter().enumerate().find_map(|(at, line)| {
            let index = output.lines.get(at + 1).and_then(|next| next.trim().strip_prefix("# from "));
            Some(Choice { pin: pin(line)?, index: index.unwrap_or_default().into() })
        });
        match (choice, Source::of(source)) {
            (None, _) => Err(Refusal::Failed("uv chose no release".into())),
            // Where an index has no torch at all, uv goes on to the user's own, whose torch is for CUDA.
            (Some(choice), Source::Beside(_)) if !choice.index.contains(source) => {
                Err(Refusal::Failed(format!("there are no {source} wheels")))
            }
            (Some(choice), _) => Ok(choice),
        }
    }

    /// What the newest Python gets, of those that get anything. An old one is offered only old releases.
    fn newest(&self, lead: &str, source: &str, wanted: &str, retries: &str) -> Result<Choice, String> {
        let mut complaint = None;
        for python in pythons() {
            match self.choose(lead, source, wanted, python, retries) {
                Ok(choice) => return Ok(choice),
                Err(Refusal::NoSolution(why)) => _ = complaint.get_or_insert(why),
                Err(Refusal::Failed(why)) => return Err(why),
            }
        }
        Err(complaint.unwrap_or_default())
    }

    /// On the user's own index.
    pub(crate) fn newest_of(&self, package: &str) -> Result<Pin, String> {
        self.newest(package, wheels::DEFAULT, package, "2").map(|choice| choice.pin)
    }

    /// The Pythons for which `wanted` has wheels, as uv takes a range.
    pub(crate) fn pythons_for(&self, lead: &str, source: &str, wanted: &str) -> Result<String, String> {
        let mut fitting = Vec::new();
        for python in pythons() {
            match self.choose(lead, source, wanted, python, "2") {
                Ok(_) => fitting.push(python),
                Err(Refusal::NoSolution(_)) if fitting.is_empty() => {}
                Err(Refusal::NoSolution(_)) => break,
                Err(refusal) => return Err(refusal.words()),
            }
        }
        let (newest, oldest) =
            fitting.first().zip(fitting.last()).ok_or("it has wheels for no Python here")?;
        Ok(format!(">=3.{oldest},<3.{}", newest + 1))
    }

    /// The first source that has what is wanted, and the release of the lead package that it gives.
    pub(crate) fn resolve(&self, wheels: Wheels, wanted: &[String]) -> Result<(String, Pin), EnvError> {
        let (sources, what) = (wheels.sources(), wanted.join(" "));
        let parse = |answer: &str| {
            answer
                .split_once(' ')
                .and_then(|(source, pin)| Some((source.to_owned(), pin.parse::<Pin>().ok()?)))
        };
        let ask = || {
            let mut complaint = String::new();
            for source in &sources {
                // An index that cannot be reached is not worth a wait when another is left to try.
                let retries = if Some(source) == sources.last() { "2" } else { "0" };
                match self.newest(wheels.lead(), source, &wanted.join("\n"), retries) {
                    Ok(Choice { pin, .. }) => {
                        if what == "torch" && source != wheels::DEFAULT {
                            self.tell_if_behind(source, &pin);
                        }
                        return Ok(format!("{source} {pin}"));
                    }
                    Err(why) => complaint = why,
                }
            }
            Err(EnvError::Install { what: what.clone(), why: complaint })
        };
        let answer = self.remembered(&[&sources.join(" "), &what], |answer| parse(answer).is_some(), ask)?;
        parse(&answer).ok_or_else(|| EnvError::Install { what, why: format!("uv answered `{answer}`") })
    }

    /// PyTorch moves on to new versions of CUDA and ROCm, and leaves the last release on the old ones' indexes.
    fn tell_if_behind(&self, source: &str, chosen: &Pin) {
        let releases = self.releases(&chosen.package).unwrap_or_default().into_iter();
        let stable = releases.filter(|release| !release.yanked && release.version.is_stable());
        if let Some(newest) =
            stable.map(|release| release.version).max().filter(|newest| *newest > chosen.version)
        {
            (self.tell)(&format!(
                "torch {newest} is out, but the {source} wheels end at {}; FAULTLINE_TORCH_WHEELS chooses others",
                chosen.version
            ));
        }
    }
}
