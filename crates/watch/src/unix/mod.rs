//! The command on Linux and macOS. It stays in this process group and keeps standard input, so the
//! terminal's keys and job control reach it as they would without us.

mod relay;
mod signals;
mod terminal;

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use faultline_record::Bytes;
use nix::libc;

use crate::output::Output;
use relay::Relays;
pub use signals::{catch_interrupt, exit_as};

pub struct Child {
    pid: u32,
    relays: Relays,
    /// This process's own, which the kernel counts as the child's from before it became the command.
    inherited_peak: Bytes,
}

impl Child {
    pub fn spawn(command: &mut Command, output: &Arc<Mutex<Output>>) -> io::Result<Self> {
        let (relays, [out, error]) = Relays::start(output)?;
        signals::pass_on(command);
        // What the command leaves behind becomes this process's child, and so stays in sight.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let spawned = command.stdout(out).stderr(error).spawn();
        // Or the command would keep the streams open after the child has gone.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let pid = spawned?.id();
        signals::aim_at(pid);
        let own = faultline_meter::process_memory(std::process::id());
        Ok(Self { pid, relays, inherited_peak: own.map_or(Bytes(0), |own| own.peak) })
    }

    pub fn id(&self) -> u32 {
        self.pid
    }

    /// `ended` is called as soon as it has. The peak is the kernel's, of the largest process that was waited for.
    pub fn wait<T>(self, ended: impl FnOnce() -> T) -> io::Result<(ExitStatus, Option<Bytes>, T)> {
        let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::zeroed());
        // nix has no wait that gives the usage too.
        let waited = loop {
            // SAFETY: both pointers are to memory of the right type, which outlives the call.
            let child = unsafe { libc::wait4(-1, &mut status, 0, usage.as_mut_ptr()) };
            if child == self.pid as libc::pid_t {
                break Ok(());
            }
            let error = io::Error::last_os_error();
            if child < 0 && error.kind() != io::ErrorKind::Interrupted {
                break Err(error);
            }
        };
        signals::stop_passing_on();
        let told = ended();
        self.relays.finish();
        // SAFETY: all zeros is a valid value, and so is what the kernel wrote.
        let most = unsafe { usage.assume_init() }.ru_maxrss as u64;
        let peak = Bytes(if cfg!(target_os = "macos") { most } else { most << 10 });
        waited.map(|()| {
            (ExitStatus::from_raw(status), Some(peak).filter(|&peak| peak > self.inherited_peak), told)
        })
    }
}

/// Runs a command to its end, with this process's own streams. Signals pass through.
pub fn run_unwatched(command: &mut Command) -> io::Result<ExitStatus> {
    signals::pass_on(command);
    let mut child = command.spawn()?;
    signals::aim_at(child.id());
    let status = child.wait();
    signals::stop_passing_on();
    status
}

pub fn signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
