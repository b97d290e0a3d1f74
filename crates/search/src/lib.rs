//! Searches that run many cases to answer one question.

pub mod bisect;
