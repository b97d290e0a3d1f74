//! Passes the command's output on, byte for byte, and reads it on the way.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use nix::poll::{PollFd, PollFlags, poll};

use super::terminal::Terminal;
use crate::output::Output;

const CHUNK: usize = 1 << 16;
/// More than a pipe or a terminal holds. What comes after it is not from a command that has ended.
const BACKLOG: usize = 1 << 20;
const PATIENCE_MS: u16 = 50;
/// A pipe has no settings to mirror, and each waking takes a core from the command.
const PIPE_PATIENCE_MS: u16 = 500;

pub struct Relays {
    threads: Vec<JoinHandle<()>>,
    ended: Arc<AtomicBool>,
}

fn ready(file: &File, events: PollFlags, millis: u16) -> bool {
    poll(&mut [PollFd::new(file.as_fd(), events)], millis).is_ok_and(|ready| ready > 0)
}

/// Also to a stream that another program has made non-blocking.
fn write_all(mut to: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match to.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                ready(to, PollFlags::POLLOUT, PATIENCE_MS);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Relays {
    /// With the command's standard output and standard error.
    pub fn start(output: &Arc<Mutex<Output>>) -> io::Result<(Self, [OwnedFd; 2])> {
        let mut relays = Self { threads: Vec::new(), ended: Arc::default() };
        let [out, error] =
            [io::stdout().as_fd(), io::stderr().as_fd()].map(|own| own.try_clone_to_owned().map(File::from));
        let (out, error, place) =
            (out?, error?, |file: &File| file.metadata().map(|own| (own.dev(), own.ino())).ok());
        // Two streams to one place keep their order only if they stay one.
        let joined = place(&out) == place(&error);
        let out = relays.add(out, 0, output)?;
        let error = if joined { out.try_clone()? } else { relays.add(error, 1, output)? };
        Ok((relays, [out, error]))
    }

    fn add(&mut self, to: File, stream: usize, output: &Arc<Mutex<Output>>) -> io::Result<OwnedFd> {
        let (mut terminal, mut from, far) = if to.is_terminal() {
            Terminal::open(stream, &to).map(|(terminal, near, far)| (Some(terminal), near, far))?
        } else {
            io::pipe().map(|(near, far)| (None, File::from(OwnedFd::from(near)), far.into()))?
        };
        let (output, ended) = (output.clone(), self.ended.clone());
        self.threads.push(std::thread::spawn(move || {
            let (mut chunk, mut late) = (vec![0; CHUNK], 0);
            loop {
                let was_over = ended.load(Ordering::SeqCst);
                let patience = if was_over || terminal.is_some() { PATIENCE_MS } else { PIPE_PATIENCE_MS };
                let waiting = ready(&from, PollFlags::POLLIN, patience);
                terminal.iter_mut().for_each(Terminal::mirror);
                if was_over && (!waiting || late > BACKLOG) {
                    // Something that the command started is still running, and must not lose its output with us.
                    drop(terminal);
                    _ = Command::new("cat").stdin(from).stdout(to).stderr(Stdio::null()).spawn();
                    return;
                }
                if !waiting {
                    continue;
                }
                let Ok(read @ 1..) = from.read(&mut chunk) else { return drop(terminal) };
                // Where our writes fail, the command loses its reader, so that its own fail too.
                if let Err(cause) = write_all(&to, &chunk[..read]) {
                    output.lock().unwrap_or_else(PoisonError::into_inner).lose(cause);
                    return drop(terminal);
                }
                output.lock().unwrap_or_else(PoisonError::into_inner).take(stream, &chunk[..read]);
                late += if was_over { read.max(4096) } else { 0 };
            }
        }));
        Ok(far)
    }

    /// Waits for what the command wrote before it ended.
    pub fn finish(self) {
        self.ended.store(true, Ordering::SeqCst);
        self.threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
