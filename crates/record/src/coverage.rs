use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much of a case's output was judged, and how much could not be.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Coverage {
    /// The values of results that were judged. An input that is read back to see it unchanged is no result.
    pub values: u64,
    /// The values that could not be, by the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unchecked_values: BTreeMap<String, u64>,
    /// The calls of a traced model that were judged.
    pub ops: u64,
    /// The calls that were not, by the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unchecked_ops: BTreeMap<String, u64>,
}

impl Coverage {
    pub fn add(&mut self, more: &Self) {
        self.values = self.values.saturating_add(more.values);
        self.ops = self.ops.saturating_add(more.ops);
        for (own, more) in [
            (&mut self.unchecked_values, &more.unchecked_values),
            (&mut self.unchecked_ops, &more.unchecked_ops),
        ] {
            for (why, &count) in more {
                let total = own.entry(why.clone()).or_default();
                *total = total.saturating_add(count);
            }
        }
    }

    /// Whether nothing at all was judged.
    pub fn is_nothing(&self) -> bool {
        self.values == 0 && self.ops == 0
    }

    /// What was not judged, each as a count and its reason.
    pub fn gaps(&self) -> Vec<String> {
        let ops = self.unchecked_ops.iter().map(|(why, &count)| format!("{} ({why})", counted(count, "op")));
        let values =
            self.unchecked_values.iter().map(|(why, &count)| format!("{} ({why})", counted(count, "value")));
        ops.chain(values).collect()
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// As a pass is described.
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.ops, self.values) {
            (0, 0) => f.write_str("nothing was checked")?,
            (0, values) => write!(f, "right in {}", counted(values, "value"))?,
            (ops, 0) => write!(f, "right in {}", counted(ops, "op"))?,
            (ops, values) => write!(f, "right in {} and {}", counted(ops, "op"), counted(values, "value"))?,
        }
        match &self.gaps()[..] {
            [] => Ok(()),
            gaps if self.is_nothing() => write!(f, ": {}", gaps.join(", ")),
            gaps => write!(f, "; not checked: {}", gaps.join(", ")),
        }
    }
}
