//! The quality of search, feedback and suggestions, and the command that measures it.

mod copies;
mod data_sets;
mod drawn;
mod eval;
#[path = "../support/mod.rs"]
mod support;
