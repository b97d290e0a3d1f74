//! What `watch` and `diagnose` share: each follows a command of the user's, and records it only when asked.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use faultline_record::{Line, Run, Writer};
use faultline_runner::Request;

use crate::args;

#[derive(Debug, clap::Args)]
pub struct Recording {
    /// Record the run in this folder
    #[arg(long, value_name = "DIR")]
    results: Option<PathBuf>,
    /// This machine's name in the results [default: its system and a hash of its host name]
    #[arg(long, value_name = "NAME", value_parser = args::machine)]
    machine: Option<String>,
}

pub type Recorded = Option<(Run, Writer)>;

impl Recording {
    /// What describes the run, and whether it is to be recorded. A folder that cannot take it is an error.
    pub fn request(&self) -> anyhow::Result<(Request, bool)> {
        let mut request = Request::new(Vec::new(), self.results.clone().unwrap_or_default());
        request.machine = self.machine.clone().unwrap_or(request.machine);
        self.results.iter().try_for_each(|results| Writer::prepare(results, &request.machine).map(drop))?;
        Ok((request, self.results.is_some()))
    }

    /// Before the command starts, so that hours of it are not followed in vain.
    pub fn open(&self) -> anyhow::Result<Recorded> {
        let (request, true) = self.request()? else { return Ok(None) };
        let run = request.describe();
        let mut writer = Writer::create(&request.results, &run)?;
        writer.append(&Line::Run(Box::new(run.clone())))?;
        Ok(Some((run, writer)))
    }
}

pub fn record(recorded: Recorded, line: &Line) -> anyhow::Result<()> {
    if let Some((_, mut writer)) = recorded {
        writer.append(line)?;
        say!("results are in {}", writer.path().display());
    }
    Ok(())
}

pub fn discard(recorded: Recorded) {
    recorded.into_iter().for_each(|(_, writer)| writer.discard());
}

/// Exits as a shell would.
pub fn cannot_start(program: &OsStr, cause: &io::Error, recorded: Recorded) -> ! {
    discard(recorded);
    let (status, remedy) = match cause.kind() {
        ErrorKind::NotFound => (127, "Give the program and each argument as a word of its own"),
        _ => (126, "Make it executable, or put its interpreter before it"),
    };
    say!("error: cannot start {}: {cause}. {remedy}", program.display());
    std::process::exit(status)
}
