//! What a report says that its code printed. Code that prints the same values again has shown the bug.

use crate::pattern;

/// The values in printed text, as its group. A version is none. Python reads the same pattern.
pub const VALUE: &str = r"\d+\.\d+\.\d\S*|(-?\b(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf|True|False)\b)";
const MOST_VALUES: usize = 400;
/// Words before an output that is right, or that comes from other code or another release.
const SAYS_IT_IS_RIGHT: &str = r"(?i)\b(expect|should|correct(ly)?\b|fine\b|work(s|ed)\b|fixed\b|right\b|numpy|scipy|jax|tensorflow|matlab|mpmath|before|previous|earlier|older|used to|if (i|you|we)\b)";

pub fn values(printed: &str) -> Vec<String> {
    let all = Vec::from_iter(
        pattern(VALUE).captures_iter(printed).filter_map(|found| Some(found.get(1)?.as_str().to_owned())),
    );
    if all.len() > MOST_VALUES { Vec::new() } else { all }
}

/// The comment beside or below each `print`, if every one of them is nothing but a value.
pub fn in_comments(source: &str) -> Vec<String> {
    let printing = pattern(r"(?m)^print\(.*\)[ \t]*\n?[ \t]*#(.*)");
    let is_a_value = pattern(
        r"^\s*((?i:output|prints|gives|returns):?|[-=]>)?\s*(\w+\(.*\)|[-\[(]*(\d|nan|inf|True|False)[^A-Za-z]*)\s*$",
    );
    let comments = Vec::from_iter(printing.captures_iter(source).map(|found| found[1].to_owned()));
    let is_whole = comments.len() == source.matches("print(").count();
    if is_whole && comments.iter().all(|own| is_a_value.is_match(own)) {
        values(&comments.join("\n"))
    } else {
        Vec::new()
    }
}

/// Of the blocks that follow some code, each with the words before it. Two outputs of one form leave open which is the bug's.
pub fn in_blocks<'a>(blocks: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let (right, wrong) = (pattern(SAYS_IT_IS_RIGHT), pattern(r"(?i)\b(actual|observed|but)\b"));
    let mut shown = blocks
        .filter(|(said, _)| !right.is_match(said) || wrong.is_match(said))
        .map(|(_, block)| values(block))
        .filter(|own| !own.is_empty());
    let first = shown.next().unwrap_or_default();
    if shown.any(|other| other.len() == first.len() && other != first) { Vec::new() } else { first }
}
