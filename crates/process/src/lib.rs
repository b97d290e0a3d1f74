//! Child processes and scratch folders that do not outlive this process, however it ends.

mod child;
mod heap;
mod interrupt;
mod pipes;
mod scratch;
#[cfg_attr(unix, path = "tree/unix.rs")]
#[cfg_attr(windows, path = "tree/windows.rs")]
mod tree;

pub use child::{Child, Exit, Output, Received, output};
pub use heap::keep_freed_memory;
pub use interrupt::{clean_up_and_exit, clean_up_on_interrupt, stop_if_interrupted};
pub use scratch::Scratch;
pub use tree::{kill_process, with_fixed_addresses};
