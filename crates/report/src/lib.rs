//! What recorded results say, in every form that someone reads them in. This crate runs nothing.

pub mod formats;
mod matrix;
mod words;

pub use matrix::{Matrix, Row};
