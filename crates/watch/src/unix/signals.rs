//! Signals that are sent to this process go on to the command, and its end becomes ours.

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

use nix::libc::{self, c_int, c_void, siginfo_t};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, kill, sigaction};
use nix::unistd::{Pid, getpid, getsid};

const PASSED_ON: [Signal; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// 0 until the command has started, and -1 once it has ended.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// One that came before it had started.
static EARLY: AtomicI32 = AtomicI32::new(0);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Unless the signal is ignored, as under `nohup`, which the command has to inherit.
pub fn handle(signal: Signal, handler: Handler) {
    let action = SigAction::new(SigHandler::SigAction(handler), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: all zeros is a valid `sigaction`, and every handler here is async-signal-safe.
    unsafe {
        // nix cannot read an action without replacing it.
        let mut present = MaybeUninit::<libc::sigaction>::zeroed().assume_init();
        libc::sigaction(signal as c_int, std::ptr::null(), &mut present);
        if present.sa_sigaction != libc::SIG_IGN {
            _ = sigaction(signal, &action);
        }
    }
}

/// By its number, since the command may have died of one that has no name.
fn restore(signal: c_int) {
    // SAFETY: takes no pointer.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub fn send(signal: c_int) {
    match CHILD.load(SeqCst) {
        0 => EARLY.store(signal, SeqCst),
        pid @ 1.. => _ = Signal::try_from(signal).and_then(|signal| kill(Pid::from_raw(pid), signal)),
        _ => {}
    }
}

extern "C" fn forward(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid pointer.
    let sender = unsafe { (*info).si_pid() };
    let leads_session = getsid(None) == Ok(getpid());
    // What the terminal sends has reached the whole group. A hang-up goes to the session's leader alone.
    if (sender != 0 && sender != CHILD.load(SeqCst)) || (signal == SIGHUP as c_int && leads_session) {
        send(signal);
    }
}

pub fn pass_on(command: &mut Command) {
    PASSED_ON.into_iter().for_each(|signal| handle(signal, forward));
    let before_exec = || {
        // SIGKILL cannot be caught, so Linux is asked to pass it on.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_pdeathsig(SIGKILL);
        Ok(())
    };
    // SAFETY: the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(before_exec) };
}

pub fn aim_at(pid: u32) {
    CHILD.store(pid as i32, SeqCst);
    Some(EARLY.swap(0, SeqCst)).filter(|&signal| signal != 0).into_iter().for_each(send);
}

pub fn stop_passing_on() {
    CHILD.store(-1, SeqCst);
    [SIGINT, SIGTERM].into_iter().for_each(|signal| restore(signal as c_int));
}

/// Ends this process as the command ended: with its exit status, or by its signal.
pub fn exit_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // Our core file would replace the command's.
        _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        restore(signal);
        // SAFETY: takes no pointer.
        unsafe { libc::raise(signal) };
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

pub fn catch_interrupt() -> &'static AtomicBool {
    extern "C" fn note(_: c_int, _: *mut siginfo_t, _: *mut c_void) {
        INTERRUPTED.store(true, SeqCst);
    }
    [SIGINT, SIGTERM, SIGHUP].into_iter().for_each(|signal| handle(signal, note));
    &INTERRUPTED
}
