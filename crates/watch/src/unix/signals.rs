//! Signals that are sent to this process go on to the command, and its end becomes ours.

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

use libc::{c_int, c_void, siginfo_t};

const PASSED_ON: [c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

/// 0 until the command has started, and -1 once it has ended.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// One that came before it had started.
static EARLY: AtomicI32 = AtomicI32::new(0);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Unless the signal is ignored, as under `nohup`, which the command has to inherit.
pub fn handle(signal: c_int, handler: Handler) {
    // SAFETY: all zeros is a valid `sigaction`, and every handler here is async-signal-safe.
    unsafe {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed().assume_init();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

pub fn send(signal: c_int) {
    match CHILD.load(SeqCst) {
        0 => EARLY.store(signal, SeqCst),
        // SAFETY: takes no pointer.
        pid @ 1.. => _ = unsafe { libc::kill(pid, signal) },
        _ => {}
    }
}

extern "C" fn forward(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid pointer, and `getsid` and `getpid` take none.
    let (sender, leads_session) = unsafe { ((*info).si_pid(), libc::getsid(0) == libc::getpid()) };
    // What the terminal sends has reached the whole group. A hang-up goes to the session's leader alone.
    if (sender != 0 && sender != CHILD.load(SeqCst)) || (signal == libc::SIGHUP && leads_session) {
        send(signal);
    }
}

pub fn pass_on(command: &mut Command) {
    PASSED_ON.into_iter().for_each(|signal| handle(signal, forward));
    let before_exec = || {
        // SIGKILL cannot be caught, so Linux is asked to pass it on.
        #[cfg(target_os = "linux")]
        // SAFETY: takes no pointer, and is async-signal-safe.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        }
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
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: takes no pointer.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Ends this process as the command ended: with its exit status, or by its signal.
pub fn exit_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `none` outlives its call, and the others take no pointer.
        unsafe {
            // Our core file would replace the command's.
            libc::setrlimit(libc::RLIMIT_CORE, &none);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

pub fn catch_interrupt() -> &'static AtomicBool {
    extern "C" fn note(_: c_int, _: *mut siginfo_t, _: *mut c_void) {
        INTERRUPTED.store(true, SeqCst);
    }
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().for_each(|signal| handle(signal, note));
    &INTERRUPTED
}
