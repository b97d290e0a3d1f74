//! The programs that `watch` has followed.

use faultline_record::{Line, Watch};
use serde_json::{Value, json};

use super::plots;
use crate::formats::watch;
use crate::history::{History, Recorded};
use crate::words::plain;

const SHOWN_RUNS: usize = 30;

fn program(runs: &[(&Recorded, &Watch)]) -> Option<Value> {
    let (run, newest) = runs.last()?;
    let title = "Memory in the newest run";
    let drawn = |line: Line| {
        if let Line::Watch(own) = line { plots::memory(title.into(), &own.memory, None) } else { None }
    };
    Some(json!({
        "name": plain(&newest.name), "machine": run.machine, "shape": watch::shape(newest), "chart": run.lines().into_iter().find_map(drawn),
        "sentences": watch::sentences(newest).iter().map(|sentence| plain(sentence)).collect::<Vec<_>>(),
        "runs": runs.iter().rev().take(SHOWN_RUNS).map(|&run| watch::columns(run)[2..].to_vec()).collect::<Vec<_>>(),
    }))
}

pub fn context(history: &History) -> Value {
    json!({"columns": watch::COLUMNS[2..], "programs": history.watched().iter().filter_map(|runs| program(runs)).collect::<Vec<_>>()})
}
