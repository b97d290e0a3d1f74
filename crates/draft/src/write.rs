//! The draft itself. All that could not be worked out is a TODO.

use std::collections::BTreeMap;

use faultline_adapters::USUAL;
use faultline_record::{Backend, Outcome, rate};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::Issue;
use crate::code::{self, Code, adapt};
use crate::facts::Facts;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Draft {
    /// `py` where the report has code, and otherwise `toml`.
    pub extension: &'static str,
    pub text: String,
    pub todo: Vec<String>,
    /// The report's version of each package that the code imports.
    pub(crate) versions: BTreeMap<String, String>,
}

/// A TOML string on one line, whatever `text` holds.
fn quoted(text: &str) -> String {
    TomlStringBuilder::new(&text.replace(char::is_control, " ")).as_basic().to_toml_value()
}

pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(&item.to_string())).collect::<Vec<_>>().join(", "))
}

const DRAFT: &str = "draft = true  # Remove this line when it is ready, and it joins every run.";
pub(crate) const HEADER_END: &str = "# ///\n";
const EXAMPLE: &str = include_str!("example.toml");

/// A case file that runs as it is, to be changed into the bug's own work.
pub fn blank() -> Draft {
    let todo = vec!["say what goes wrong, and write the steps that show it".into()];
    Draft {
        extension: "toml",
        text: format!(
            "summary = \"\"  # TODO\nurl = \"\"  # TODO\nsymptom = [\"wrong\", \"nonfinite\"]\n{DRAFT}\n\n{EXAMPLE}"
        ),
        todo,
        versions: BTreeMap::new(),
    }
}

/// How a script says that the bug is there.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Check {
    /// It raises, crashes or asserts.
    Its,
    /// It catches the report's exception, and prints that.
    Caught,
    Tracer,
    /// It has none, so it ends as `not-run`.
    None,
}

fn check(source: &str, facts: &Facts) -> Check {
    let is_loud = facts.signature.is_some() || matches!(facts.symptoms[..], [Outcome::Crash | Outcome::Oom]);
    let uses_torch = crate::pattern(r"\btorch\b").is_match(&(adapt::missing_imports(source) + source));
    match () {
        () if !is_loud
            && uses_torch
            && facts.is_of_values()
            && adapt::prints_a_value_after_its_asserts(source) =>
        {
            Check::Tracer
        }
        () if (is_loud || adapt::asserts(source)) && !adapt::catches(source) => Check::Its,
        () if facts.signature.is_none() && facts.symptoms == [Outcome::Crash] => Check::Its,
        () if facts.error_words().is_some() && adapt::prints_what_it_catches(source) => Check::Caught,
        () if facts.is_of_values() && uses_torch => Check::Tracer,
        () => Check::None,
    }
}

/// The script, and what is left to do in it.
fn script(code: &Code, source: &str, check: Check, facts: &Facts) -> (String, Vec<String>) {
    let unknown = adapt::unknown_names(source);
    // Beside a GPU's, a report often shows the CPU's right values. On a GPU the tracer has a reference for every op.
    let has_output = !code.printed.is_empty()
        && matches!(check, Check::Tracer | Check::None)
        && source.contains("print(")
        && !source.contains("faultline.device()")
        && facts.is_of_values();
    let cannot_pass = check == Check::None || (check == Check::Tracer && adapt::swallows_errors(source));
    let todo = [
        (true, "read the code before you run it: it is a stranger's".to_owned()),
        (
            code.is_a_choice,
            "the report has other code too; check that this is the part that shows the bug".into(),
        ),
        (
            !code.fenced,
            "the code was in no code block, so it may have lost its indentation or its end, and not parse"
                .into(),
        ),
        (!unknown.is_empty(), format!("the report does not define {}", unknown.join(", "))),
        (
            source.contains("from_pretrained"),
            "the code downloads a model; cut it down to the op that fails".into(),
        ),
        (
            has_output,
            "it fails if it prints the same values as in the report; check that those are the wrong ones"
                .into(),
        ),
        (
            cannot_pass,
            "the code checks nothing or hides errors, so it ends as `not-run`; make it fail on the bug"
                .into(),
        ),
    ];
    let comparison = adapt::comparison(source).unwrap_or_default();
    let (tracer, unlike) = ("faultline.trace({})", adapt::unlike(&code.printed));
    let mut body = match check {
        Check::Its => source.to_owned(),
        Check::Caught => {
            let [words, exception] =
                [facts.error_words(), facts.signature.as_deref()].map(|own| quoted(own.unwrap_or_default()));
            adapt::within(adapt::CAPTURED, source) + &adapt::without(&words, &exception)
        }
        Check::Tracer if has_output => {
            adapt::within(&format!("{tracer}, {}", adapt::CAPTURED), source) + &comparison + &unlike
        }
        Check::Tracer => adapt::within(tracer, source) + &comparison,
        Check::None if has_output => adapt::within(adapt::CAPTURED, source) + &unlike,
        Check::None => source.to_owned(),
    };
    if cannot_pass {
        body += "\nraise SystemExit(77)  # TODO assert the right result in place of this line, which says `not-run`\n";
    }
    let (future, body) =
        body.split_at(crate::pattern(r"^(from __future__ .*\n)*").find(&body).map_or(0, |own| own.end()));
    (
        format!("{future}{}{body}", adapt::missing_imports(body)),
        todo.into_iter().filter(|(applies, _)| *applies).map(|(_, item)| item).collect(),
    )
}

