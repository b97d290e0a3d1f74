use std::io::{self, PipeWriter, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use duct::{Expression, Handle};

use crate::interrupt::{leftovers, stop_if_interrupted};
use crate::pipes::{self, Tail};
use crate::tree::{self, Tree};

/// How long a killed child may take. One that is stuck inside a driver never goes.
const DYING: Duration = Duration::from_secs(10);

/// How a process ended. Both are `None` if it could not be ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl Exit {
    /// By a signal, or on Windows by an exception, whose codes have the top bit set.
    pub fn is_crash(self) -> bool {
        self.code.is_none_or(|code| code < 0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal, self.signal.and_then(tree::signal_name)) {
            (_, _, Some(name)) => f.write_str(name),
            (_, Some(signal), _) => write!(f, "signal {signal}"),
            (Some(code @ ..0), ..) => write!(f, "exception {code:#x}"),
            (Some(code), ..) => write!(f, "exit status {code}"),
            _ => f.write_str("no exit status"),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    Line(String),
    /// Nothing yet.
    Silence,
    Ended(Exit),
}

/// A process with pipes on all three streams. Dropping it ends it and all that it started.
pub struct Child {
    handle: Handle,
    tree: Arc<Tree>,
    input: Option<PipeWriter>,
    lines: Receiver<String>,
    errors: Tail,
    exit: Option<Exit>,
}

impl Child {
    /// On Linux the child also ends with the thread that calls this.
    pub fn spawn(command: &Expression) -> io::Result<Self> {
        let ((stdin, input), (lines, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let command =
            command.stdin_file(stdin).stdout_file(stdout).stderr_file(stderr).unchecked().before_spawn(
                |command| {
                    tree::prepare(command);
                    Ok(())
                },
            );
        let mut leftovers = leftovers();
        let handle = command.start()?;
        let tree = Arc::new(Tree::adopt(handle.pids()[0]).inspect_err(|_| _ = handle.kill())?);
        leftovers.trees.retain(|tree| tree.strong_count() > 0);
        leftovers.trees.push(Arc::downgrade(&tree));
        Ok(Self {
            handle,
            tree,
            input: Some(input),
            lines: pipes::lines(lines),
            errors: Tail::follow(errors),
            exit: None,
        })
    }

    /// A child that is gone cannot be told anything, which `receive` will show.
    pub fn send(&mut self, line: &str) {
        if let Some(input) = &mut self.input {
            _ = input.write_all(format!("{line}\n").as_bytes());
        }
    }

    /// The next line of standard output. The end is reported after the last line.
    pub fn receive(&mut self, patience: Duration) -> Received {
        let closed = match self.lines.recv_timeout(patience) {
            Ok(line) => return Received::Line(line),
            Err(reason) => reason == RecvTimeoutError::Disconnected,
        };
        match self.wait(if closed { patience } else { Duration::ZERO }) {
            Some(exit) => self
                .lines
                .recv_timeout(Duration::from_millis(200))
                .map_or(Received::Ended(exit), Received::Line),
            None => Received::Silence,
        }
    }

    fn wait(&mut self, patience: Duration) -> Option<Exit> {
        let start = Instant::now();
        while self.exit.is_none() {
            if let Ok(Some(output)) = self.handle.try_wait() {
                self.exit = Some(Exit { code: output.status.code(), signal: tree::signal(output.status) });
                // What it started goes with it.
                self.tree.kill();
                stop_if_interrupted();
            } else if start.elapsed() >= patience {
                break;
            } else {
                thread::sleep(Duration::from_millis(1));
            }
        }
        self.exit
    }

    pub fn is_alive(&mut self) -> bool {
        self.wait(Duration::ZERO).is_none()
    }

    /// Ends the whole tree.
    pub fn kill(&mut self) {
        if self.exit.is_none() {
            self.tree.kill();
            self.exit = self.wait(DYING).or(Some(Exit::default()));
        }
    }

    /// The end of its standard error, since the last call.
    pub fn take_errors(&self) -> String {
        self.errors.take(if self.exit.is_some() { Duration::from_millis(200) } else { Duration::ZERO })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    pub exit: Exit,
    pub lines: Vec<String>,
    pub errors: String,
}

/// Runs a command to its end, with `input` on standard input.
pub fn output(command: &Expression, input: &str, limit: Duration) -> io::Result<Output> {
    let (mut child, start, mut lines) = (Child::spawn(command)?, Instant::now(), Vec::new());
    child.send(input);
    child.input = None;
    while start.elapsed() < limit {
        match child.receive(Duration::from_millis(20)) {
            Received::Line(line) => lines.push(line),
            Received::Silence => {}
            Received::Ended(exit) => return Ok(Output { exit, lines, errors: child.take_errors() }),
        }
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("it did not finish in {} s", limit.as_secs())))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_named_after_the_last_line() {
        let ended =
            output(&duct::cmd!("sh", "-c", "cat; echo why >&2; kill -SEGV $$"), "one", DYING).unwrap();
        assert_eq!(
            (ended.lines, &*ended.errors, &*ended.exit.to_string()),
            (vec!["one".to_owned()], "why\n", "SIGSEGV")
        );
    }

    #[test]
    fn killing_a_child_ends_its_grandchildren() {
        let mut child = Child::spawn(&duct::cmd!("sh", "-c", "sleep 600 & echo started; wait")).unwrap();
        assert_eq!(child.receive(DYING), Received::Line("started".into()));
        child.kill();
        // The pipe closes only when `sleep`, which shares it, is gone too.
        assert_eq!(child.lines.recv_timeout(DYING), Err(RecvTimeoutError::Disconnected));
    }
}
