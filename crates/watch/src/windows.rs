//! The command on Windows. Its output goes through pipes, so it sees no console there.

use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use faultline_record::Bytes;

use crate::output::Output;

/// For the last output, where something that the command started keeps a pipe open.
const DRAINING: Duration = Duration::from_secs(2);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Child {
    child: std::process::Child,
    relays: Vec<JoinHandle<()>>,
}

fn relay(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
    stream: usize,
    output: &Arc<Mutex<Output>>,
) -> JoinHandle<()> {
    let output = output.clone();
    thread::spawn(move || {
        let mut chunk = vec![0; 1 << 16];
        while let Ok(read @ 1..) = from.read(&mut chunk) {
            output.lock().unwrap_or_else(PoisonError::into_inner).take(stream, &chunk[..read]);
            // A console refuses bytes that are not UTF-8.
            let written = to.write_all(&chunk[..read]).or_else(|error| match error.kind() {
                io::ErrorKind::InvalidData => {
                    to.write_all(String::from_utf8_lossy(&chunk[..read]).as_bytes())
                }
                _ => Err(error),
            });
            if let Err(cause) = written.and_then(|()| to.flush()) {
                output.lock().unwrap_or_else(PoisonError::into_inner).lose(cause);
                return;
            }
        }
    })
}

impl Child {
    pub fn spawn(command: &mut Command, output: &Arc<Mutex<Output>>) -> io::Result<Self> {
        // The console gives Ctrl-C to the command too, which decides what it means.
        catch_interrupt();
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let relays = [
            child.stdout.take().map(|from| relay(from, io::stdout(), 0, output)),
            child.stderr.take().map(|from| relay(from, io::stderr(), 1, output)),
        ];
        Ok(Self { child, relays: relays.into_iter().flatten().collect() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `ended` is called as soon as it has. The handle keeps its peak readable after that.
    pub fn wait<T>(mut self, ended: impl FnOnce() -> T) -> io::Result<(ExitStatus, Option<Bytes>, T)> {
        let (status, told, start) = (self.child.wait(), ended(), Instant::now());
        while !self.relays.iter().all(JoinHandle::is_finished) && start.elapsed() < DRAINING {
            thread::sleep(Duration::from_millis(2));
        }
        Ok((status?, faultline_meter::process_memory(self.id()).map(|memory| memory.peak), told))
    }
}

/// Runs a command to its end, with this process's own streams.
pub fn run_unwatched(command: &mut Command) -> io::Result<ExitStatus> {
    catch_interrupt();
    command.status()
}

pub fn signal(_: ExitStatus) -> Option<i32> {
    None
}

/// Ends this process as the command ended.
pub fn exit_as(status: ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}

pub fn catch_interrupt() -> &'static AtomicBool {
    _ = ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed));
    &INTERRUPTED
}
