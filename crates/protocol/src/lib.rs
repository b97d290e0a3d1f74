//! What the runner and a worker say to each other.
//!
//! A worker is started with the path of a [`Job`] file. It prints one [`Event`] a line on standard
//! output. After `sample` and `finished` it waits for an empty line on standard input, so that the
//! runner reads the OS counters at just that point. It exits when standard input closes.

pub mod answers;
mod event;
mod job;
pub mod tensors;

pub use event::{Checked, Event, Failure, Gauge, Lap, Wish};
pub use job::{Job, Task};
