//! What a gate found, for a reader. It leads with what changed.

use faultline_record::{Aspect, Compared, Gate, GateVerdict, Precision, Standing};

use super::{markdown, table};
use crate::words::plural;

/// How far a figure moved, in words.
pub fn size(own: &Compared) -> String {
    let percent = |ratio: f64| format!("{:+.1}%", (ratio - 1.0) * 100.0);
    let figure = if own.what == Aspect::Speed { "it/s" } else { "peak memory" };
    match own.ratio.zip(own.interval) {
        Some((ratio, [low, high])) => {
            format!("{figure} {} (95% interval {} to {})", percent(ratio), percent(low), percent(high))
        }
        None => format!("{figure} has too few rounds to compare"),
    }
}

fn subject(own: &Compared) -> String {
    // A file's only claim and case have no names of their own.
    let names = [&own.scenario, &own.claim, &own.case].into_iter().enumerate();
    let names = names.filter(|(at, name)| **name != ["", "bug", "trigger"][*at]).map(|(_, name)| &**name);
    let dtype = if own.dtype == Precision::Any { String::new() } else { format!(" in {}", own.dtype) };
    format!("{} on {}{dtype}", Vec::from_iter(names).join("/"), own.backend)
}

fn label(own: &Compared) -> &'static str {
    match (own.standing, own.what) {
        (Standing::Regressed, Aspect::Speed) => "slower",
        (Standing::Regressed, Aspect::Memory) => "larger",
        (Standing::Regressed, _) if own.detail.starts_with("creep") => "leaks",
        (Standing::Regressed, _) => "fails",
        (Standing::Improved, Aspect::Speed) => "faster",
        (Standing::Improved, Aspect::Memory) => "smaller",
        (Standing::Improved, _) => "fixed",
        (Standing::Undecided, _) => "undecided",
        (Standing::New, _) => "new",
        (Standing::StillFailing, _) => "fails on both",
        (Standing::NotRun, _) => "not run",
        _ => "unchanged",
    }
}

fn story(own: &Compared) -> String {
    match own.what {
        Aspect::Verdict => own.detail.clone(),
        _ => format!("{} in {}; {}", size(own), plural(own.rounds as usize, "round"), own.detail),
    }
}

fn headline(gate: &Gate) -> String {
    let count = |standing| gate.changes.iter().filter(|own| own.standing == standing).count();
    let verdict = match gate.verdict {
        GateVerdict::Regressed => plural(count(Standing::Regressed), "regression"),
        GateVerdict::Passed => "No regression".into(),
        _ => "No verdict".into(),
    };
    let changes = if gate.dirty { " with uncommitted changes" } else { "" };
    format!("{verdict}: {:.10}{changes} against {:.10}", gate.head, gate.base)
}

/// What changed, and what keeps failing or does not run.
fn items(gate: &Gate) -> impl Iterator<Item = &Compared> {
    gate.changes.iter().chain(gate.unchanged.iter().filter(|own| own.standing != Standing::Unchanged))
}

fn closing(gate: &Gate) -> String {
    let count = |what| {
        gate.unchanged.iter().filter(|own| (own.what, own.standing) == (what, Standing::Unchanged)).count()
    };
    let is_noisy =
        gate.changes.iter().any(|own| own.standing == Standing::Undecided && own.what != Aspect::Verdict);
    let kinds = [
        (Aspect::Verdict, "passing case", String::new()),
        (Aspect::Speed, "speed", format!(" within {}%", gate.slower)),
        (Aspect::Memory, "peak", format!(" within {}%", gate.larger)),
    ];
    let unchanged = kinds.into_iter().filter(|own| count(own.0) > 0);
    let unchanged = Vec::from_iter(unchanged.map(|(what, noun, limit)| plural(count(what), noun) + &limit));
    format!(
        "Unchanged: {}. It took {:.0} s.{}",
        if unchanged.is_empty() { "nothing".into() } else { unchanged.join(", ") },
        gate.seconds,
        if is_noisy {
            " An undecided figure has the limit inside its interval; a larger --budget gives it more rounds."
        } else {
            ""
        }
    )
}

pub fn table(gate: &Gate) -> String {
    let item = |own| {
        table::paragraph(0, &format!("{}: {}", label(own), subject(own))) + &table::paragraph(2, &story(own))
    };
    let body = String::from_iter(
        gate.problems
            .iter()
            .chain(&gate.notes)
            .map(|why| table::paragraph(0, why))
            .chain(items(gate).map(item)),
    );
    let gap = if body.is_empty() { "" } else { "\n" };
    format!("{}\n{body}{gap}{}", table::paragraph(0, &headline(gate)), table::paragraph(0, &closing(gate)))
}

pub fn markdown(gate: &Gate) -> String {
    let item = |own| {
        format!("- **{}**: {}: {}\n", label(own), markdown::text(&subject(own)), markdown::text(&story(own)))
    };
    let body = String::from_iter(
        gate.problems
            .iter()
            .chain(&gate.notes)
            .map(|why| format!("- {}\n", markdown::text(why)))
            .chain(items(gate).map(item)),
    );
    let figures = gate.unchanged.iter().filter(|own| own.ratio.is_some());
    let figures: Vec<[String; 2]> = figures.map(|own| [subject(own), story(own)]).collect();
    let rest = match figures.is_empty() {
        true => String::new(),
        false => format!(
            "\n<details><summary>Within the limits</summary>\n\n{}\n</details>\n",
            markdown::grid(["check", "figure"], figures, 2)
        ),
    };
    format!(
        "## faultline: {}\n\n{body}\n{}\n{rest}",
        markdown::text(&headline(gate)),
        markdown::text(&closing(gate))
    )
}
