//! As much of Python's grammar as a report's code needs. A parser would refuse the output that is pasted into it.

use std::collections::BTreeSet;
use std::ops::Range;

use regex_lite::Captures;

use crate::pattern;

const KEYWORDS: &str = "False None True and as assert async await break case class continue def del elif else except finally for \
    from global if import in is lambda match nonlocal not or pass raise return try while with yield";
const BUILT_IN: &str = "abs all any ascii bin bool bytearray bytes callable chr classmethod complex dict dir divmod enumerate \
    eval exec exit filter float format frozenset getattr globals hasattr hash hex id input int isinstance issubclass iter len \
    list locals map max min next object open ord pow print property range repr reversed round set setattr slice sorted \
    staticmethod str sum super tuple type vars zip Ellipsis NotImplemented SystemExit KeyboardInterrupt StopIteration";

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|own| own == word)
}

/// Blanks comments and what strings hold, but for the fields of an f-string. Every byte keeps its place.
pub fn masked(source: &str) -> String {
    let text = r##"#[^\n]*|(\b[rRbBfFuU]{1,2})?("""(?s:.*?)"""|'''(?s:.*?)'''|"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\(?s:.))*')"##;
    let field = pattern(r"\{([\w.]+)");
    let blank = |found: &Captures| {
        let mut blank = " ".repeat(found[0].len());
        if found.get(2).is_some() {
            let has_fields = found.get(1).is_some_and(|prefix| prefix.as_str().contains(['f', 'F']));
            for name in field.captures_iter(&found[0]).filter_map(|own| own.get(1)).filter(|_| has_fields) {
                blank.replace_range(name.range(), name.as_str());
            }
            blank.replace_range(..1, "\"");
            blank.replace_range(blank.len() - 1.., "\"");
        }
        blank
    };
    pattern(text).replace_all(source, blank).into_owned()
}

/// Where each statement of masked code stands, with the lines that continue it.
pub fn statements(masked: &str) -> Vec<Range<usize>> {
    let (mut all, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
    for line in masked.split_inclusive('\n') {
        depth = (depth + line.matches(['(', '[', '{']).count())
            .saturating_sub(line.matches([')', ']', '}']).count());
        end += line.len();
        if end == masked.len() || (depth == 0 && !line.trim_end().ends_with('\\')) {
            all.push(std::mem::replace(&mut start, end)..end);
        }
    }
    all
}

/// The names in masked code, without attributes and the keywords of calls.
fn words(masked: &str) -> BTreeSet<String> {
    let word = pattern(r"(\.\s*)?\b([A-Za-z_]\w*)(\s*==?)?");
    let is_name = |found: &Captures| {
        found.get(1).is_none()
            && found.get(3).is_none_or(|sign| sign.as_str().ends_with("=="))
            && !is_keyword(&found[2])
    };
    word.captures_iter(masked).filter(is_name).map(|found| found[2].to_owned()).collect()
}

#[derive(Debug, Default)]
pub struct Names {
    pub defined: BTreeSet<String>,
    /// It reads them, and other code has to define them.
    pub needed: BTreeSet<String>,
}

impl Names {
    pub fn of(source: &str) -> Self {
        let binding = pattern(
            r"(?s)\bdef (\w+\s*\(.*)|\b(?:class|as) (\w+)|\bfor ([\w, ()\[\]*]+?) in\b|\blambda([^:]*):|(\w+) *:=",
        );
        let (assignment, plain) =
            (pattern(r"^\s*([\w, ()\[\]*]+?)(?:: ?[\w.\[\], |]+)? *=[^=]"), pattern(r"\w+"));
        let (import, call_or_index) = (pattern(r"(?s)^\s*(?:from \S+ )?import (.*)"), pattern(r"\w *[(\[]"));
        let (masked, mut names, mut inner) = (masked(source), Self::default(), BTreeSet::new());
        for text in statements(&masked).into_iter().map(|range| &masked[range]) {
            if let Some(list) = import.captures(text) {
                let bound = |item: &str| Some(plain.find(item.rsplit(" as ").next()?)?.as_str().to_owned());
                names.defined.extend(list[1].split(',').filter_map(bound));
                continue;
            }
            for found in binding.captures_iter(text) {
                let list = found.iter().skip(1).flatten().next().map_or("", |own| own.as_str());
                // An annotation or a default among a function's parameters is read.
                let bound = plain.find_iter(list).filter(|word| {
                    let before = list[..word.start()].trim_end();
                    before.is_empty() || before.ends_with(['(', '[', ',', '*'])
                });
                names.defined.extend(bound.map(|word| word.as_str().to_owned()));
            }
            let is_target = |list: &&str| !call_or_index.is_match(list);
            let targets = assignment
                .captures(text)
                .and_then(|found| found.get(1))
                .map(|own| own.as_str())
                .filter(is_target);
            let read = words(&text[targets.map_or(0, |list| text.find(list).unwrap_or(0) + list.len())..]);
            if text.starts_with([' ', '\t']) || text.starts_with("def ") {
                inner.extend(read);
            } else {
                names.needed.extend(read.difference(&names.defined).cloned());
            }
            names.defined.extend(targets.into_iter().flat_map(words));
        }
        names.needed.extend(inner.difference(&names.defined).cloned());
        names.needed.retain(|name| {
            !(BUILT_IN.split(' ').any(|own| own == name)
                || name.starts_with("__")
                || ["Error", "Exception", "Warning"].iter().any(|end| name.ends_with(end)))
        });
        names
    }
}

/// One level deeper. The lines inside a string stay as they are.
pub fn indented(source: &str) -> String {
    let (masked, mut end) = (masked(source), 0);
    let deeper = |line: &str| {
        let own = &source[end..end + line.len()];
        end += line.len();
        if own.trim().is_empty() { "\n".into() } else { format!("    {own}") }
    };
    masked.split_inclusive('\n').map(deeper).collect()
}
