//! What `checkup` found, for a reader; and the table of all the checkups in a history.

use std::collections::BTreeMap;

use faultline_program::DType;
use faultline_record::{Checkup, Figure, Grade, Graded, Returned, rate};

use super::{markdown, table};
use crate::history::History;
use crate::words::{or_nothing, plain, plural};

/// Of one dtype, and of the framework's messages, on a screen. Markdown and JSON have all.
const MOST_REASONS: usize = 4;
const MOST_MESSAGES: usize = 3;

fn title(checkup: &Checkup) -> String {
    let device = checkup.device.as_ref().map(|name| format!(" on {name}"));
    format!("{}{}", checkup.backend, device.unwrap_or(" did not start".into()))
}

fn facts(checkup: &Checkup) -> String {
    let versions = checkup.packages.iter().map(|(package, version)| format!("{package} {version}"));
    let driver = checkup.driver.iter().map(|driver| format!("driver {driver}"));
    let all = driver.chain(checkup.capacity_bytes.map(|bytes| bytes.to_string())).chain(versions);
    all.chain([format!("checked in {:.0} s", checkup.seconds)]).collect::<Vec<_>>().join(", ")
}

fn memory(returned: Option<&Returned>) -> String {
    let Some(own) = returned else { return "Whether memory comes back was not checked.".into() };
    let verdict = match (own.when_freed(), own.when_emptied()) {
        (true, _) => "comes back when tensors are freed",
        (_, true) => "comes back only when the cache is emptied",
        _ => "does not come back",
    };
    let (loaded, freed, emptied) = (own.loaded_bytes, own.freed_bytes, own.emptied_bytes);
    format!("Memory {verdict}: {loaded} held, {freed} once freed, {emptied} once emptied.")
}

const FIGURES: [&str; 4] = ["it/s, peak memory", "f32", "f16", "bf16"];

fn its_per_sec(figure: &Figure) -> Option<String> {
    Some(format!("{}{}", if figure.overloaded { "~" } else { "" }, rate(figure.its_per_sec?)))
}

/// What follows the figures.
fn remarks(checkup: &Checkup) -> String {
    let is_busy = checkup.figures.iter().any(|own| own.overloaded);
    memory(checkup.memory.as_ref())
        + if is_busy { " A rate with ~ was taken while the machine was busy." } else { "" }
}

fn figure(figure: Option<&Figure>) -> String {
    let rated = figure.and_then(|own| Some(format!("{}, {}", its_per_sec(own)?, or_nothing(own.peak_bytes))));
    or_nothing(rated.or(figure.and_then(|own| own.missing.clone())))
}

fn figures(checkup: &Checkup) -> Vec<[String; 4]> {
    let row = |own: &[Figure]| {
        let [a, b, c] = DType::FLOATS.map(|dtype| figure(own.iter().find(|figure| figure.dtype == dtype)));
        [format!("{} {}", own[0].work, own[0].size), a, b, c]
    };
    checkup.figures.chunk_by(|a, b| a.work == b.work).map(row).collect()
}

/// The first `most`, and a count of the rest.
fn first(all: &[String], most: usize) -> Vec<String> {
    let shown = if all.len() > most { most - 1 } else { most };
    let rest =
        (all.len() > most).then(|| format!("and {} more, which --format markdown lists", all.len() - shown));
    all.iter().take(shown).cloned().chain(rest).collect()
}

pub fn table(checkup: &Checkup) -> String {
    let indented = |lines: &[String]| String::from_iter(lines.iter().map(|line| table::paragraph(2, line)));
    let mut text = table::paragraph(0, &title(checkup)) + &table::paragraph(0, &facts(checkup));
    text.extend(checkup.problems.iter().map(|problem| table::paragraph(0, &format!("Problem: {problem}"))));
    text += "\n";
    for (dtype, graded) in &checkup.dtypes {
        let head = format!("{:<5} {:<12}", dtype.to_string(), graded.grade.to_string());
        let reasons = String::from_iter(
            first(&graded.reasons, MOST_REASONS).iter().map(|own| table::paragraph(head.len(), own)),
        );
        text += &(head + reasons.trim_start());
    }
    if !checkup.messages.is_empty() {
        text += &format!("\nError messages\n{}", indented(&first(&checkup.messages, MOST_MESSAGES)));
    }
    if checkup.device.is_some() {
        text += &format!("\n{}", table::grid(FIGURES, figures(checkup), 1..));
        text += &table::paragraph(0, &remarks(checkup));
    }
    if !checkup.advice.is_empty() {
        text += &format!("\nWhat to do\n{}", indented(&checkup.advice));
    }
    text
}

