//! A first scenario, from the text of a bug report. It reads that text, and never runs any of it.

mod code;
mod facts;
mod github;
mod issue;
mod trial;
mod write;

pub use github::{FetchError, GitHub};
pub use issue::Issue;
pub use trial::Trial;
pub use write::{Draft, blank, draft};

fn pattern(text: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(text).expect("a valid pattern")
}
