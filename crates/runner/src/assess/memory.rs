//! Which counter stands for a device's memory, and what it showed.

use faultline_judge::Context;
use faultline_program::Mark;
use faultline_record::{Case, Counter, Device, Growth, rate};

use crate::observed::Observed;

/// The counters of the memory that a device holds, the most exact first.
pub fn counters(device: &Device) -> Vec<Counter> {
    use Counter::*;
    match () {
        () if device.host_memory => vec![ProcessResident],
        // Its footprint includes Metal's buffers.
        () if cfg!(target_os = "macos") => vec![FrameworkReserved, ProcessResident],
        () => vec![FrameworkReserved, DriverDedicated, DriverShared, FrameworkAllocated],
    }
}

pub fn growth(seen: &Observed, device: &Device, line: &Case) -> Growth {
    let mut context = Context::default();
    context.capacity = device.capacity_bytes;
    context.slowdown = line.timings.last().and_then(|timing| faultline_judge::slowdown(&timing.wall_ns));
    context.counters = counters(device);
    // Windows's counters can show a leak that is not there (Microsoft KB 4490156).
    if cfg!(windows) && seen.peaks.contains_key(&Counter::FrameworkReserved) {
        context
            .counters
            .retain(|counter| !matches!(counter, Counter::DriverDedicated | Counter::DriverShared));
    }
    // A GPU's library can leak on the host too, but the host alone does not vouch for the GPU.
    if !context.counters.contains(&Counter::ProcessResident) && line.peak_source.is_some() {
        context.counters.push(Counter::ProcessResident);
    }
    faultline_judge::growth(&seen.series, &context)
}

/// The rate of each stage, and the memory in use against the memory held.
pub fn summary(seen: &Observed, line: &Case) -> String {
    let stages = line
        .timings
        .iter()
        .filter_map(|timing| Some(format!("{} {} it/s", timing.label, rate(timing.its_per_sec?))));
    let at_free =
        |counter| seen.series.points(counter).find(|point| point.0 == Mark::Freed).map(|point| point.2);
    let held =
        line.peak_source.and_then(at_free).zip(line.baseline_bytes).map(|(held, start)| held.above(start));
    let freed = held
        .zip(at_free(Counter::LiveTensors))
        .map(|(held, live)| format!("after the free, {held} held for {live} of tensors"));
    let own = at_free(Counter::FrameworkAllocated).zip(at_free(Counter::FrameworkReserved)).map(
        |(allocated, reserved)| {
            format!("by the framework's count {allocated} allocated of {reserved} reserved")
        },
    );
    let budget = Some(
        line.budget_bytes
            .map_or("no budget but the device's own limit".into(), |budget| format!("budget {budget}")),
    );
    stages.chain(freed).chain(own).chain(budget).collect::<Vec<_>>().join(", ")
}
