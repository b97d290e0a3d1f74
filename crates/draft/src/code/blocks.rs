//! A report's blocks of Python, without the prompts and the output that were pasted with them.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::{output, python};
use crate::pattern;

pub const IMPORT: &str =
    r"(?m)^\s*(import [\w.]+( as \w+)?(, ?[\w.]+( as \w+)?)*\s*(#.*)?$|from [\w.]+ import )";
const PROMPT: &str = r"(?m)^\s*(>>>|In \[\d+\]:) ";
const RAISED: &str = r"(?m)^\s*(Traceback \(most recent|[\w.]*(Error|Exception): |Segmentation fault|Floating point exception)";

/// Of the blocks after some code, so many may be its output.
const MOST_OUTPUTS: usize = 3;

#[derive(Debug)]
pub struct Block {
    pub source: String,
    /// The paragraph before it, and the comment that it starts with.
    pub introduction: String,
    /// A traceback or a crash is pasted into it, or right after it.
    pub fails: bool,
    /// The values that the report says it printed.
    pub printed: Vec<String>,
}

/// Whether a masked statement at the margin is something that a program or a shell printed.
fn is_output(text: &str) -> bool {
    let printed = r"^([$%!<>]|---|===|[\w.]*\b(tensor|array|Size)\(\[?[-\[\dnTFi].*\)\s*$|[-\[(]*\d|(True|False|nan|inf)\s*$)";
    let is_own_call = text.starts_with(char::is_alphabetic)
        && text.split('(').next().is_some_and(|name| name.contains('.') && name != "torch.Size");
    let labelled =
        pattern(r"^([\w.\[\]]+):( |\s*$)").captures(text).is_some_and(|found| !python::is_keyword(&found[1]))
            && !pattern(r"^\w+: [\w.\[\], |]+ = ").is_match(text);
    let prose = pattern(r"^\[?(\w+)\]? +([\w(-]\w*)").captures(text).is_some_and(|found| {
        !python::is_keyword(&found[1])
            && !python::is_keyword(&found[2])
            && (found[2].starts_with(char::is_alphanumeric) || found[1].starts_with(char::is_uppercase))
    });
    (pattern(&format!("(?s){printed}")).is_match(text) && !is_own_call) || labelled || prose
}

/// What was typed at a prompt, with a `print` where the prompt showed a value; and the answers.
fn of_a_session(block: &str) -> (String, String) {
    let typed = pattern(r"^\s*(?:(>>>|In \[\d+\]:)|\.\.\.+:?)(?: (.*))?$");
    let is_no_value = pattern(r"^(print\(|assert\b|import |from |del |[^(]*[^=!<>]=[^=])|[:;]");
    let (index, answered) = (pattern(r"\[.*\]"), pattern(r"^\s*Out\[\d+\]:"));
    let (mut source, mut answers, mut unanswered) = (Vec::<String>::new(), String::new(), false);
    for line in block.lines().filter(|line| !line.trim().is_empty()) {
        if let Some(found) = typed.captures(line) {
            source.push(found.get(2).map_or("", |own| own.as_str()).to_owned());
            unanswered = found.get(1).is_some();
            continue;
        }
        if let Some(last) = source.last_mut() {
            let code = python::masked(last).trim_end().to_owned();
            let is_value = !is_no_value.is_match(&index.replace_all(&code, ""));
            if std::mem::take(&mut unanswered) && is_value && !code.is_empty() {
                *last = format!("print(repr({})){}", &last[..code.len()], &last[code.len()..]);
            }
            answers += &format!("{}\n", answered.replace(line, ""));
        }
    }
    (source.join("\n"), answers)
}

/// Its code, and the output that was pasted into it.
fn tidy(block: &str) -> (String, String) {
    let (text, mut pasted) = if pattern(PROMPT).is_match(block) {
        of_a_session(block)
    } else {
        (block.replace('\u{a0}', " "), String::new())
    };
    let text = textwrap::dedent(&text);
    let text = &text[..pattern(r"(?m)^Traceback \(most recent")
        .find(&python::masked(&text))
        .map_or(text.len(), |own| own.start())];
    let (masked, mut is_dropped) = (python::masked(text), false);
    let kept = python::statements(&masked).into_iter().filter(|range| {
        if !masked[range.clone()].starts_with(char::is_whitespace) {
            is_dropped = is_output(&masked[range.clone()]);
        }
        if is_dropped && !text[range.clone()].starts_with(['$', '%', '!']) {
            pasted += &text[range.clone()];
        }
        !is_dropped
    });
    let source = kept.map(|range| &text[range]).collect::<String>();
    (source.trim_start_matches('\n').trim_end().to_owned() + "\n", pasted)
}

