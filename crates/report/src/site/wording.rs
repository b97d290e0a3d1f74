//! The words that readers use for what results name in their own way.

use faultline_record::{Backend, Outcome, Packages};
use jiff::Timestamp;

pub fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

pub fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// "a, b and c", with a count in place of all past the first `most`.
pub fn list(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut all = distinct(items.into_iter().map(|item| item.to_string()));
    if all.len() > most + 1 {
        let rest = all.split_off(most);
        all.push(format!("{} more", rest.len()));
    }
    match all.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => all.concat(),
    }
}

/// Each once, in the order in which they come.
pub fn distinct<T: std::hash::Hash + Eq + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut met = std::collections::HashSet::new();
    items.into_iter().filter(|item| met.insert(item.clone())).collect()
}

/// Python's own version seldom matters, and is left to the evidence.
pub fn versions(packages: &Packages) -> String {
    let own = packages.iter().filter(|(package, _)| *package != "python");
    Vec::from_iter(own.map(|(package, version)| format!("{package} {version}"))).join(", ")
}

/// The hardware behind a backend, and other words under which people look for it.
pub fn hardware(backend: Backend) -> (&'static str, &'static str) {
    match backend.device() {
        "cpu" => ("CPUs", "processor"),
        "mps" | "metal" => ("Apple GPUs", "mac macos macbook silicon m1 m2 m3 m4 m5"),
        "xpu" => ("Intel GPUs", "arc ipex"),
        "cuda" => ("NVIDIA GPUs", "geforce rtx gtx"),
        "rocm" => ("AMD GPUs", "radeon rx instinct hip"),
        "directml" => ("DirectML", "windows dml gpu"),
        "dx12" => ("DirectX 12", "windows gpu"),
        "vulkan" => ("Vulkan", "gpu"),
        other => (other, ""),
    }
}

pub fn backend(backend: Backend) -> String {
    format!("{} ({backend})", hardware(backend).0)
}

/// A way of failing, and other words under which people look for it.
pub fn symptom(outcome: Outcome) -> Option<(&'static str, &'static str)> {
    Some(match outcome {
        Outcome::Wrong => {
            ("Wrong values", "garbage corrupt noise incorrect bad garbled artifacts image picture")
        }
        Outcome::NonFinite => ("NaN or infinity", "nans garbage black blank image picture"),
        Outcome::Oom => ("Out of memory", "oom vram"),
        Outcome::Creep => ("Memory leak", "leaks grows vram"),
        Outcome::Slow => ("Slow", "slowdown speed"),
        Outcome::Crash => ("Crash", "crashes segfault abort killed"),
        Outcome::Timeout => ("Hang", "hangs freeze timeout"),
        Outcome::Error => ("Error", "exception traceback"),
        Outcome::Pass | Outcome::Unsupported | Outcome::Skipped => return None,
    })
}

pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "Right",
        Outcome::Unsupported => "Not supported",
        other => symptom(other).map_or("Skipped", |(words, _)| words),
    }
}

pub fn other_names(dtype: &str) -> &'static str {
    match dtype {
        "f32" => "fp32 float32",
        "f16" => "fp16 float16 half",
        "bf16" => "bfloat16 half",
        _ => "",
    }
}
