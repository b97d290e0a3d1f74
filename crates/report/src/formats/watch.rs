//! A watched program's verdict, for a reader.

use faultline_program::Mark;
use faultline_record::{Bytes, Counter, Inside, Shape, Watch, rate};

use super::{markdown, table};
use crate::history::Recorded;
use crate::words::{or_nothing, plain};

const PLOT_WIDTH: usize = 64;
const PLOT_HEIGHT: usize = 6;
const SIGKILL: i32 = 9;

pub(crate) fn shape(watch: &Watch) -> String {
    if watch.shape == Shape::Bounded { "bounded cache".into() } else { watch.shape.to_string() }
}

fn signed(bytes: f64) -> String {
    format!("{}{}", if bytes <= -512.0 { "-" } else { "" }, Bytes(bytes.abs() as u64))
}

/// Whether live tensors make up a fair part of the growth.
fn is_in_tensors(watch: &Watch) -> bool {
    let tensors = watch.inside.as_ref().and_then(|inside| inside.grown_bytes);
    tensors.zip(watch.grown_bytes).is_some_and(|(tensors, all)| tensors.0 * 5 >= all.0)
}

fn whereabouts(inside: &Inside, watch: &Watch) -> String {
    let Some(grown) = inside.grown_bytes else {
        let why = inside.unseen.as_deref().unwrap_or("It ran too few of torch's ops after start-up.");
        return format!("Its tensors were not counted. {}", plain(why));
    };
    let lines = inside.piles.iter().map(|pile| format!("{} ({})", plain(&pile.source), pile.grown_bytes));
    let lines = Vec::from_iter(lines).join(", ");
    match (is_in_tensors(watch), lines.is_empty()) {
        (true, false) => format!("Live tensors grew by {grown}. Those that pile up are made at {lines}."),
        (true, true) => format!("Live tensors grew by {grown}, and are made at many lines."),
        (false, _) => format!(
            "The growth is not in tensors, which grew by {grown}. It is in the allocator, the driver{} or other objects.",
            if inside.has_compiled_code { ", what compiled code keeps" } else { "" }
        ),
    }
}

pub(crate) fn sentences(watch: &Watch) -> Vec<String> {
    let memory = match watch.counter {
        Some(Counter::DriverDedicated) => "GPU memory",
        Some(Counter::DriverShared) => "The GPU's shared memory",
        _ => "Resident memory",
    };
    let files = if memory.starts_with("Resident") { ", apart from any in mapped files" } else { "" };
    let each = watch
        .bytes_per_iteration
        .map(|bytes| format!(", or {} an iteration", signed(bytes)))
        .unwrap_or_default();
    let (grown, pace) = (
        or_nothing(watch.grown_bytes),
        format!("{} a second{each}", or_nothing(watch.bytes_per_second.map(signed))),
    );
    let mut all = vec![match watch.shape {
        Shape::Flat => format!(
            "{memory} showed no lasting growth of 8 MiB or more after start-up, beyond its own ups and downs{files}."
        ),
        Shape::Leak => format!(
            "{memory} grew by {grown} after start-up, and kept growing, lately by {pace}. A cache that is not yet full looks the same."
        ),
        Shape::Spill => format!(
            "Memory moved into shared memory or swap while the program slowed down. {memory} grew by {grown}, lately by {pace}."
        ),
        Shape::Unknown => {
            "The run was too short to judge: that takes 1.5 s and 18 readings between start-up and exit."
                .into()
        }
        _ => format!("{memory} grew by {grown} after start-up, and then levelled off."),
    }];
    let has_grown = matches!(watch.shape, Shape::Leak | Shape::Bounded | Shape::Spill);
    let inside = watch.inside.as_ref().filter(|inside| has_grown || inside.unseen.is_some());
    all.extend(inside.map(|inside| whereabouts(inside, watch)));
    if memory.starts_with("Resident") && has_grown && watch.shape != Shape::Spill && !is_in_tensors(watch) {
        all.push("A fragmented heap grows too; with glibc, MALLOC_MMAP_THRESHOLD_=131072 rules that out for large tensors.".into());
    }
    let on_gpu = watch.gpu_peak_bytes.map(|peak| format!(", and {peak} on the GPU")).unwrap_or_default();
    all.push(watch.peak_bytes.map_or("It ended before its memory could be read.".into(), |peak| {
        format!("Its peak was {peak} resident{on_gpu}, in {:.1} s.", watch.seconds)
    }));
    let late = watch
        .slowdown
        .map(|slowdown| format!("; a late iteration took {slowdown:.2} times as long as an early one"));
    all.extend(watch.its_per_sec.map(|its| {
        format!("Its progress bar ran at a median of {} it/s{}.", rate(its), late.unwrap_or_default())
    }));
    if let Some(hint) = &watch.out_of_memory {
        all.push(format!(
            "It printed \"{}\". `faultline run {}` tries for one known cause of that, whose workaround is: {}.",
            hint.text, hint.scenario, hint.workaround
        ));
    }
    all.extend(match (watch.signal, watch.exit_code) {
        (Some(SIGKILL), _) => Some(
            "It was ended by SIGKILL, which is also how the system ends a program when memory runs out."
                .into(),
        ),
        (Some(signal), _) => Some(format!("It was ended by signal {signal}.")),
        (_, code) => code.filter(|&code| code != 0).map(|code| format!("It exited with status {code}.")),
    });
    all
}

