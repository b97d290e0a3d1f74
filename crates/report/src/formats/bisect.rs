//! A search of releases, for a reader.

use faultline_record::{Bisect, Span, Transition};

use super::{markdown, table};

fn sentence(found: &Bisect, turn: &Transition) -> String {
    let Transition { before, after, change, .. } = turn;
    let commit = |hash: &String| found.commits.get(hash).map(|subject| format!("{hash:.10} ({subject})"));
    let place = match &turn.between[..] {
        [] if let Some(commit) = commit(after) => format!("in commit {commit}"),
        between if let Some((before, after)) = commit(before).zip(commit(after)) => {
            let short = Vec::from_iter(between.iter().map(|hash| format!("{hash:.10}")));
            format!("after commit {before} and by {after}; {} could not be judged", short.join(", "))
        }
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
    let all_are = |what: &str| !found.commits.is_empty() && turn.claims.iter().all(|own| own.ends_with(what));
    let (change, claims) = match change {
        faultline_record::Turn::Fixed => ("was fixed", claims),
        _ if all_are(" speed") => ("got slower", format!(": {}", turn.signature)),
        _ if all_are(" memory") => ("got larger", format!(": {}", turn.signature)),
        _ => ("broke", claims),
    };
    format!("{} {change} {place}{claims}.", found.scenario)
}

fn answer(found: &Bisect) -> Vec<String> {
    let has = |fails| found.spans.iter().any(|span| span.fails == Some(fails));
    let mut sentences: Vec<String> = found.transitions.iter().map(|turn| sentence(found, turn)).collect();
    if sentences.is_empty() {
        let (name, package) = (&found.scenario, &found.package);
        sentences.push(match (has(true), has(false)) {
            (true, _) if !found.commits.is_empty() => format!("{name} fails at both ends of these commits."),
            (_, true) if !found.commits.is_empty() => {
                format!("{name} passes at both ends of these commits, and is neither slower nor larger at the last.")
            }
            _ if !found.commits.is_empty() => "None of these commits could be judged.".into(),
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

fn columns(found: &Bisect, span: &Span) -> [String; 4] {
    let name = |own: &String| if found.commits.is_empty() { own.clone() } else { format!("{own:.10}") };
    let releases = match &span.versions[..] {
        [first, .., last] => format!("{} to {}", name(first), name(last)),
        one => one.iter().map(name).collect(),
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
        found.spans.iter().map(|own| columns(found, own)).map(span).collect::<String>()
    )
}

pub fn markdown(found: &Bisect) -> String {
    format!(
        "{}\n\n{}",
        markdown::text(&answer(found).join(" ")),
        markdown::grid(COLUMNS, found.spans.iter().map(|own| columns(found, own)), 4)
    )
}
