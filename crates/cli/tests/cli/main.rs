//! faultline as its users run it, on the real torch, candle and wgpu. One program, to link it once.

#[cfg(unix)]
mod adapters;
#[cfg(target_os = "linux")]
mod bad_night;
#[cfg(target_os = "linux")]
mod checkup;
#[cfg(unix)]
mod diagnose;
#[cfg(unix)]
mod endings;
mod exports;
mod forged;
mod fuzz;
mod gate;
mod gate_model;
#[cfg(unix)]
mod operators;
mod other_backends;
#[cfg(unix)]
mod out_folder;
mod own;
mod pipelines;
#[cfg(unix)]
mod planted;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod plug_ins;
#[cfg(unix)]
mod project;
mod real;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod runtimes;
mod site;
mod stored;
#[cfg(target_os = "linux")]
mod strangers;
mod summary;
#[cfg(unix)]
mod supervision;
mod support;
mod sweep;
mod usage;
mod values;
#[cfg(unix)]
mod watch;
mod workarounds;
