//! A pseudo-terminal that stands between the command's output and the real terminal, and is like it.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use super::signals;

/// The near ends of those for standard output and standard error, or -1.
static OPEN: [AtomicI32; 2] = [const { AtomicI32::new(-1) }; 2];

fn modes(terminal: RawFd) -> Option<libc::termios> {
    let mut modes = MaybeUninit::zeroed();
    // SAFETY: the pointer is to a `termios`, of which all zeros is a valid value.
    unsafe { (libc::tcgetattr(terminal, modes.as_mut_ptr()) == 0).then(|| modes.assume_init()) }
}

fn set_modes(terminal: RawFd, modes: &libc::termios) {
    // SAFETY: the pointer is to a valid `termios`.
    unsafe { libc::tcsetattr(terminal, libc::TCSANOW, modes) };
}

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
    /// As the command last left them.
    known: Option<libc::termios>,
}

impl Terminal {
    /// With the end to read, and the end for the command. `stream` is 0 for standard output.
    pub fn open(stream: usize) -> io::Result<(Self, File, OwnedFd)> {
        let (mut near, mut far) = (-1, -1);
        // SAFETY: the first two pointers are valid, the others may be null, and the descriptors are new.
        let (near, far) = unsafe {
            if libc::openpty(&mut near, &mut far, null_mut(), null_mut(), null_mut()) != 0 {
                return Err(io::Error::last_os_error());
            }
            [near, far].into_iter().for_each(|end| _ = libc::fcntl(end, libc::F_SETFD, libc::FD_CLOEXEC));
            (File::from_raw_fd(near), OwnedFd::from_raw_fd(far))
        };
        if let Some(mut like) = modes(libc::STDOUT_FILENO + stream as RawFd) {
            // The real terminal turns line breaks into its own, and has to get them unchanged.
            like.c_oflag &= !libc::OPOST;
            set_modes(far.as_raw_fd(), &like);
        }
        OPEN[stream].store(near.as_raw_fd(), SeqCst);
        copy_sizes();
        signals::handle(libc::SIGWINCH, resized);
        Ok((Self { stream, known: modes(near.as_raw_fd()) }, near, far))
    }

    /// curses sets the keyboard's modes through its output. They are meant for the real terminal.
    pub fn mirror(&mut self) {
        let (real, now) = (libc::STDOUT_FILENO + self.stream as RawFd, modes(OPEN[self.stream].load(SeqCst)));
        let keyboard = |modes: &libc::termios| (modes.c_iflag, modes.c_lflag, modes.c_cc);
        if let Some((now, mut wanted)) = now.zip(modes(real))
            && self.known.is_some_and(|known| keyboard(&known) != keyboard(&now))
        {
            (wanted.c_iflag, wanted.c_lflag, wanted.c_cc) = keyboard(&now);
            set_modes(real, &wanted);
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
