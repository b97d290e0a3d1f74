//! The draft itself. All that could not be worked out is a TODO.

use faultline_adapters::USUAL;
use faultline_record::{Backend, Outcome, rate};
use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::facts::Facts;
use crate::{Issue, code};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Draft {
    /// `py` where the report has code, and otherwise `toml`.
    pub extension: &'static str,
    pub text: String,
    pub todo: Vec<String>,
}

/// A TOML string on one line, whatever `text` holds.
fn quoted(text: &str) -> String {
    TomlStringBuilder::new(&text.replace(char::is_control, " ")).as_basic().to_toml_value()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| quoted(&item.to_string())).collect::<Vec<_>>().join(", "))
}

const DRAFT: &str = "draft = true  # Remove this line when it is ready, and it joins every run.";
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
    }
}

pub fn draft(issue: &Issue) -> Draft {
    let facts = Facts::of(&format!("{}\n{}", issue.title.as_deref().unwrap_or_default(), issue.text));
    let (code, mut lines, mut todo) = (code::find(&issue.text), Vec::new(), Vec::<String>::new());
    let mut state = |key: &str, value: Option<String>, missing: &str| match value {
        Some(value) => lines.push(format!("{key} = {value}")),
        None => todo.push(format!("{key}: {missing}")),
    };
    let stack = facts
        .backend
        .iter()
        .map(Backend::to_string)
        .chain(facts.versions.iter().map(|(package, version)| format!("{package} {version}")));
    let symptoms = facts.symptoms.iter();
    let also_cpu = (facts.names_the_cpu && facts.backend != Some(USUAL)).then_some(USUAL);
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
    state(
        "backends",
        facts.backend.map(|backend| list(also_cpu.into_iter().chain([backend]))),
        "no device was found",
    );
    state(
        "symptom",
        (!facts.symptoms.is_empty()).then(|| list(symptoms)),
        "none was found, so any failure counts",
    );
    lines.extend(facts.signature.iter().map(|signature| format!("signature = {}", quoted(signature))));
    lines.extend(facts.backend.map(|backend| format!("original = {{ backend = \"{backend}\" }}")));
    match (&facts.dtypes[..], &code) {
        ([], _) => todo.push("dtypes: none was found".into()),
        (dtypes, None) => lines.push(format!("dtypes = {}", list(dtypes))),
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
    let code_todo = [
        (
            true,
            "the settings above are guessed from the report's words; check each, and narrow `original` to its devices",
        ),
        (
            code.is_some(),
            "this is the report's first code, which may be its healthy version or its workaround, or need its other code",
        ),
        (
            code.is_none(),
            "trigger: the report has no code; write steps or a script, as docs/case-files.md shows",
        ),
        (code.is_some(), "read the code before you run it: it is a stranger's, and nothing has run it"),
        (
            code.as_ref().is_some_and(|code| !code.fenced),
            "the code was in no code block, so it may have lost its indentation or its end, and not parse",
        ),
        (
            code.as_ref().is_some_and(|code| code.source.contains("from_pretrained")),
            "the code downloads a model; cut it down to the op that fails",
        ),
        (
            code.as_ref().is_some_and(|code| facts.signature.is_none() && !code.source.contains("assert")),
            "the code asserts nothing, so it passes whatever it computes; make it fail on the bug",
        ),
    ];
    todo.extend(code_todo.into_iter().filter(|(applies, _)| *applies).map(|(_, item)| item.into()));
    lines.extend(todo.iter().map(|item| format!("# TODO {item}")));
    match code {
        Some(code) => {
            let header: String = lines.iter().map(|line| format!("# {line}\n")).collect();
            // Until it checks something, a pass would mean nothing.
            let is_loud =
                facts.signature.is_some() || matches!(facts.symptoms[..], [Outcome::Crash | Outcome::Oom]);
            let unchecked = !is_loud && !code.source.contains("assert");
            let guard = if unchecked {
                "\nraise SystemExit(77)  # TODO assert the right result in place of this line, which says `not-run`\n"
            } else {
                ""
            };
            Draft {
                extension: "py",
                text: format!("# /// faultline\n{header}# ///\n{}{guard}", code.source),
                todo,
            }
        }
        None => Draft {
            extension: "toml",
            text: format!(
                "{}\n\n[trigger]\ncode = \"raise SystemExit(77)\"  # TODO; this says `not-run`\n",
                lines.join("\n")
            ),
            todo,
        },
    }
}
