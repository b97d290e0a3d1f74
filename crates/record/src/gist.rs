use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// With one space for each run of white space, and none at the ends.
pub fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Text on one line, with a `#` for each number, address and path, which differ from run to run and from release
/// to release. The code of an error and the name of a dtype stay.
pub fn without_figures(text: &str) -> String {
    static FIGURES: LazyLock<Regex> = LazyLock::new(|| {
        let code = r"(?i:code|errno|status|signal|SystemExit)[ :=]+-?\d+";
        let dtype = r"(?i:b?float|u?int|complex|b?f|fp)(?:8|16|32|64|128)";
        let varying = r#"0x[0-9a-f]+|[^\s'"(]*[/\\][^\s'")]*|\d+(?:\.\d+)*(?:e[-+]?\d+)?"#;
        Regex::new(&format!(r"\b({code}|{dtype})\b|{varying}")).expect("a valid pattern")
    });
    let kept = |found: &Captures<'_>| found.get(1).map_or("#", |name| name.as_str()).to_owned();
    FIGURES.replace_all(&on_one_line(text), kept).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn two_failures_differ_by_their_codes_and_dtypes_and_not_by_their_figures() {
        assert_eq!(
            super::without_figures("error code 700 at 0x7f:\n torch.float16 is 1.5e-3 off in /tmp/a1"),
            "error code 700 at #: torch.float16 is # off in #"
        );
    }
}
