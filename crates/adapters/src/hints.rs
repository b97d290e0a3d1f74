//! The texts with which a framework runs out of memory, and what is known of each.

use faultline_record::Hint;

pub const SECOND_MODEL: &str = "second-model-oom";
pub const CREEP: &str = "memory-creep";

/// Some phrases, their scenario, and their workaround.
pub type OutOfMemory = (&'static [&'static str], &'static str, &'static str);

/// The first that matches counts.
pub fn find(known: &[OutOfMemory], output: &str) -> Option<Hint> {
    known.iter().find_map(|(phrases, scenario, workaround)| {
        let phrase = phrases.iter().find(|&phrase| output.contains(phrase))?;
        Some(Hint::new(phrase, scenario, workaround))
    })
}
