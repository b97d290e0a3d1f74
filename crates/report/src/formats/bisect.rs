//! A search of releases, for a reader.

use faultline_record::{Bisect, Span, Transition};

use super::{markdown, table};

fn sentence(found: &Bisect, turn: &Transition) -> String {
    let Transition { before, after, change, .. } = turn;
    let place = match &turn.between[..] {
        [] => format!("in {} {after}; the release before it is {before}", found.package),
        between => format!(
            "after {} {before} and by {after}; {} could not be judged",
            found.package,
            between.join(", ")
        ),
    };
    // A case file's only claim has no name of its own.
    let claims = if turn.claims.iter().all(|claim| claim == "bug") {
        String::new()
    } else {
        format!(" ({})", turn.claims.join(", ").replace("bug ", ""))
    };
    let change = if *change == faultline_record::Turn::Fixed { "was fixed" } else { "broke" };
    format!("{} {change} {place}{claims}.", found.scenario)
}

fn answer(found: &Bisect) -> Vec<String> {
    let has = |fails| found.spans.iter().any(|span| span.fails == Some(fails));
    let mut sentences: Vec<String> = found.transitions.iter().map(|turn| sentence(found, turn)).collect();
    if sentences.is_empty() {
        let (name, package) = (&found.scenario, &found.package);
        sentences.push(match (has(true), has(false)) {
            (true, _) => format!("{name} fails on every release of {package} that could be judged."),
            (_, true) => format!("{name} fails on no release of {package} that was tried."),
            _ => format!("No release of {package} could be judged."),
        });
    }
    sentences.extend(
        found.intermittent.then(|| {
            "The failure is intermittent, so a release beside a change had to pass 20 times.".into()
        }),
    );
    sentences
}

fn columns(span: &Span) -> [String; 4] {
    let releases = match &span.versions[..] {
        [first, .., last] => format!("{first} to {last}"),
        one => one.concat(),
    };
    let result = span.fails.map_or("unjudged", |fails| if fails { "fails" } else { "passes" });
    [releases, span.versions.len().to_string(), result.into(), span.detail.clone()]
}

const COLUMNS: [&str; 4] = ["releases", "how many were tried", "result", "detail"];

pub fn table(found: &Bisect) -> String {
    let span = |[releases, tried, result, detail]: [String; 4]| {
        format!("{result:<9}{releases} ({tried} of them tried)\n")
            + &if detail.is_empty() { detail } else { table::paragraph(9, &detail) }
    };
    format!(
        "{}\n{}",
        answer(found).iter().map(|sentence| table::paragraph(0, sentence)).collect::<String>(),
        found.spans.iter().map(columns).map(span).collect::<String>()
    )
}

pub fn markdown(found: &Bisect) -> String {
    format!(
        "{}\n\n{}",
        markdown::text(&answer(found).join(" ")),
        markdown::grid(COLUMNS, found.spans.iter().map(columns), 4)
    )
}
