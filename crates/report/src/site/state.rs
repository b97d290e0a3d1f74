//! What a result, or several, comes to for a reader.

use faultline_record::Verdict;
use serde_json::{Value, json};

use super::addresses;
use crate::Row;

/// The gravest first: several results take the first that any has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum State {
    Confirmed,
    /// A project's own check.
    Fails,
    Unclear,
    #[strum(to_string = "Not checked")]
    NotChecked,
    #[strum(to_string = "Never tried")]
    NeverTried,
    /// It passed, and nothing shows that the bug was ever there.
    #[strum(to_string = "Not seen")]
    NotSeen,
    Fixed,
    Passes,
    #[strum(to_string = "Not run")]
    NotRun,
}

impl State {
    pub fn of(verdict: Verdict, not_checked: bool, is_check: bool) -> Self {
        match verdict {
            Verdict::Reproduced if is_check => Self::Fails,
            Verdict::Reproduced => Self::Confirmed,
            Verdict::Inconclusive if not_checked => Self::NotChecked,
            Verdict::Inconclusive => Self::Unclear,
            Verdict::NotReproduced if is_check => Self::Passes,
            Verdict::NotReproduced => Self::NotSeen,
            Verdict::NotRun => Self::NotRun,
        }
    }

    pub fn is_bad(self) -> bool {
        matches!(self, Self::Confirmed | Self::Fails)
    }

    /// The class that gives it a colour and a sign.
    pub fn tone(self) -> &'static str {
        match self {
            Self::Confirmed | Self::Fails => "bad",
            Self::Unclear | Self::NotChecked => "doubt",
            Self::NeverTried => "untried",
            Self::NotSeen => "quiet",
            Self::Fixed | Self::Passes => "good",
            Self::NotRun => "absent",
        }
    }

    /// As the macro `chip` draws it.
    pub fn chip(self) -> Value {
        json!({"tone": self.tone(), "words": self.to_string()})
    }
}

/// A row of the matrix, with what it comes to.
#[derive(Debug, Clone, Copy)]
pub struct Judged<'a> {
    pub row: &'a Row,
    pub state: State,
}

impl<'a> Judged<'a> {
    pub fn device(&self) -> Option<&'a str> {
        self.row.cell.device.as_deref()
    }

    pub fn place(&self) -> String {
        let backend = self.row.cell.backend;
        self.device().map_or(backend.to_string(), |device| format!("{device} ({backend})"))
    }

    /// The versions that it ran on.
    pub fn versions(&self) -> String {
        let own = self.row.lead().map(|lead| &lead.packages).filter(|own| !own.is_empty());
        own.or(self.row.device().map(|device| &device.packages))
            .map(super::wording::versions)
            .unwrap_or_default()
    }

    pub fn chip(&self) -> Value {
        let Self { row, state } = self;
        let marginal = if row.is_marginal() { ", near the limit" } else { "" };
        json!({
            "tone": state.tone(), "words": format!("{state}{marginal}"), "stale": row.stale, "news": row.cell.news,
            "link": addresses::result(row),
        })
    }
}

/// The one that speaks for all. Of two alike, that is a fresh one.
pub fn gravest<'a, 'b>(all: impl IntoIterator<Item = &'b Judged<'a>>) -> Option<&'b Judged<'a>> {
    all.into_iter().min_by_key(|own| (own.state, own.row.stale, !own.row.cell.news))
}