pub fn draft(issue: &Issue) -> Draft {
    let mut facts = Facts::of(&format!("{}\n{}", issue.title.as_deref().unwrap_or_default(), issue.text));
    let (code, mut lines, mut todo) = (code::find(&issue.text), Vec::new(), Vec::<String>::new());
    let source = code.as_ref().map(|code| adapt::on_any_device(&code.source)).unwrap_or_default();
    let check = check(&source, &facts);
    // Code that names no device runs on the CPU, whatever else the report speaks of.
    let names_a_device = crate::pattern(r"(?i)device\(|device_map|accelerat|cuda|mps|xpu|dml|gpu");
    if source.contains("torch") && !names_a_device.is_match(&source) && facts.names_the_cpu {
        facts.backend = Some(USUAL);
    }
    if code.is_some()
        && facts.signature.is_none()
        && facts.symptoms != [Outcome::Crash]
        && check != Check::None
    {
        // The report's words do not tell which of the two the judge will call it.
        let others =
            facts.symptoms.iter().copied().filter(|own| ![Outcome::Wrong, Outcome::NonFinite].contains(own));
        facts.symptoms = [Outcome::Wrong, Outcome::NonFinite].into_iter().chain(others).collect();
    }
    let mut state = |key: &str, value: Option<String>, missing: &str| match value {
        Some(value) => lines.push(format!("{key} = {value}")),
        None => todo.push(format!("{key}: {missing}")),
    };
    let stack = facts
        .backend
        .iter()
        .map(Backend::to_string)
        .chain(facts.versions.iter().map(|(package, version)| format!("{package} {version}")));
    let also_cpu = (facts.names_the_cpu && facts.backend != Some(USUAL)).then_some(USUAL);
    let backends = match source.contains("faultline.device()") {
        true => Some(list([USUAL.framework()])),
        false if check == Check::Tracer => Some(list([USUAL])),
        false => facts.backend.map(|backend| list(also_cpu.into_iter().chain([backend]))),
    };
    // It may be the script's second line, where Python takes `coding: NAME` for the file's encoding.
    let summary = issue
        .title
        .as_deref()
        .map(|title| quoted(title).replace("coding:", "coding\\u003a").replace("coding=", "coding\\u003d"));
    state("summary", summary, "say in a sentence what goes wrong");
    state("url", issue.url.as_deref().map(quoted), "give the report's address");
    state(
        "reported_on",
        (!facts.versions.is_empty()).then(|| quoted(&stack.collect::<Vec<_>>().join(", "))),
        "no versions were found",
    );
    state("backends", backends, "no device was found");
    state(
        "symptom",
        (!facts.symptoms.is_empty()).then(|| list(&facts.symptoms)),
        "none was found, so any failure counts",
    );
    lines.extend(facts.signature.iter().map(|signature| format!("signature = {}", quoted(signature))));
    let breaks_down = facts.symptoms == [Outcome::Crash] || issue.text.contains("INTERNAL ASSERT FAILED");
    if breaks_down && check == Check::Its {
        lines.push("refusal = \"pass\"  # A fix may turn the call down with an ordinary error.".into());
    }
    lines.extend(facts.backend.map(|backend| format!("original = {{ backend = \"{backend}\" }}")));
    match (&facts.dtypes[..], &code) {
        ([], None) => todo.push("dtypes: none was found".into()),
        (dtypes, None) => lines.push(format!("dtypes = {}", list(dtypes))),
        ([], Some(_)) => {}
        (dtypes, Some(_)) => lines.push(format!(
            "# The report names these. To run in each, use faultline.dtype() and set: dtypes = {}",
            list(dtypes)
        )),
    }
    if !facts.rates.is_empty() {
        lines.push(format!(
            "# The report's own rates, not measured here: {} it/s",
            facts.rates.iter().map(|&its| rate(its)).collect::<Vec<_>>().join(", ")
        ));
    }
    lines.push(DRAFT.into());
    todo.push("the settings above are guessed from the report's words; check each".into());
    let (body, left) = match &code {
        Some(code) => script(code, &source, check, &facts),
        None => (
            "\n[trigger]\ncode = \"raise SystemExit(77)\"  # TODO; this says `not-run`\n".into(),
            vec![
                "trigger: the report has no code; write steps or a script, as docs/case-files.md shows"
                    .into(),
            ],
        ),
    };
    todo.extend(left);
    lines.extend(todo.iter().map(|item| format!("# TODO {item}")));
    let is_imported = |package: &str| {
        crate::pattern(&format!(r"(?m)^\s*(import|from) {}\b", package.replace('-', "_"))).is_match(&body)
    };
    facts.versions.retain(|package, _| is_imported(package));
    let (extension, text) = match code {
        Some(_) => {
            let header: String = lines.iter().map(|line| format!("# {line}\n")).collect();
            ("py", format!("# /// faultline\n{header}{HEADER_END}{body}"))
        }
        None => ("toml", format!("{}\n{body}", lines.join("\n"))),
    };
    Draft { extension, text, todo, versions: facts.versions }
}
