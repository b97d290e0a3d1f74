//! A process tree is a process group.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

pub struct Tree {
    group: libc::pid_t,
    /// A member that ends the group when its standard input closes, as it does however this process ends.
    guard: Option<std::process::Child>,
}

pub fn prepare(command: &mut Command) {
    command.process_group(0);
    let before_exec = || {
        let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls are async-signal-safe, and `none` outlives the first.
        unsafe {
            // Crashes are an everyday result here, and a core file of torch takes gigabytes.
            libc::setrlimit(libc::RLIMIT_CORE, &none);
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        }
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
        Ok(Self { group: pid as libc::pid_t, guard: guard.process_group(pid as libc::pid_t).spawn().ok() })
    }

    pub fn kill(&self) {
        // SAFETY: takes no pointer.
        unsafe { libc::killpg(self.group, libc::SIGKILL) };
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.guard.iter_mut().for_each(|guard| _ = guard.wait());
    }
}

/// Ends one process of a tree.
pub fn kill_process(pid: u32) {
    if let Ok(pid @ 2..) = libc::pid_t::try_from(pid) {
        // SAFETY: takes no pointer.
        unsafe { libc::kill(pid, libc::SIGKILL) };
    }
}

pub fn signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub fn signal_name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGINT => "SIGINT",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        libc::SIGTRAP => "SIGTRAP",
        _ => return None,
    })
}

/// Where libraries lie moves a small process's resident size by 2% from run to run. On Linux this
/// puts them in the same place each time, where the system allows it.
pub fn with_fixed_addresses(command: &duct::Expression) -> duct::Expression {
    command.before_spawn(|command| {
        let before_exec = || {
            #[cfg(target_os = "linux")]
            // SAFETY: takes no pointer, and is async-signal-safe. The first call only reads.
            unsafe {
                libc::personality(
                    (libc::personality(0xffff_ffff).max(0) | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong,
                );
            }
            Ok(())
        };
        // SAFETY: the closure neither allocates nor takes a lock.
        unsafe { command.pre_exec(before_exec) };
        Ok(())
    })
}