pub fn markdown(checkup: &Checkup) -> String {
    let list = |lines: &[String]| match String::from_iter(
        lines.iter().map(|own| format!("- {}\n", markdown::text(own))),
    ) {
        items if items.is_empty() => items,
        items => items + "\n",
    };
    let grade =
        |(dtype, own): (&DType, &Graded)| [dtype.to_string(), own.grade.to_string(), own.reasons.join("; ")];
    format!(
        "## {}\n\n{}\n\n{}{}\n{}{}\n{}\n\n{}",
        markdown::text(&title(checkup)),
        markdown::text(&facts(checkup)),
        list(&checkup.problems),
        markdown::grid(["dtype", "grade", "why"], checkup.dtypes.iter().map(grade), 3),
        list(&checkup.messages),
        markdown::grid(FIGURES, figures(checkup), 1),
        remarks(checkup),
        list(&checkup.advice),
    )
}

pub(crate) const COLUMNS: [&str; 8] =
    ["checkup of", "driver", "version", "f32", "f16", "bf16", "source", "UNet it/s"];

/// The checkups of one device, driver and version from one source, the oldest first.
pub(crate) struct Stack<'a> {
    /// The device, its driver, the version and the source.
    key: [String; 4],
    pub checkups: Vec<&'a Checkup>,
}

const SELF_REPORTED: &str = "self-reported";

fn version(checkup: &Checkup) -> String {
    let own = checkup.packages.iter().filter(|(package, _)| *package != "python");
    let versions = own.map(|(package, version)| format!("{package} {version}"));
    format!("{} ({})", checkup.backend, versions.collect::<Vec<_>>().join(", "))
}

/// Of a machine of the history's own, only the newest checkup of each stack counts.
pub(crate) fn stacks(history: &History) -> Vec<Stack<'_>> {
    let mut all: BTreeMap<[String; 4], Vec<&Checkup>> = BTreeMap::new();
    for (run, checkup) in history.runs.iter().flat_map(|run| run.checkups.iter().map(move |own| (run, own))) {
        let Some(device) = checkup.device.clone() else { continue };
        let source = if checkup.self_reported { SELF_REPORTED } else { &run.machine };
        let own = all
            .entry([device, or_nothing(checkup.driver.as_ref()), version(checkup), source.into()])
            .or_default();
        own.retain(|_| checkup.self_reported);
        own.push(checkup);
    }
    all.into_iter().map(|(key, checkups)| Stack { key, checkups }).collect()
}

impl Stack<'_> {
    /// Where the checkups disagree, each grade with its count.
    fn grades(&self, dtype: DType) -> String {
        let mut counts: BTreeMap<Grade, usize> = BTreeMap::new();
        for graded in self.checkups.iter().filter_map(|own| own.dtypes.get(&dtype)) {
            *counts.entry(graded.grade).or_default() += 1;
        }
        // A checkup that could not tell disagrees with none.
        counts.remove(&Grade::NotChecked);
        if counts.is_empty() {
            return Grade::NotChecked.to_string();
        }
        let counted = |(grade, count): (&Grade, &usize)| {
            if counts.len() > 1 { format!("{count} {grade}") } else { grade.to_string() }
        };
        counts.iter().map(counted).collect::<Vec<_>>().join(", ")
    }

    /// The fastest UNet step in a dtype that is not broken, of the newest checkup that has one.
    fn speed(&self) -> Option<String> {
        let newest = self
            .checkups
            .iter()
            .rfind(|own| own.figures.first().is_some_and(|own| own.its_per_sec.is_some()))?;
        let works = |dtype| newest.dtypes.get(&dtype).is_some_and(|own| own.grade != Grade::Broken);
        let steps = newest.figures.iter().filter(|own| own.work == "unet-step" && works(own.dtype));
        let (_, own) =
            steps.filter_map(|own| Some((own.its_per_sec?, own))).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!("{} ({}, {})", its_per_sec(own)?, own.dtype, own.size))
    }

    pub fn columns(&self) -> [String; 8] {
        let ([device, driver, version, source], [a, b, c]) =
            (self.key.clone(), DType::FLOATS.map(|own| self.grades(own)));
        let count = if source == SELF_REPORTED {
            format!(", {}", plural(self.checkups.len(), "file"))
        } else {
            String::new()
        };
        [device, driver, version, a, b, c, source + &count, or_nothing(self.speed())].map(|text| plain(&text))
    }
}
