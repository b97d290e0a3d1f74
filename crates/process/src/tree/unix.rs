//! A process tree is a process group.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

pub struct Tree {
    group: Pid,
    /// A member that ends the group when its standard input closes, as it does however this process ends.
    guard: Option<std::process::Child>,
}

pub fn prepare(command: &mut Command) {
    command.process_group(0);
    let before_exec = || {
        // Crashes are an everyday result here, and a core file of torch takes gigabytes.
        _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(before_exec) };
}

impl Tree {
    pub fn adopt(pid: u32) -> io::Result<Self> {
        // Should Linux run out of memory all the same, it is to take this child first.
        #[cfg(target_os = "linux")]
        let _ = std::fs::write(format!("/proc/{pid}/oom_score_adj"), "1000");
        let mut guard = Command::new("/bin/sh");
        guard
            .args(["-c", "read _; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Self { group: Pid::from_raw(pid as i32), guard: guard.process_group(pid as i32).spawn().ok() })
    }

    pub fn kill(&self) {
        _ = killpg(self.group, Signal::SIGKILL);
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.guard.iter_mut().for_each(|guard| _ = guard.wait());
    }
}

/// Ends one process of a tree.
pub fn kill_process(pid: u32) {
    if let Ok(pid @ 2..) = i32::try_from(pid) {
        _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
    }
}

pub fn signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub fn signal_name(signal: i32) -> Option<&'static str> {
    use Signal::*;
    // The others stay numbers: stored crashes are grouped by these words.
    let named = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGKILL, SIGSEGV, SIGTERM, SIGTRAP];
    Signal::try_from(signal).ok().filter(|signal| named.contains(signal)).map(Signal::as_str)
}

/// Where libraries lie moves a small process's resident size by 2% from run to run. On Linux this
/// puts them in the same place each time, where the system allows it.
pub fn with_fixed_addresses(command: &duct::Expression) -> duct::Expression {
    command.before_spawn(|command| {
        let before_exec = || {
            #[cfg(target_os = "linux")]
            {
                use nix::sys::personality::{Persona, get, set};
                _ = get().and_then(|own| set(own | Persona::ADDR_NO_RANDOMIZE));
            }
            Ok(())
        };
        // SAFETY: the closure neither allocates nor takes a lock.
        unsafe { command.pre_exec(before_exec) };
        Ok(())
    })
}
