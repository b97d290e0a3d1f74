//! All that this program prints passes through here, so that none of it is obeyed or lost unnoticed.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

static OUTPUT_FAILED: AtomicBool = AtomicBool::new(false);
static MESSAGE_FAILED: AtomicBool = AtomicBool::new(false);

/// Text that GitHub Actions does not obey. It takes a line that starts with `::` for a command, and
/// one that has `##[` anywhere, and may overlook what is invisible in them.
///
/// JSON keeps its meaning: no line of it starts so, and `##[` can only be in one of its strings.
pub fn inert(text: &str) -> String {
    let (mut safe, mut last) = (String::with_capacity(text.len()), ['\n'; 2]);
    for c in text.chars() {
        match (last, c) {
            (['\n', ':'], ':') => safe += " :",
            (['#', '#'], '[') => safe += "\\u005b",
            _ => safe.push(c),
        }
        match c {
            '\n' | '\r' => last = ['\n'; 2],
            ' ' if last[1] == '\n' => {}
            _ if c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric() => last = [last[1], c],
            _ => {}
        }
    }
    safe
}

/// The standard library's own handle takes a descriptor that is not open for writing for a success.
#[cfg(unix)]
fn stdout() -> io::Result<std::fs::File> {
    std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(Into::into)
}

#[cfg(not(unix))]
fn stdout() -> io::Result<io::Stdout> {
    Ok(io::stdout())
}

/// A reader that has left, as `head` does, has lost nothing.
fn loss(written: io::Result<()>) -> Option<io::Error> {
    written.err().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe)
}

/// Writes to standard output. After a failure the work goes on, since its results are still recorded.
pub fn print(text: &str) {
    if !OUTPUT_FAILED.load(Ordering::Relaxed) {
        printed(
            stdout().and_then(|mut out| out.write_all(inert(text).as_bytes()).and_then(|()| out.flush())),
        );
    }
}

/// Takes note of how a write to standard output went.
pub fn printed(written: io::Result<()>) {
    if let Some(cause) = loss(written) {
        OUTPUT_FAILED.store(true, Ordering::Relaxed);
        say!("error: cannot write to standard output: {cause}. Make room, or send it elsewhere");
    }
}

/// Writes a line to standard error.
pub fn say(text: &str) {
    let lines: String = text.split('\n').map(|line| faultline_report::plain(line) + "\n").collect();
    if loss(io::stderr().write_all(inert(&lines).as_bytes())).is_some() {
        MESSAGE_FAILED.store(true, Ordering::Relaxed);
    }
}

/// Whether anything that was to be printed is lost.
pub fn failed() -> bool {
    OUTPUT_FAILED.load(Ordering::Relaxed) || MESSAGE_FAILED.load(Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_broken_up_and_other_text_is_kept() {
        for (text, safe) in [
            ("::error::x", ": :error::x"),
            ("a\n \t\u{a0}:::b\r::c", "a\n \t\u{a0}: ::b\r: :c"),
            ("\u{200b}:\u{200b}:x", "\u{200b}:\u{200b} :x"),
            ("a ###[group]", "a ###\\u005bgroup]"),
            ("std::vec and a ::b, ## [c]\n: :", "std::vec and a ::b, ## [c]\n: :"),
        ] {
            assert_eq!(inert(text), safe);
        }
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = serde_json::json!({"##[a]": ["\\##[b]", "\n::c"]});
        let safe = inert(&format!("{value:#}"));
        assert!(!safe.contains("##[") && serde_json::from_str::<serde_json::Value>(&safe).unwrap() == value);
    }
}
