//! What has to go when the user presses Ctrl-C.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use crate::tree::Tree;

pub struct Leftovers {
    pub trees: Vec<Weak<Tree>>,
    pub folders: Vec<PathBuf>,
}

static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers { trees: Vec::new(), folders: Vec::new() });

pub fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// On Ctrl-C, SIGTERM or SIGHUP: ends every child, removes every scratch folder, and exits with 130.
pub fn clean_up_on_interrupt() {
    _ = ctrlc::set_handler(|| {
        clean_up_and_exit(|| {
            _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                b"\ninterrupted; what had finished is kept\n",
            );
            130
        })
    });
}

/// Ends every child and removes every scratch folder, from any thread. `last` then gives the exit status.
pub fn clean_up_and_exit(last: impl FnOnce() -> i32) -> ! {
    // Held until the exit, which is what stops the other threads in `stop_if_interrupted`.
    let leftovers = leftovers();
    leftovers.trees.iter().filter_map(Weak::upgrade).for_each(|tree| tree.kill());
    std::thread::sleep(Duration::from_millis(100));
    leftovers.folders.iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
    std::process::exit(last())
}

/// Never returns once an interrupt is being handled. Call it before recording a result, so that a
/// worker that the interrupt ended is not recorded as a crash.
pub fn stop_if_interrupted() {
    drop(leftovers());
}
