//! A worker's command, and the fork server that such a command may start.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use duct::Expression;
use faultline_process::{Child, Received};
use faultline_protocol::Event;

/// All that a worker's process is started with.
#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub program: PathBuf,
    pub argument: OsString,
    /// `None` removes the variable.
    pub env: BTreeMap<String, Option<OsString>>,
}

impl Launch {
    pub fn command(&self, job: Option<&PathBuf>) -> Expression {
        let command =
            duct::cmd(&self.program, [self.argument.clone()].into_iter().chain(job.map(OsString::from)));
        self.env.iter().fold(faultline_process::with_fixed_addresses(&command), |command, (name, value)| {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            }
        })
    }
}

/// A Python that has imported its framework, and forks for each job.
pub struct Server {
    pub launch: Launch,
    pub child: Child,
}

/// Reads a fork server's output until it says that its child is gone; `false` if it does not.
pub fn await_exit(server: &mut Child, patience: Duration) -> bool {
    let start = Instant::now();
    while start.elapsed() < patience {
        match server.receive(Duration::from_millis(20)) {
            Received::Line(line) if matches!(serde_json::from_str(&line), Ok(Event::Exited { .. })) => {
                return true;
            }
            Received::Ended(_) => return false,
            _ => {}
        }
    }
    false
}
