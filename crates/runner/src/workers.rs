//! Starting the process for a job. Every job gets a new one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Instant;

use faultline_process::{Child, Exit};
use faultline_protocol::{Failure, Job};

use crate::launch::{Launch, Server};
use crate::limits::Limits;
use crate::observed::{Ending, Observed};
use crate::supervise::{Link, supervise};
use crate::{RunError, Runner, Target};

const SIGKILL: i32 = 9;
/// An idle server holds a few hundred megabytes.
const KEPT_SERVERS: usize = 6;

impl Runner {
    /// Runs `job` to its end. With `warm`, its process may be a fork of one that has imported the framework.
    pub(crate) fn attempt(
        &mut self,
        target: &Target,
        mut job: Job,
        env: &BTreeMap<String, String>,
        warm: bool,
        limits: Limits,
    ) -> Result<Observed, RunError> {
        let launch = self.launch(target, &mut job, env);
        let seen = self.attempt_once(target, &launch, &job, warm, limits)?;
        // No library sends itself SIGKILL. Someone else, or the system, may have done it once.
        if !matches!(seen.ending, Ending::Died(Exit { signal: Some(SIGKILL), .. })) {
            return Ok(seen);
        }
        self.progress.note("a worker was killed from outside; its work is done again");
        self.attempt_once(target, &launch, &job, warm, limits)
    }

    fn attempt_once(
        &mut self,
        target: &Target,
        launch: &Launch,
        job: &Job,
        warm: bool,
        limits: Limits,
    ) -> Result<Observed, RunError> {
        let (path, start) = (job.folder.join("job.json"), Instant::now());
        serde_json::to_vec(job)
            .map_err(Into::into)
            .and_then(|text| std::fs::write(&path, text))
            .map_err(self.scratch_error())?;
        let may_fork =
            warm && !self.options.cold && cfg!(target_os = "linux") && !self.unforkable.contains(launch);
        let mut observed = None;
        if let Some(worker) = target.adapter.python().filter(|worker| may_fork && worker.forks())
            && let Some(mut server) = self.server(launch)
        {
            server.child.take_errors();
            server.child.send(&path.to_string_lossy());
            let seen = supervise(Link::Forked(&mut server.child), job, limits);
            // A server that died before it forked is no verdict on the job.
            observed = Some(seen).filter(|seen| {
                seen.started || !matches!(seen.ending, Ending::Died(exit) if exit.signal != Some(SIGKILL))
            });
            // An import that starts a GPU's runtime leaves every forked child without that GPU.
            observed = observed.filter(|seen| {
                let deviceless = seen.device.is_none() && worker.fork_may_lose(job.backend);
                !(deviceless && matches!(seen.ending, Ending::Failed(Failure::Unavailable(_))))
            });
            self.unforkable.extend(observed.is_none().then(|| launch.clone()));
            if server.child.is_alive() {
                self.servers.insert(0, server);
                self.servers.truncate(KEPT_SERVERS);
            }
        }
        let mut observed = observed.unwrap_or_else(|| match Child::spawn(&launch.command(Some(&path))) {
            Ok(mut child) => supervise(Link::Own(&mut child), job, limits),
            Err(cause) => Observed {
                ending: Ending::Failed(Failure::Unavailable(format!(
                    "cannot start {}: {cause}",
                    launch.program.display()
                ))),
                ..Observed::default()
            },
        });
        observed.seconds = start.elapsed().as_secs_f64();
        if let Some(failure) = observed.unraised_failure().filter(|_| observed.ending == Ending::Finished) {
            observed.ending = Ending::Failed(failure);
        }
        if observed.fallback.is_none() {
            observed.fallback = target.adapter.fallback(job.backend, &observed.errors).map(Into::into);
        }
        faultline_process::stop_if_interrupted();
        Ok(observed)
    }

    fn server(&mut self, launch: &Launch) -> Option<Server> {
        self.servers.retain_mut(|server| server.child.is_alive());
        match self.servers.iter().position(|server| server.launch == *launch) {
            Some(at) => Some(self.servers.remove(at)),
            None => Some(Server { child: Child::spawn(&launch.command(None)).ok()?, launch: launch.clone() }),
        }
    }

    fn launch(&self, target: &Target, job: &mut Job, case_env: &BTreeMap<String, String>) -> Launch {
        let mut env = BTreeMap::new();
        let mut set = |name: &str, value: Option<OsString>| env.insert(name.to_owned(), value);
        job.adapter.clone_from(&target.gpu);
        job.packages.clone_from(&target.packages);
        job.seed = self.options.seed;
        job.searched.clone_from(&self.options.searched);
        for (name, value) in target.adapter.variables(job) {
            set(name, value.map(Into::into));
        }
        let (program, argument) = match &target.python {
            Some(python) => {
                // Without bytecode, every import of torch takes seconds longer. The user's own
                // environment is not ours to write it into.
                set("PYTHONDONTWRITEBYTECODE", (!python.is_managed()).then(|| "1".into()));
                set("PYTHONUTF8", Some("1".into()));
                // The first would turn a script's asserts off, and the second keep it from exiting.
                set("PYTHONOPTIMIZE", None);
                set("PYTHONINSPECT", None);
                if python.is_managed() {
                    set("PYTHONHOME", None);
                }
                job.paths = target.overlays.iter().map(|overlay| overlay.folder().into()).collect();
                // Those modules ask for a GPU as they are imported, after which a fork cannot open one.
                let preloads = !target.preload.is_empty() && target.device.host_memory;
                set("FAULTLINE_PRELOAD", preloads.then(|| target.preload.join(" ").into()));
                // A framework looks for its plug-ins as it is imported.
                let is_early = preloads || faultline_adapters::is_plug_in(job.backend);
                if is_early || target.overlays.iter().any(|overlay| overlay.shadows) {
                    let inherited = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
                    set(
                        "PYTHONPATH",
                        std::env::join_paths(
                            job.paths.drain(..).chain(inherited.iter().flat_map(std::env::split_paths)),
                        )
                        .ok(),
                    );
                }
                // Last, so that every revision of it can be forked from one server.
                job.paths.splice(0..0, target.own.paths.clone());
                (job.directory, job.foreign) =
                    (target.own.code.directory.clone(), target.own.code.foreign.clone());
                (python.executable.clone(), self.python_workers[&job.backend.framework()].clone().into())
            }
            None => (self.options.executable.clone(), "worker".into()),
        };
        env.extend(case_env.iter().map(|(name, value)| (name.clone(), Some(value.into()))));
        Launch { program, argument, env }
    }
}
