//! The quality of search, feedback and suggestions, and the command that measures it.

mod copies;
mod data_sets;
mod drawn;
mod eval;
mod labelling;
#[path = "../support/mod.rs"]
mod support;
