//! A Python file as a scenario. Its optional header is a case file's top, in comments:
//!
//! ```python
//! # /// faultline
//! # signature = "TypeError"
//! # ///
//! ```

use std::path::Path;

use faultline_scenario::{Scenario, Script};

use crate::CaseError;

pub fn scenario(path: &Path, text: &str, on_disk: bool) -> Result<Scenario, CaseError> {
    // Other lines are left blank, so that an error has the script's own line.
    let (mut header, mut opened) = (String::new(), None);
    for (index, line) in text.lines().map(str::trim_end).enumerate() {
        match (opened, line.strip_prefix('#').map(|comment| comment.strip_prefix(' ').unwrap_or(comment))) {
            (None, Some(comment)) if comment.eq_ignore_ascii_case("/// faultline") => {
                opened = Some(index + 1)
            }
            (None, Some(comment))
                if comment.contains('/')
                    && comment.trim_start_matches(['#', '/', ' ']).eq_ignore_ascii_case("faultline") =>
            {
                return Err(CaseError::new(
                    path,
                    Some(index + 1),
                    "a header starts with exactly `# /// faultline`".into(),
                ));
            }
            (Some(_), Some("///")) => {
                opened = None;
                break;
            }
            (Some(_), Some(comment)) => header += comment,
            (Some(_), None) if !line.is_empty() => break,
            _ => {}
        }
        header.push('\n');
    }
    if opened.is_some() {
        return Err(CaseError::new(
            path,
            opened,
            "this header has no end: close it with a line `# ///`".into(),
        ));
    }
    if text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        return Err(CaseError::new(path, None, "the script has no code, so nothing can be judged".into()));
    }
    let tests = text
        .lines()
        .enumerate()
        .filter_map(|(index, line)| Some((index + 1, line.strip_prefix("def test")?.split('(').next()?)));
    let is_run = |name: &str| text.matches(&format!("test{name}")).count() > 1 || text.contains("main(");
    if let Some((line, name)) = tests.into_iter().find(|(_, name)| !is_run(name)) {
        return Err(CaseError::new(
            path,
            Some(line),
            format!("nothing calls `test{name}`, so the script would pass; call it at the end"),
        ));
    }
    let mut script = Script::new(text);
    script.path = std::path::absolute(path).ok().filter(|_| on_disk);
    crate::scenario::parse(path, &header, Some(&script))
}
