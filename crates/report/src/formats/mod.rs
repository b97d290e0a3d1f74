//! One file for each output format.

pub mod table;
