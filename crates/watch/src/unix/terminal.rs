//! A pseudo-terminal that stands between the command's output and the real terminal, and is like it.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::pty::{OpenptyResult, openpty};
use nix::sys::signal::Signal;
use nix::sys::termios::{OutputFlags, SetArg, Termios, tcgetattr, tcsetattr};

use super::signals;

/// The near ends of those for standard output and standard error, or -1.
static OPEN: [AtomicI32; 2] = [const { AtomicI32::new(-1) }; 2];

fn copy_sizes() {
    for (real, own) in (libc::STDOUT_FILENO..).zip(&OPEN) {
        let mut size = MaybeUninit::<libc::winsize>::zeroed();
        // SAFETY: both requests take a `winsize`, and fail on a descriptor that is no terminal.
        unsafe {
            if libc::ioctl(real, libc::TIOCGWINSZ, size.as_mut_ptr()) == 0 {
                libc::ioctl(own.load(SeqCst), libc::TIOCSWINSZ, size.as_ptr());
            }
        }
    }
}

extern "C" fn resized(signal: libc::c_int, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
    copy_sizes();
    // The command has had the signal too, but perhaps before its terminal had the size.
    signals::send(signal);
}

pub struct Terminal {
    stream: usize,
    real: File,
    near: File,
    /// As the command last left them.
    known: Option<Termios>,
}

impl Terminal {
    /// With the end to read, and the end for the command. `stream` is 0 for standard output.
    pub fn open(stream: usize, real: &File) -> io::Result<(Self, File, OwnedFd)> {
        let mut like = tcgetattr(real).ok();
        // The real terminal turns line breaks into its own, and has to get them unchanged.
        like.iter_mut().for_each(|like| like.output_flags.remove(OutputFlags::OPOST));
        let OpenptyResult { master: near, slave: far } = openpty(None, like.as_ref())?;
        for end in [&near, &far] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let (near, known) = (File::from(near), tcgetattr(&far).ok());
        let terminal = Self { stream, real: real.try_clone()?, near: near.try_clone()?, known };
        OPEN[stream].store(terminal.near.as_raw_fd(), SeqCst);
        copy_sizes();
        signals::handle(Signal::SIGWINCH, resized);
        Ok((terminal, near, far))
    }

    /// curses sets the keyboard's modes through its output. They are meant for the real terminal.
    pub fn mirror(&mut self) {
        let keyboard = |modes: &Termios| (modes.input_flags, modes.local_flags, modes.control_chars);
        if let (Ok(now), Ok(mut wanted)) = (tcgetattr(&self.near), tcgetattr(&self.real))
            && self.known.as_ref().is_some_and(|known| keyboard(known) != keyboard(&now))
        {
            (wanted.input_flags, wanted.local_flags, wanted.control_chars) = keyboard(&now);
            _ = tcsetattr(&self.real, SetArg::TCSANOW, &wanted);
            self.known = Some(now);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.mirror();
        OPEN[self.stream].store(-1, SeqCst);
    }
}
