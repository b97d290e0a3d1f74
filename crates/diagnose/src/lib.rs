//! Runs a program that knows nothing of faultline, and has its ops checked in another process as they
//! run. `docs/diagnose.md` describes it.
#![doc(hidden)]

mod call;
mod checking;
mod confirm;
mod cures;
mod endings;
mod input;
mod known;
mod shrinking;
mod spool;
mod trial;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::time::Duration;
use std::{env, fs, io};

use faultline_record::{Blame, Diagnosis, Fault};
use faultline_runner::{Options, Progress, RunError, Runner};
use faultline_scenario::Scenario;

use checking::{Checking, Found};
use confirm::Confirming;
use spool::Spool;

/// So many faults are shrunk and cured. Each takes about a minute.
const MOST_CASES: usize = 3;
const UNSEEN: &str = "No Python that it started let faultline in. One that runs with -I, -E or -S does not, nor does an \
    embedded one with a `._pth` file, as ComfyUI's portable build has. Start the program with a Python that reads PYTHONPATH.";

pub struct Plan<'a> {
    pub command: &'a [OsString],
    /// How long the program may be held up so that every call is checked.
    pub budget: Duration,
    /// Where the user will find the files.
    pub out: PathBuf,
    pub known: &'a [Scenario],
    pub options: Options,
    pub progress: Rc<dyn Progress>,
    /// Is told of each fault at once.
    pub found: &'a dyn Fn(&Fault),
}

#[derive(Debug)]
pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    pub status: ExitStatus,
    /// For `out`, each with its name.
    pub files: Vec<(String, Vec<u8>)>,
}

/// The inner error says why the command did not start.
pub fn diagnose(plan: &Plan<'_>) -> Result<io::Result<Diagnosed>, RunError> {
    let host = Runner::open(plan.options.clone(), plan.progress.clone())?;
    let folder = host.folder()?;
    let spool = Spool(folder.path());
    let worker =
        faultline_worker_torch::install(&plan.options.cache.join("workers")).map_err(host.scratch_error())?;
    let others = env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
    let path =
        env::join_paths([worker.join("boot")].into_iter().chain(others.iter().flat_map(env::split_paths)));
    let mut command = Command::new(&plan.command[0]);
    command.args(&plan.command[1..]).env("PYTHONPATH", path.map_err(|why| RunError::Usage(why.to_string()))?);
    command
        .env("FAULTLINE_SPOOL", spool.0)
        .env("FAULTLINE_SPOOL_BUDGET", plan.budget.as_secs_f64().to_string());
    let mut checking = Checking::new(plan, &spool);
    let status = std::thread::scope(|scope| {
        let running = scope.spawn(|| {
            let status = faultline_watch::run_unwatched(&mut command);
            _ = fs::write(spool.0.join("ended"), "");
            status
        });
        checking.follow(|| running.is_finished());
        running.join().expect("waiting does not panic")
    });
    Ok(status.map(|status| conclude(plan, &spool, checking, status)))
}

fn conclude(plan: &Plan<'_>, spool: &Spool<'_>, mut checking: Checking<'_>, status: ExitStatus) -> Diagnosed {
    let (mut diagnosis, mut files) = (checking.counts(), Vec::new());
    diagnosis.name = faultline_watch::name(plan.command);
    (diagnosis.exit_code, diagnosis.signal) = (status.code(), faultline_watch::signal(status));
    let mut all = std::mem::take(&mut checking.found);
    let overflows = endings::overflows(spool, &all);
    all.extend(overflows.into_iter().chain(endings::stop(spool, &diagnosis)));
    let mut cases = 0;
    for Found { mut fault, call } in all {
        if let (Some(call), Some(backend), Some((runner, cpu))) = (call, fault.backend, &mut checking.checker)
        {
            fault.notes.extend(call.iter().flat_map(|call| known::like(call, backend, plan.known)));
            cases += 1;
            let mut confirm = || {
                let target = runner
                    .targets(backend)
                    .map_err(|why| why.to_string())?
                    .map_err(|missing| missing.why)?
                    .remove(0);
                plan.progress.note(&format!("faultline: trying {} alone, and shrinking it", fault.op));
                let mut confirming =
                    Confirming { runner, target: &target, cpu, out: &plan.out, files: &mut files };
                confirming.confirm(call.clone()?, &mut fault).map_err(|why| why.to_string())
            };
            let done = if cases > MOST_CASES {
                Err(format!("only the first {MOST_CASES} faults are"))
            } else {
                confirm()
            };
            fault.notes.extend(done.err().map(|why| format!("It was not tried alone: {why}")));
        }
        diagnosis.faults.push(fault);
    }
    let usual = if diagnosis.checked == 0 { Blame::Inconclusive } else { Blame::Clean };
    diagnosis.verdict = diagnosis.faults.iter().map(|fault| fault.verdict).min().unwrap_or(usual);
    diagnosis.notes.extend(match (spool.text("started"), spool.text("refused"), &diagnosis.torch) {
        (None, ..) => Some(UNSEEN.into()),
        (_, Some(why), _) => Some(format!("{why}. It takes torch 2.0 or later.")),
        (_, _, None) => Some("The program never imported torch.".into()),
        _ => None,
    });
    if !status.success() && diagnosis.faults.is_empty() && diagnosis.checked > 0 {
        diagnosis
            .notes
            .push(format!("The program ended with {status}, so only what it did until then was checked."));
    }
    Diagnosed { diagnosis, status, files }
}
