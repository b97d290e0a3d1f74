//! The Python in a report: which of its blocks show the bug.

pub mod adapt;
mod blocks;
mod output;
mod python;

use blocks::Block;
use python::Names;

use crate::pattern;

#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    pub source: String,
    /// It was in a code block, so its indentation and its end are certain.
    pub fenced: bool,
    /// The report has other code, which was left out.
    pub is_a_choice: bool,
    /// The values that the report says it printed.
    pub printed: Vec<String>,
}

/// The last of these blocks, after the earlier ones that define what it reads.
fn program(blocks: &[Block]) -> Vec<&Block> {
    let (mut parts, mut needed) = (Vec::new(), std::collections::BTreeSet::new());
    for block in blocks.iter().rev() {
        let names = Names::of(&block.source);
        if parts.is_empty() || !names.defined.is_disjoint(&needed) {
            needed.retain(|name| !names.defined.contains(name));
            needed.extend(adapt::unknown_names(&block.source));
            parts.insert(0, block);
        }
    }
    parts
}

fn joined(parts: &[&Block]) -> String {
    parts.iter().map(|own| &*own.source).collect::<Vec<_>>().join("\n")
}

/// Above 0 where the words before a block announce the bug, and below where they announce code that is free of it.
fn announced(introduction: &str) -> i32 {
    let words = pattern(
        r"(?i)(work.?arounds?|\bworks\b|\bworked\b|\b(no|without( an| any)?) (error|problem|issue|crash|nan)|(n't|not) (fail|crash|happen|occur|reproduce)|\binstead\b|\bfix|\bpatch|\bavoid|\bpasses\b|\bis (fine|correct|ok)|\bcorrect (result|output|value)|\bsolution|\bsource code|\bimplement)|(repro|minimal|\bfail|\bwrong|incorrect|crash|segfault|\berror|\bbug\b|\bnans?\b|\bbroken|\braises|\bthrows|(n't|not) work)",
    );
    match words.captures_iter(introduction).last() {
        Some(last) if last.get(1).is_some() => -4,
        Some(_) => 2,
        None => 0,
    }
}

fn has_a_framework(source: &str) -> bool {
    pattern(r"\b(import|torch|mx|nn|F)\b").is_match(source)
}

/// How likely it is that this program is the one that shows the bug.
fn promise(parts: &[&Block]) -> i32 {
    let (source, own) = (joined(parts), parts[parts.len() - 1]);
    let masked = python::masked(&own.source);
    let declares = pattern(r"^(\s|import |from |def |class |@)");
    let does_work = python::statements(&masked).into_iter().any(|own| !declares.is_match(&masked[own]));
    let is_whole = adapt::unknown_names(&source).is_empty();
    // A block that goes on from one that announced the bug is where that bug shows.
    let said =
        parts.iter().rev().map(|own| announced(&own.introduction)).find(|&own| own != 0).unwrap_or_default();
    let goes_on = parts.len() > 1 && !parts[parts.len() - 2].fails;
    said + 3 * i32::from(own.fails) + i32::from(goes_on)
        - 6 * i32::from(!does_work)
        - 5 * i32::from(!is_whole)
        - 8 * i32::from(!has_a_framework(&source))
}

pub fn find(text: &str) -> Option<Code> {
    let all = blocks::of(text);
    // Of equals, the first counts.
    let best =
        (1..=all.len().min(40)).rev().map(|end| program(&all[..end])).max_by_key(|parts| promise(parts));
    let fenced = best.map(|parts| Code {
        source: joined(&parts),
        fenced: true,
        is_a_choice: parts.len() < all.len(),
        // What an earlier part prints may be all that is right about it.
        printed: match parts.last() {
            Some(last) if !last.printed.is_empty() => {
                parts.iter().flat_map(|own| own.printed.clone()).collect()
            }
            _ => Vec::new(),
        },
    });
    fenced.filter(|code| has_a_framework(&code.source)).or_else(|| {
        Some(Code { source: blocks::unfenced(text)?, fenced: false, is_a_choice: false, printed: Vec::new() })
    })
}
