//! What recorded results say, in every form that someone reads them in. This crate runs nothing.

pub mod changes;
pub mod compare;
pub mod formats;
pub mod history;
mod matrix;
pub mod site;
mod words;
#[doc(hidden)]
pub mod workarounds;

pub use matrix::{Matrix, Row};
pub use words::plain;
#[doc(hidden)]
pub use words::quoted;
