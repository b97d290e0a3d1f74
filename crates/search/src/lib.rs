//! The former name of `faultline-bisect`.
#![deprecated = "renamed to `faultline-bisect`"]

pub mod bisect {
    pub use faultline_bisect::{Question, bisect};
}
