//! Runs a program that knows nothing of faultline, and has its ops checked in another process as they
//! run. `docs/diagnose.md` describes it.
#![doc(hidden)]

mod call;
mod checking;
mod confirm;
mod cures;
mod endings;
mod entry;
mod input;
mod known;
mod model;
mod piles;
mod shrinking;
mod spool;
mod trial;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use faultline_record::{Blame, Diagnosis, Fault};
use faultline_runner::{Options, Progress, RunError, Runner};
use faultline_scenario::Scenario;

use checking::{Checking, Found};
use confirm::Confirming;
pub use model::diagnose_model;
pub use piles::watch_inside;
use spool::Spool;

/// So many faults are shrunk and cured. Each takes about a minute.
const MOST_CASES: usize = 3;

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
    let mut command =
        entry::command(plan.command, &plan.options.cache, &spool).map_err(host.scratch_error())?;
    command.env("FAULTLINE_SPOOL_BUDGET", plan.budget.as_secs_f64().to_string());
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
    // After a wrong kernel, an overflow may be that kernel's doing.
    if all.iter().all(|own| own.fault.verdict != Blame::BackendFault) {
        all.extend(endings::overflow(spool));
        diagnosis.notes.extend(endings::harmless_overflow(spool).filter(|_| all.is_empty()));
    }
    all.extend(endings::stop(spool, &diagnosis));
    let mut cases = 0;
    for Found { mut fault, call } in all {
        if let (Some(call), Some(backend), Some((runner, cpu))) = (call, fault.backend, &mut checking.checker)
        {
            cases += 1;
            let mut confirm = || {
                let target = checking::first_target(runner, backend)?;
                plan.progress.note(&format!("faultline: trying {} alone, and shrinking it", fault.op));
                let mut confirming = Confirming {
                    runner,
                    target: &target,
                    cpu,
                    out: &plan.out,
                    known: plan.known,
                    files: &mut files,
                };
                confirming.confirm(call.clone()?, &mut fault).map_err(|why| why.to_string())
            };
            let done = if cases > MOST_CASES {
                Err(format!("that is done for the first {MOST_CASES} faults."))
            } else {
                confirm()
            };
            fault.notes.extend(done.err().map(|why| format!("It was not tried alone: {why}")));
        }
        diagnosis.faults.push(fault);
    }
    let usual = if diagnosis.checked == 0 { Blame::Inconclusive } else { Blame::Clean };
    diagnosis.verdict = diagnosis.faults.iter().map(|fault| fault.verdict).min().unwrap_or(usual);
    diagnosis.notes.extend(entry::failure(spool));
    if !status.success() && diagnosis.faults.is_empty() && diagnosis.checked > 0 {
        diagnosis
            .notes
            .push(format!("The program ended with {status}, so only what it did until then was checked."));
    }
    Diagnosed { diagnosis, status, files }
}
