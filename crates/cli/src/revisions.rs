//! What `gate` and `bisect --commits` share: the project's checks, ready to be run on its revisions.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use faultline_gate::{Layout, Limits, Plan, Revision};
use faultline_program::DType;
use faultline_project::Repository;
use faultline_record::Backend;
use faultline_runner::{Progress, RunError, Runner, Selection, Target};

use crate::args::{self, Backends, Stack};
use crate::project;

const USUAL_LIMIT: f64 = 10.0;

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|own: &f64| *own > 0.0 && own.is_finite()).ok_or("write a percentage above 0, such as 10")
}

#[derive(Debug, clap::Args)]
pub struct Comparing {
    /// By how many percent it/s may drop [default: the project's, or 10]
    #[arg(long, value_name = "PERCENT", value_parser = |text: &str| percent(text).and_then(|own| if own < 100.0 { Ok(own) } else { Err("it/s cannot drop by 100% or more") }))]
    slower: Option<f64>,
    /// By how many percent peak memory may rise [default: the project's, or 10]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    larger: Option<f64>,
    /// The time for more rounds, where three leave a difference inside the noise
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = args::seconds)]
    budget: Duration,
    /// Threads on the CPU. Several wait for each other on a busy machine, which drowns any difference
    #[arg(long, value_name = "N", default_value = "1", value_parser = args::threads())]
    threads: u32,
}

/// `filters` name checks, their files or their folders.
pub fn layout(stack: &mut Stack, filters: &[String], results: Option<&Path>) -> anyhow::Result<Layout> {
    let root = project::current()?.map_or(project::absolute(".".as_ref()), |own| own.root.clone());
    let repository = Repository::around(&root)
        .map_err(|why| anyhow!("this compares commits, so run it in a git repository: {why}"))?;
    let named = filters.iter().map(|own| project::absolute(own.as_ref())).filter(|own| own.exists());
    let folders =
        named.filter_map(|own| if own.is_dir() { Some(own) } else { own.parent().map(Path::to_owned) });
    stack.add_the_projects()?;
    Ok(Layout {
        repository,
        root,
        checks: folders.chain([project::absolute(&project::scenarios())]).collect(),
        install: stack.take_folders(),
        results: project::absolute(results.unwrap_or(&project::results())),
    })
}

/// As `head` has them.
pub fn checks(layout: &Layout, head: &Revision, filters: &[String]) -> anyhow::Result<Vec<Selection>> {
    let placed = |path: &Path| layout.in_revision(&project::absolute(path), head);
    let is_path = |own: &str| faultline_casefile::is_case_file(own.as_ref()) || Path::new(own).is_dir();
    let moved =
        |own: &String| if is_path(own) { placed(own.as_ref()).to_string_lossy().into() } else { own.clone() };
    let (folder, filters): (PathBuf, Vec<String>) =
        (placed(&project::scenarios()), filters.iter().map(moved).collect());
    // Messages name the user's own files, and not their copies.
    let (copy, own) = (layout.in_revision(&layout.repository.top, head), &layout.repository.top);
    let restored = |error: anyhow::Error| {
        anyhow!(format!("{error:#}").replace(&*copy.to_string_lossy(), &format!("{}/", own.display())))
    };
    let mut all = crate::catalogue::select_in(&folder, &filters).map_err(restored)?;
    all.retain(|own| !filters.is_empty() || own.scenario.file.is_some());
    if all.is_empty() {
        bail!("there are no checks in {}; `faultline new NAME` writes one", project::scenarios().display());
    }
    Ok(all)
}

/// Those that were named; or else torch's, and those that a check names.
pub fn targets(
    runner: &mut Runner,
    backends: &Backends,
    checks: &[Selection],
    progress: &dyn Progress,
) -> anyhow::Result<Vec<Target>> {
    let is_torchs = |own: &Backend| faultline_adapters::is_base(*own, "torch");
    let named = checks.iter().flat_map(|own| own.scenario.runs_on.backends()).copied();
    let mut usual: Vec<Backend> = faultline_runner::candidates();
    usual.retain(|own| !backends.is_empty() || is_torchs(own));
    usual.extend(named.filter(|&own| faultline_runner::impossible(own).is_none()));
    let has_work = |backend: &Backend| {
        checks.iter().any(|own| {
            own.scenario.runs_on.has_backend(*backend)
                || (own.scenario.guessed_backends && is_torchs(backend))
        })
    };
    let mut all = Vec::new();
    for backend in backends.chosen(&usual).into_iter().filter(has_work) {
        match runner.targets(backend)? {
            Ok(found) => all.extend(found),
            Err(missing) if backends.required().contains(&backend) => {
                return Err(RunError::Stopped(format!("{backend} cannot run: {}", missing.why)).into());
            }
            Err(missing) => progress.note(&format!("note: {backend} cannot run: {}", missing.why)),
        }
    }
    Ok(all)
}

impl Comparing {
    pub fn open(&self, stack: Stack, progress: Rc<dyn Progress>) -> anyhow::Result<Runner> {
        stack.open(progress, |options| options.threads = Some(self.threads))
    }

    /// A sentence for each limit that the project file has raised since the revision in this folder.
    pub fn raised_limits(&self, base: &Path) -> anyhow::Result<Vec<String>> {
        let (now, before) = (project::current()?, faultline_project::Project::find(base).ok().flatten());
        let limits = |own: Option<&faultline_project::Project>| {
            [own.and_then(|own| own.slower), own.and_then(|own| own.larger)]
                .map(|own| own.unwrap_or(USUAL_LIMIT))
        };
        let flags = [("slower", self.slower), ("larger", self.larger)].into_iter();
        let all = flags.zip(limits(before.as_ref()).into_iter().zip(limits(now)));
        let raised = all.filter(|((_, flag), (before, now))| flag.is_none() && now > before);
        Ok(raised
            .map(|((key, _), (before, now))| {
                format!("The limit `{key}` was raised from {before}% to {now}%.")
            })
            .collect())
    }

    pub fn plan<'a>(
        &self,
        layout: &'a Layout,
        (selections, targets): (Vec<Selection>, Vec<Target>),
        dtypes: Vec<DType>,
        progress: &'a dyn Progress,
    ) -> anyhow::Result<Plan<'a>> {
        let project = project::current()?;
        let limits = Limits {
            slower: self.slower.or(project.and_then(|own| own.slower)).unwrap_or(USUAL_LIMIT),
            larger: self.larger.or(project.and_then(|own| own.larger)).unwrap_or(USUAL_LIMIT),
        };
        Ok(Plan { layout, selections, targets, dtypes, limits, budget: self.budget, progress })
    }
}
