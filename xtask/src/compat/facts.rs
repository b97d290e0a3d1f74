//! What a release promises, as short facts about named things.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Outcome;

/// Starts a list of what a user has to supply, which may get shorter and not longer.
const NEEDS: &str = "needs only: ";
const MOST_SHOWN: usize = 40;

#[derive(Debug, Default, PartialEq)]
pub struct Facts(BTreeMap<String, BTreeSet<String>>);

impl Facts {
    /// A line for each thing: its name and then its facts, with tabs between.
    pub fn parse(text: &str) -> Self {
        let mut facts = Self::default();
        for (thing, rest) in text.lines().filter_map(|line| line.split_once('\t')) {
            rest.split('\t').for_each(|fact| facts.add(thing, fact));
        }
        facts
    }

    pub fn add(&mut self, thing: &str, fact: impl Into<String>) {
        self.0.entry(thing.into()).or_default().insert(fact.into());
    }

    pub fn needs(&mut self, thing: &str, needed: impl IntoIterator<Item = impl Into<String>>) {
        let needed: BTreeSet<String> = needed.into_iter().map(Into::into).collect();
        self.add(thing, format!("{NEEDS}[{}]", Vec::from_iter(needed).join(", ")));
    }

    pub fn things(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn about(&self, thing: &str) -> impl Iterator<Item = &str> {
        self.0.get(thing).into_iter().flatten().map(String::as_str)
    }

    fn holds(&self, thing: &str, fact: &str) -> bool {
        fn list(fact: &str) -> Option<BTreeSet<&str>> {
            let names = fact.strip_prefix(NEEDS)?.trim_matches(['[', ']']);
            Some(names.split(", ").filter(|name| !name.is_empty()).collect())
        }
        self.about(thing)
            .any(|own| own == fact || list(own).zip(list(fact)).is_some_and(|(own, old)| own.is_subset(&old)))
    }

    /// How much of `released` holds, if all does; and otherwise what does not.
    pub fn keep(&self, released: &Self) -> Outcome<String> {
        let mut lost = Vec::new();
        for (thing, facts) in &released.0 {
            let missing: Vec<&str> =
                facts.iter().map(String::as_str).filter(|fact| !self.holds(thing, fact)).collect();
            let new: Vec<&str> = self.about(thing).filter(|fact| !facts.contains(*fact)).collect();
            match (&missing[..], &new[..]) {
                ([], _) => {}
                _ if !self.0.contains_key(thing) => lost.push(format!("  {thing} is gone")),
                (_, []) => lost.push(format!("  {thing}\n    lost: {}", missing.join("; "))),
                _ => lost.push(format!(
                    "  {thing}\n    was: {}\n    now: {}",
                    missing.join("; "),
                    new.join("; ")
                )),
            }
        }
        let count: usize = released.0.values().map(BTreeSet::len).sum();
        match lost.len() {
            0 if count == 0 => {
                Err("  the release's facts are empty; run `cargo xtask compat freeze COMMIT`".into())
            }
            0 => Ok(format!("all {count} facts about {} things hold", released.0.len())),
            1..=MOST_SHOWN => Err(lost.join("\n")),
            all => Err(format!("{}\n  and {} more", lost[..MOST_SHOWN].join("\n"), all - MOST_SHOWN)),
        }
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.things()
            .try_for_each(|thing| writeln!(f, "{thing}\t{}", Vec::from_iter(self.about(thing)).join("\t")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_may_be_offered_and_less_may_be_needed() {
        let released = Facts::parse("a\tx\tneeds only: [p, q]\nb\ty\n");
        assert_eq!(Facts::parse(&released.to_string()), released);
        let keep = |today| Facts::parse(today).keep(&released);
        assert_eq!(keep("a\tx\tz\tneeds only: []\nb\ty\nc\ty").unwrap(), "all 3 facts about 2 things hold");
        assert_eq!(keep("a\tx\tneeds only: [q]").unwrap_err(), "  b is gone");
        assert!(keep("a\tx\tneeds only: [p, r]\nb\ty").unwrap_err().ends_with("now: needs only: [p, r]"));
        assert!(released.keep(&Facts::default()).is_err());
    }
}
