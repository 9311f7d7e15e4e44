//! The catalog in memory: immutable shelves of rows, of which a write adds a small one.
//!
//! A changed image is a new row, and its old row is marked dead from that version on. Small shelves are merged as
//! they pile up, and the whole table is rebuilt in the background when much has changed.

mod fields;
mod keeper;
mod shelf;
mod snapshot;

pub use keeper::TableKeeper;

#[cfg(test)]
mod tests;
