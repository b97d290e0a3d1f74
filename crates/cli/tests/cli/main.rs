//! faultline as its users run it, on the real torch, candle and wgpu. One program, to link it once.

#[cfg(unix)]
mod adapters;
mod own;
#[cfg(unix)]
mod planted;
mod real;
mod site;
mod stored;
#[cfg(unix)]
mod supervision;
mod support;
mod usage;