fn is_python(language: &str, block: &str, source: &str) -> bool {
    let others = "c cc cpp c++ cuda cu diff patch json yaml toml rust metal llvm mlir ir";
    let is_output = pattern(r#"(?m)^\s*File ".*", line \d|^PyTorch version:|^#include|;$"#).is_match(source)
        || block.contains("Collecting environment");
    let masked = python::masked(source);
    !others.split(' ').any(|own| own == language)
        && !is_output
        && (pattern(IMPORT).is_match(&masked)
            || pattern(r"(?m)^(def |class |assert |try:$|(with|for) .*:$|[\w., ]+ = \S|[\w.]+\()")
                .is_match(&masked))
}

/// The Python among the fenced blocks.
pub fn of(text: &str) -> Vec<Block> {
    // Reports put fences straight after `<details>` or under a deep indent, where Markdown sees none.
    let text = pattern(r"(?m)^[ \t]*(```|~~~)").replace_all(text, "\n$1");
    let (mut all, mut said, mut open) = (Vec::<(String, String, String)>::new(), String::new(), false);
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                all.push((language.trim().to_lowercase(), std::mem::take(&mut said), String::new()));
                open = true;
            }
            Event::End(TagEnd::CodeBlock) => open = false,
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::Item) => said.clear(),
            Event::Text(part) if open && let Some((_, _, block)) = all.last_mut() => block.push_str(&part),
            Event::Text(part) | Event::Code(part) => said.push_str(&part),
            Event::SoftBreak => said.push(' '),
            _ => {}
        }
    }
    let tidied = Vec::from_iter(
        all.iter()
            .map(|(language, _, block)| Some(tidy(block)).filter(|own| is_python(language, block, &own.0))),
    );
    let block = |(at, (_, said, block)): (usize, &(String, String, String))| {
        let (source, pasted) = tidied[at].clone()?;
        let next = all.get(at + 1).map(|(_, _, next)| next).filter(|next| !pattern(IMPORT).is_match(next));
        let comment = source.lines().next().filter(|line| line.starts_with('#')).unwrap_or_default();
        let fails = [block].into_iter().chain(next).any(|own| pattern(RAISED).is_match(own));
        let outputs = tidied[at + 1..].iter().take(MOST_OUTPUTS).take_while(|own| own.is_none()).count();
        let following = all[at + 1..][..outputs].iter().map(|(_, said, next)| (&**said, &**next));
        let printed = [output::values(&pasted), output::in_comments(&source), output::in_blocks(following)];
        let printed = printed.into_iter().find(|own| !own.is_empty()).unwrap_or_default();
        Some(Block { introduction: format!("{said} {comment}"), fails, source, printed })
    };
    all.iter().enumerate().filter_map(block).collect()
}

/// The code in text that was copied from a page. That has no fences, and may have a table's bars between its lines.
pub fn unfenced(text: &str) -> Option<String> {
    // An assignment, a call, a keyword, a comment, or the end of a bracket.
    let statement = pattern(
        r#"^\s*(#|[)\]}]|@\w|[\w.,\[\]"' ()]+ ?[-+*/]?= ?\S|[\w.\[\]]+\(|(if|elif|for|while|with|def|class|except) .*:$|(else|try|finally):|(return|del|assert|raise|pass|import|from)\b)"#,
    );
    let import = pattern(IMPORT);
    let lines = text
        .lines()
        .map(|line| line.trim_end().trim_end_matches('|').trim_end())
        .skip_while(|line| !import.is_match(line));
    let lines: Vec<&str> =
        lines.filter(|line| !line.is_empty()).take_while(|line| statement.is_match(line)).collect();
    // The next heading may be stuck to its last bracket.
    let source = lines.join("\n");
    let source = Some(source.trim_end_matches(char::is_alphabetic))
        .filter(|cut| cut.ends_with(')'))
        .unwrap_or(&source);
    (lines.len() > 1).then(|| format!("{source}\n"))
}