/// Columns of blocks from 0 up, over a line that is solid where the samples were judged.
fn plot(watch: &Watch) -> Option<String> {
    let (series, counter) = (&watch.memory, watch.counter.unwrap_or(Counter::ProcessResident));
    let values = series.counters.get(&counter).filter(|values| values.len() >= 4)?;
    let (last, top) = (*series.millis.last()?, values.iter().flatten().max()?.as_f64().max(1.0));
    let until = |column: usize| {
        series
            .millis
            .partition_point(|&millis| millis <= last * (column as u64 + 1) / PLOT_WIDTH as u64)
            .max(1)
    };
    let sample = |column: usize| {
        let range = (if column == 0 { 0 } else { until(column - 1) }).min(until(column) - 1)..until(column);
        let level = values
            .get(range.clone())
            .and_then(|own| own.iter().flatten().max())
            .map_or(0.0, |most| most.as_f64() / top);
        (
            (level * (8 * PLOT_HEIGHT) as f64).round() as usize,
            series.mark.get(range.start) == Some(&Mark::Iteration),
        )
    };
    let columns: Vec<(usize, bool)> = (0..PLOT_WIDTH).map(sample).collect();
    let blocks: Vec<char> = " ▁▂▃▄▅▆▇█".chars().collect();
    let mut text = String::new();
    for row in (0..PLOT_HEIGHT).rev() {
        let label = if row + 1 == PLOT_HEIGHT { Bytes(top as u64).to_string() } else { String::new() };
        let line: String =
            columns.iter().map(|(eighths, _)| blocks[eighths.saturating_sub(8 * row).min(8)]).collect();
        text += &format!("{label:>10} │{}\n", line.trim_end());
    }
    let axis: String = columns.iter().map(|&(_, judged)| if judged { '─' } else { '·' }).collect();
    Some(format!("{text}{:>10} └{axis} {:.1} s\n", 0, last as f64 / 1e3))
}

pub fn table(watch: &Watch) -> String {
    let body: String = sentences(watch).iter().map(|sentence| table::paragraph(2, sentence)).collect();
    format!(
        "{}{body}{}",
        table::paragraph(0, &format!("{}: {}", watch.name, shape(watch))),
        plot(watch).unwrap_or_default()
    )
}

pub fn markdown(watch: &Watch) -> String {
    let plot = plot(watch).map(|plot| format!("\n```\n{plot}```\n")).unwrap_or_default();
    format!(
        "**{}: {}.** {}\n{plot}",
        markdown::text(&watch.name),
        shape(watch),
        markdown::text(&sentences(watch).join(" "))
    )
}

pub(crate) const COLUMNS: [&str; 7] = ["watched", "machine", "run", "memory", "it/s", "peak", "exit"];

pub(crate) fn columns((run, watch): (&Recorded, &Watch)) -> [String; 7] {
    let exit = watch
        .exit_code
        .map(|code| code.to_string())
        .or(watch.signal.map(|signal| format!("signal {signal}")));
    let day = run.started.strftime("%Y-%m-%d %H:%M").to_string();
    [
        watch.name.clone(),
        run.machine.clone(),
        day,
        shape(watch),
        or_nothing(watch.its_per_sec.map(rate)),
        or_nothing(watch.peak_bytes),
        or_nothing(exit),
    ]
}
