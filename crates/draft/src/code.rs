//! The Python in a report.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex_lite::Regex;

static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(import [\w.]+( as \w+)?(, ?[\w.]+)*\s*$|from [\w.]+ import )").expect("a valid pattern")
});
static FENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*(```|~~~)").expect("a valid pattern"));
/// An assignment, a call, a keyword, a comment, or the end of a bracket.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"^\s*(#|[)\]}]|@\w|[\w.,\[\]"' ()]+ ?[-+*/]?= ?\S|[\w.\[\]]+\(|(if|elif|for|while|with|def|class|except) .*:$|(else|try|finally):|(return|del|assert|raise|pass|import|from)\b)"#;
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    pub source: String,
    /// It was in a code block, so its indentation and its end are certain.
    pub fenced: bool,
}

fn is_python(block: &str) -> bool {
    let output = ["Traceback (most recent", "PyTorch version:"].iter().any(|mark| block.contains(mark));
    (!output || block.contains(">>> "))
        && (block.lines().any(|line| IMPORT.is_match(line.trim_start_matches(">>> ")))
            || block.contains("torch."))
}

/// Without an interpreter's prompts and output, and without the indentation that all its lines share.
fn tidy(block: &str) -> String {
    let typed = |line: &'_ str| {
        [">>> ", "... "].iter().find_map(|prompt| line.trim_start().strip_prefix(prompt)).map(str::to_owned)
    };
    let lines: Vec<String> = if block.contains(">>> ") {
        block.lines().filter_map(typed).collect()
    } else {
        block.lines().filter(|line| !line.starts_with(['%', '$', '!'])).map(str::to_owned).collect()
    };
    textwrap::dedent(&lines.join("\n")).trim().to_owned() + "\n"
}

/// What stands in each fenced block.
fn fenced(text: &str) -> Vec<String> {
    // Reports put fences straight after `<details>` or under a deep indent, where Markdown sees none.
    let text = FENCE.replace_all(text, "\n$1");
    let (mut blocks, mut open) = (Vec::new(), None);
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => open = Some(String::new()),
            Event::Text(part) if let Some(block) = &mut open => block.push_str(&part),
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

/// The first piece that imports something, or else the first that uses torch.
pub fn find(text: &str) -> Option<Code> {
    let blocks: Vec<String> =
        fenced(text).iter().filter(|block| is_python(block)).map(|block| tidy(block)).collect();
    if let Some(block) =
        blocks.iter().find(|block| block.lines().any(|line| IMPORT.is_match(line))).or(blocks.first())
    {
        let import = if block.contains("torch.") && !block.lines().any(|line| line.trim() == "import torch") {
            "import torch\n"
        } else {
            ""
        };
        return Some(Code { source: format!("{import}{block}"), fenced: true });
    }
    // Text that was copied from a page has no fences, and may have a table's bars between its lines.
    let lines = text
        .lines()
        .map(|line| line.trim_end().trim_end_matches('|').trim_end())
        .skip_while(|line| !IMPORT.is_match(line));
    let lines: Vec<&str> =
        lines.filter(|line| !line.is_empty()).take_while(|line| STATEMENT.is_match(line)).collect();
    // And the next heading may be stuck to its last bracket.
    let source = lines.join("\n");
    let source = Some(source.trim_end_matches(char::is_alphabetic))
        .filter(|cut| cut.ends_with(')'))
        .unwrap_or(&source);
    (lines.len() > 1).then(|| Code { source: format!("{source}\n"), fenced: false })
}
