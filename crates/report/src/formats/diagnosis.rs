//! What `diagnose` found, for a reader.

use faultline_record::{Blame, Diagnosis, Fault, Phase};

use super::markdown;
use crate::history::Recorded;
use crate::words::{or_nothing, plain, plural};

const MOST_REASONS: usize = 6;

/// The op and its place, in a sentence.
pub fn headline(fault: &Fault) -> String {
    let kind = match fault.verdict {
        Blame::BackendFault => "Backend fault",
        Blame::ProgramFault => "Program fault",
        _ => "Cause unknown",
    };
    let phase = match fault.phase {
        Phase::Compiled => "compiled code".into(),
        phase => format!("the {phase} pass"),
    };
    let backend = fault.backend.map(|backend| format!(" on {backend}")).unwrap_or_default();
    if let Some(node) =
        fault.module.as_ref().filter(|_| fault.source.as_ref().is_some_and(|own| own.ends_with(".onnx")))
    {
        return plain(&format!("{kind}: {}{backend}, at {node}", fault.op));
    }
    let module = fault.module.as_ref().map(|module| format!(" of {module}")).unwrap_or_default();
    let source = fault.source.as_ref().map(|source| format!(", at {source}")).unwrap_or_default();
    plain(&format!("{kind}: {}{backend}, in {phase}{module}{source}", fault.op))
}

fn sentences(fault: &Fault) -> Vec<String> {
    let file = fault.file.iter().map(|file| format!("A small case that fails alone: {file}"));
    let cure = fault.workaround.iter().map(|cure| format!("Workaround: {cure}"));
    [fault.detail.clone()].into_iter().chain(file).chain(fault.notes.clone()).chain(cure).collect()
}

fn coverage(diagnosis: &Diagnosis) -> (String, Vec<String>) {
    let mut reasons = Vec::from_iter(&diagnosis.unchecked);
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let rest: u64 = reasons.iter().skip(MOST_REASONS).map(|(_, count)| **count).sum();
    let named = reasons.iter().take(MOST_REASONS).map(|(why, count)| format!("{count} because {why}"));
    let (checked, not) =
        (plural(diagnosis.checked as usize, "call"), diagnosis.unchecked.values().sum::<u64>());
    (
        format!("Checked: {checked}. Not checked: {not}{}", if not == 0 { "." } else { ", of which" }),
        named.chain((rest > 0).then(|| format!("{rest} for other reasons"))).collect(),
    )
}

pub(crate) const COLUMNS: [&str; 6] = ["diagnosed", "machine", "run", "verdict", "first fault", "checked"];

pub(crate) fn columns((run, diagnosis): (&Recorded, &Diagnosis)) -> [String; 6] {
    [
        diagnosis.name.clone(),
        run.machine.clone(),
        run.started.strftime("%Y-%m-%d %H:%M").to_string(),
        diagnosis.verdict.to_string(),
        or_nothing(diagnosis.faults.first().map(|fault| &fault.op)),
        diagnosis.checked.to_string(),
    ]
}

fn title(diagnosis: &Diagnosis) -> String {
    let torch = diagnosis.torch.as_ref().map(|version| format!(" with torch {version}")).unwrap_or_default();
    format!("{}{torch}: {}", diagnosis.name, diagnosis.verdict)
}

pub fn table(diagnosis: &Diagnosis) -> String {
    let indented = |depth: usize, lines: Vec<String>| {
        String::from_iter(lines.iter().map(|line| format!("{:depth$}{}\n", "", plain(line))))
    };
    let mut text = plain(&title(diagnosis)) + "\n\n";
    for fault in &diagnosis.faults {
        let code = fault.workaround_code.iter().flat_map(|code| code.lines()).map(String::from);
        text += &format!(
            "{}\n{}{}\n",
            headline(fault),
            indented(2, sentences(fault)),
            indented(4, code.collect())
        );
    }
    let (counts, reasons) = coverage(diagnosis);
    format!("{text}{}{counts}\n{}", indented(0, diagnosis.notes.clone()), indented(2, reasons))
}

pub fn markdown(diagnosis: &Diagnosis) -> String {
    let list = |lines: Vec<String>| {
        String::from_iter(lines.iter().map(|line| format!("- {}\n", markdown::text(line))))
    };
    let mut text = format!("## {}\n\n", markdown::text(&title(diagnosis)));
    for fault in &diagnosis.faults {
        let code = fault.workaround_code.iter().flat_map(|code| code.lines());
        let code = String::from_iter(code.map(|line| format!("      {}\n", plain(line))));
        text += &format!("### {}\n\n{}\n{code}\n", markdown::text(&headline(fault)), list(sentences(fault)));
    }
    let (counts, reasons) = coverage(diagnosis);
    format!("{text}{}\n{counts}\n\n{}", list(diagnosis.notes.clone()), list(reasons))
}
